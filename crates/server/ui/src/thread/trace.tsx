// A timeline of one run's model calls and tool calls.

import { useState } from "preact/hooks";
import { formatThreadPath } from "../api";
import { AgentName, ResourceError } from "../common/elements";
import { countTokens, formatNumber, formatSeconds, formatUsd } from "../common/format";
import { useResource } from "../common/resource";
import { formatLink, navigate, type Route } from "../common/route";
import type { Span, Thread } from "../types";
import { CallDetails } from "./call";

const POLL_INTERVAL_MS = 2000;
const PAGE_SIZE = 200;
/** A longer time without any call is a wait for a person, and is shortened to this. */
const MAX_GAP_MS = 200;

/** Each span's start from the beginning of the timeline, and the timeline's length. `spans` is sorted by start. */
function computeOffsets(spans: Span[]): [number[], number] {
  let [origin, end] = [spans[0]?.start_ms ?? 0, 0];
  const offsets = spans.map(({ start_ms, duration_ms }) => {
    origin += Math.max(0, (start_ms ?? origin) - origin - end - MAX_GAP_MS);
    const offset = (start_ms ?? origin) - origin;
    end = Math.max(end, offset + (duration_ms ?? 0));
    return offset;
  });
  return [offsets, Math.max(end, 1)];
}

/** Stable while the run goes on, unlike a position in the timeline. */
function formatSpanKey({ kind, start_ms, call_index }: Span, index: number, spans: Span[]): string {
  return `${kind}-${start_ms ?? call_index}-${index - spans.findIndex((span) => span.start_ms === start_ms)}`;
}

export function TraceView({ thread, route }: { thread: Thread; route: Route }) {
  const runNumber = Math.min(Number(route.run) || thread.run_count, thread.run_count);
  const resource = useResource<Span[]>(`${formatThreadPath(thread.thread)}/runs/${runNumber}/trace`, POLL_INTERVAL_MS);
  const [shownCount, setShownCount] = useState(PAGE_SIZE);
  const spans = (!resource.isStale && resource.data) || [];
  const [offsets, length] = computeOffsets(spans);
  const keys = spans.slice(0, shownCount).map((span, index) => formatSpanKey(span, index, spans));
  const selected = spans[keys.indexOf(route.call ?? "")];
  const selectRun = (number: number) =>
    navigate({ run: `${Math.min(Math.max(1, number), thread.run_count)}`, call: undefined });
  return (
    <div class={selected ? "trace has-selection" : "trace"}>
      <div class="timeline">
        <div class="actions">
          <button
            type="button"
            aria-label="Previous run"
            disabled={runNumber <= 1}
            onClick={() => selectRun(runNumber - 1)}
          >
            ←
          </button>
          <label>
            Run{" "}
            <input
              type="number"
              min={1}
              max={thread.run_count}
              defaultValue={runNumber}
              key={runNumber}
              onChange={(event) => selectRun(Math.round(Number(event.currentTarget.value)))}
            />{" "}
            of {thread.run_count.toLocaleString()}
          </label>
          <button
            type="button"
            aria-label="Next run"
            disabled={runNumber >= thread.run_count}
            onClick={() => selectRun(runNumber + 1)}
          >
            →
          </button>
        </div>
        <ResourceError resource={resource} />
        <div class="span heading" aria-hidden="true">
          <span>Call</span>
          <span>Timeline, without waits</span>
          <span>Time</span>
          <span>Tokens</span>
          <span>Cost</span>
        </div>
        {keys.map((key, index) => {
          const span = spans[index];
          const style = {
            marginLeft: `${(100 * offsets[index]) / length}%`,
            width: `${(100 * (span.duration_ms ?? 0)) / length}%`,
          };
          return (
            <a key={key} class="span" aria-current={span === selected} href={formatLink({ call: key })}>
              <span title={span.path.join(" › ")}>
                <AgentName name={span.path.at(-1) ?? ""} /> <code>{span.name || span.kind}</code>
                {span.kind === "cache" && " (cached)"}
                {span.is_error && <b class="error"> failed</b>}
              </span>
              <span>
                <i
                  class={`bar ${span.is_error ? "error" : span.kind === "tool" ? "tool-call" : "model-call"}`}
                  style={style}
                />
              </span>
              <span>{formatSeconds(span.duration_ms === null ? null : span.duration_ms / 1000)}</span>
              <span>{span.kind !== "tool" && formatNumber(countTokens(span))}</span>
              <span>{span.kind !== "tool" && formatUsd(span.usd)}</span>
            </a>
          );
        })}
        {spans.length > shownCount && (
          <button type="button" class="more" onClick={() => setShownCount(2 * shownCount)}>
            Show later calls ({(spans.length - shownCount).toLocaleString()})
          </button>
        )}
        {resource.data?.length === 0 && <p class="empty">No call of this run has ended.</p>}
      </div>
      {selected && <CallDetails key={`${route.call} ${selected.call_index}`} thread={thread.thread} span={selected} />}
    </div>
  );
}
