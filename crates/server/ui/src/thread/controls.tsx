// The actions on a whole thread. Each sends the version that it was shown for, so that it cannot affect a later run.

import { useState } from "preact/hooks";
import { createIdempotencyKey, formatThreadPath, requestJson } from "../api";
import { ActionButton, ConfirmDialog, useAction, useLockOnChange } from "../common/actions";
import { formatCount } from "../common/format";
import { formatThreadLink, readRoute } from "../common/route";
import type { Step, Thread } from "../types";

function sendControl({ thread, version }: Thread, action: string) {
  return requestJson(`${formatThreadPath(thread)}/${action}?version=${version}`, { body: {} });
}

/** Give it a new `key` for each version, so that an old error or dialog is dropped. */
export function ThreadControls({ thread }: { thread: Thread }) {
  const { isPending, error, runAction } = useAction();
  const [isConfirming, setConfirming] = useState(false);
  useLockOnChange(thread.state);
  const isStopped = !["running", "done", "abandoned"].includes(thread.state);
  const renderControl = (label: string, action: string) => (
    <ActionButton key={action} isDisabled={isPending} onAction={() => runAction(() => sendControl(thread, action))}>
      {label}
    </ActionButton>
  );
  const questionCount = thread.runs.at(-1)?.result.waiting.length ?? 0;
  return (
    <div class="actions controls">
      {thread.can_cancel && renderControl("Stop", "cancel")}
      {isStopped && thread.state !== "waiting" && thread.team !== null && renderControl("Resume", "answers")}
      {isStopped && (
        <ActionButton key="abandon" onAction={() => setConfirming(true)}>
          Abandon
        </ActionButton>
      )}
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      {isConfirming && (
        <ConfirmDialog
          title="Abandon this run?"
          label="Abandon the run"
          onConfirm={() => sendControl(thread, "abandon")}
          onClose={() => setConfirming(false)}
        >
          <p>
            Run {thread.run_count} of the thread <code>{thread.thread}</code> can then never be resumed
            {questionCount > 0 && `, and its ${formatCount(questionCount, "question")} will be closed`}.
          </p>
        </ConfirmDialog>
      )}
    </div>
  );
}

function describeStep({ number, nodes }: Step): string {
  return `${number}: ${nodes[0] === "__start__" ? "the message" : nodes[0] === "__end__" ? "the answer" : nodes.join(", ")}`;
}

export function ForkDialog({ thread, steps, onClose }: { thread: string; steps: Step[]; onClose: () => void }) {
  const [step, setStep] = useState(steps.at(-1)?.number);
  const [key] = useState(createIdempotencyKey);
  const createFork = async () => {
    const fork = await requestJson<{ thread: string }>(`${formatThreadPath(thread)}/fork`, {
      body: { step },
      headers: { "idempotency-key": key },
    });
    if (readRoute().thread === thread) location.hash = formatThreadLink(fork.thread);
  };
  return (
    <ConfirmDialog title="Fork this thread" label="Create the fork" onConfirm={createFork} onClose={onClose}>
      <p>
        This copies <code>{thread}</code> as a new thread. Nothing runs until you resume the copy or write to it.
      </p>
      <label>
        Up to and including step
        <select value={step} onChange={(event) => setStep(Number(event.currentTarget.value))}>
          {steps.map((option) => (
            <option key={option.number} value={option.number}>
              {describeStep(option)}
            </option>
          ))}
        </select>
      </label>
    </ConfirmDialog>
  );
}

export function QueuedMessage({ thread, id, text }: { thread: string; id: string; text: string }) {
  const [isConfirming, setConfirming] = useState(false);
  const withdrawMessage = () =>
    requestJson(`${formatThreadPath(thread)}/queue/${encodeURIComponent(id)}`, { method: "DELETE" });
  return (
    <div class="queued">
      <div class="user text">{text}</div>
      <footer class="ending">
        queued{" "}
        <ActionButton class="link" onAction={() => setConfirming(true)}>
          Withdraw
        </ActionButton>
      </footer>
      {isConfirming && (
        <ConfirmDialog
          title="Withdraw this message?"
          label="Withdraw the message"
          onConfirm={withdrawMessage}
          onClose={() => setConfirming(false)}
        >
          <div class="text quote">{text}</div>
        </ConfirmDialog>
      )}
    </div>
  );
}
