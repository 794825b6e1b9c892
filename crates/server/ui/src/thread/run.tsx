// One message, and all that the team did about it.

import { useMemo, useState } from "preact/hooks";
import { formatThreadPath } from "../api";
import { ActionButton } from "../common/actions";
import { AgentName, StateBadge } from "../common/elements";
import { formatCount, formatSeconds, formatUsage } from "../common/format";
import { Markdown } from "../common/markdown";
import { StoredAttachment } from "../common/media";
import { formatLink } from "../common/route";
import { AnsweredQuestion } from "../inbox/question";
import type { Activity, Attachment, Run } from "../types";
import { ActivityView } from "./activity";
import { type LiveRun, mergeActivity } from "./live";

const INITIAL_ACTIVITY_COUNT = 60;

type RunProps = { thread: string; run: Run; state: string; live: LiveRun | null; onFork: (runNumber: number) => void };

/** Returning the same element skips the render, so a streamed chunk redraws only its own message. */
function CachedActivity({ activity }: { activity: Activity }) {
  return useMemo(() => <ActivityView activity={activity} />, [activity]);
}

function listActivity({ activity, result }: Run, live: LiveRun | null): Activity[] {
  if (live) return mergeActivity(activity, live);
  const last = activity.at(-1);
  const answers =
    result.output && !(last?.type === "said" && last.text === result.output)
      ? [{ agent: "answer", text: result.output }]
      : [];
  const partials = result.partial.map(({ agent, text }) => ({ agent: `${agent} (cut short)`, text }));
  return [...activity, ...[...answers, ...partials].map((said): Activity => ({ type: "said", ...said }))];
}

export function RunView({ thread, run, state, live, onFork }: RunProps) {
  const { number, message, earlier, result, questions } = run;
  const activity = listActivity(run, live);
  // Fixed when the run is first shown, so that new activity hides none that is being read.
  const [hiddenCount, setHiddenCount] = useState(Math.max(0, activity.length - INITIAL_ACTIVITY_COUNT));
  const retries = live && live.retries.length > run.retries.length ? live.retries : run.retries;
  const renderAttachments = (attachments: Attachment[]) =>
    attachments.map(({ index, name, media_type }) => (
      <StoredAttachment
        key={index}
        path={`${formatThreadPath(thread)}/runs/${number}/attachments/${index}`}
        name={name}
        mediaType={media_type}
      />
    ));
  const isDegraded = state === "done" && (result.failures.length > 0 || result.stop_reason === "rejected");
  const label = !isDegraded
    ? state
    : result.failures.length > 0
      ? `done, with ${formatCount(result.failures.length, "failure")}`
      : "rejected by a guard";
  return (
    <section class="run" aria-label={`Run ${number}`}>
      {earlier.length > 0 && (
        <div class="earlier">
          <p class="quiet">History that the client sent</p>
          {earlier.map(({ speaker, text, attachments }, index) =>
            speaker === null ? (
              <div key={index} class="user text">
                {text}
                {renderAttachments(attachments)}
              </div>
            ) : (
              <div key={index} class="said">
                <AgentName name={speaker} />
                <Markdown text={text} />
                {renderAttachments(attachments)}
              </div>
            ),
          )}
        </div>
      )}
      {message !== null && (
        <div class="user text">
          {message}
          {renderAttachments(run.attachments)}
        </div>
      )}
      {hiddenCount > 0 && (
        <button
          type="button"
          class="more"
          onClick={() => setHiddenCount(Math.max(0, 2 * hiddenCount - activity.length))}
        >
          Show earlier steps ({hiddenCount.toLocaleString()})
        </button>
      )}
      {activity.map((entry, index) => index >= hiddenCount && <CachedActivity key={index} activity={entry} />)}
      {retries.map(({ agent, error }, index) => (
        <p key={index} class="remark retry">
          <AgentName name={agent} /> tried again: <bdi>{error}</bdi>
        </p>
      ))}
      {questions.map((record) => (
        <AnsweredQuestion key={record.question.id} thread={thread} record={record} />
      ))}
      {result.failures.map(({ agent, id, error }) => (
        <p key={id} class="error text failure">
          {id === agent ? agent : `${agent}, on ${id},`} failed: {error}
        </p>
      ))}
      {result.error && <p class="error text failure">{result.error}</p>}
      <footer class="ending">
        <StateBadge state={isDegraded ? "degraded" : state} label={label} />
        {state !== "running" && (
          <span>
            {formatSeconds(run.seconds)} · {formatUsage(result.usage)}
          </span>
        )}
        <a href={formatLink({ tab: "trace", run: `${number}`, call: undefined })}>Trace</a>
        <ActionButton class="link" onAction={() => onFork(number)}>
          Fork
        </ActionButton>
      </footer>
    </section>
  );
}
