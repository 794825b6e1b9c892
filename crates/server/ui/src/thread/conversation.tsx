// A thread's runs, its open questions and its composer.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { lockActions, useLockOnChange } from "../common/actions";
import { AgentName } from "../common/elements";
import { formatTime } from "../common/format";
import { QuestionCard } from "../inbox/question";
import type { Run, Thread } from "../types";
import { Composer } from "./composer";
import { ForkDialog, QueuedMessage } from "./controls";
import type { LiveRun } from "./live";
import { RunView } from "./run";

/** Within this distance of the end, the view follows new text. */
const FOLLOW_DISTANCE_PX = 60;

type ConversationProps = { thread: Thread; live: LiveRun | null; onShowEarlier: () => void };

/** Keeps the end in view until the user scrolls up, and then keeps the distance to it when earlier runs are added. */
function useScrollToEnd(firstRunNumber: number | undefined) {
  const scroller = useRef<HTMLDivElement>(null);
  const position = useRef({ distanceToEnd: 0, scrollTop: 0 });
  const restoreDistance = (distance: number) => {
    const element = scroller.current;
    if (element) element.scrollTop = element.scrollHeight - element.clientHeight - distance;
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(
      () => position.current.distanceToEnd < FOLLOW_DISTANCE_PX && restoreDistance(0),
    );
    for (const element of [scroller.current, scroller.current?.firstElementChild])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  const previousFirst = useRef(Number.POSITIVE_INFINITY);
  useLayoutEffect(() => {
    if (firstRunNumber !== undefined && firstRunNumber < previousFirst.current)
      restoreDistance(position.current.distanceToEnd);
    previousFirst.current = firstRunNumber ?? 0;
  }, [firstRunNumber]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    const distance = scrollHeight - scrollTop - clientHeight;
    // Text that arrived since the last automatic scroll must not count as scrolling up.
    const distanceToEnd =
      scrollTop < position.current.scrollTop ? distance : Math.min(distance, position.current.distanceToEnd);
    position.current = { distanceToEnd, scrollTop };
  };
  return { scroller, onScroll };
}

function getRunState({ result }: Run): string {
  if (result.stop_reason === "abandoned") return "abandoned";
  return result.status === "running" ? "interrupted" : result.status;
}

function OpenQuestions({ thread }: { thread: Thread }) {
  const waiting = thread.runs.at(-1)?.result.waiting ?? [];
  const dock = useRef<HTMLDivElement>(null);
  useLockOnChange(waiting.map((question) => question.id).join());
  // The dock is above the composer, so a change in either one's height moves its buttons.
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => dock.current?.firstChild && lockActions());
    for (const element of [dock.current, dock.current?.nextElementSibling]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={dock} class="dock" aria-live="polite">
      {waiting.map((question) =>
        question.kind === "timer" ? (
          <p key={question.id} class="quiet">
            <AgentName name={question.agent} /> waits until {formatTime(Date.parse(question.deadline ?? ""))}.
          </p>
        ) : (
          <QuestionCard
            key={question.id}
            thread={thread.thread}
            question={question}
            queuedAnswer={thread.queued_answers[question.id]}
            isServed={thread.team !== null}
          />
        ),
      )}
    </div>
  );
}

export function Conversation({ thread, live, onShowEarlier }: ConversationProps) {
  const { runs } = thread;
  const [forkedRun, setForkedRun] = useState<number | null>(null);
  const { scroller, onScroll } = useScrollToEnd(runs[0]?.number);
  const latestRun = runs.at(-1);
  // The same elements are returned while only `live` changes, so that a chunk does not redraw the earlier runs.
  const earlierRuns = useMemo(
    () =>
      runs
        .slice(0, -1)
        .map((run) => (
          <RunView
            key={run.number}
            thread={thread.thread}
            run={run}
            state={getRunState(run)}
            live={null}
            onFork={setForkedRun}
          />
        )),
    [runs, thread.thread],
  );
  const hiddenCount = thread.run_count - runs.length;
  const blocker =
    thread.team === null
      ? "No team on this server can continue this thread"
      : thread.state === "waiting"
        ? "The run is waiting, so it takes no message yet"
        : undefined;
  return (
    <div class="conversation">
      <div ref={scroller} class="transcript" role="log" aria-live="off" aria-label="Conversation" onScroll={onScroll}>
        <div>
          {hiddenCount > 0 && (
            <button type="button" class="more" onClick={onShowEarlier}>
              Show earlier messages ({hiddenCount.toLocaleString()})
            </button>
          )}
          {[
            ...earlierRuns,
            latestRun && (
              <RunView
                key={latestRun.number}
                thread={thread.thread}
                run={latestRun}
                state={thread.state}
                live={live}
                onFork={setForkedRun}
              />
            ),
          ]}
          {thread.queued_messages.map(({ id, text }) => (
            <QueuedMessage key={id} thread={thread.thread} id={id} text={text} />
          ))}
        </div>
      </div>
      <OpenQuestions thread={thread} />
      <Composer thread={thread.thread} team={thread.team} blocker={blocker} />
      {forkedRun !== null && (
        <ForkDialog
          thread={thread.thread}
          steps={thread.steps.filter((step) => step.run === forkedRun)}
          onClose={() => setForkedRun(null)}
        />
      )}
    </div>
  );
}
