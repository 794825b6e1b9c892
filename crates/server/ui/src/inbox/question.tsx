// One open question, with the controls that answer it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatThreadPath, parseJson, requestJson } from "../api";
import { ActionButton, useAction, useLockOnChange } from "../common/actions";
import { AgentName, escapeInvisibleCharacters, Fields } from "../common/elements";
import { formatTime } from "../common/format";
import { useSessionValue } from "../common/session";
import type { Question, Run } from "../types";

type EditorKind = "arguments" | "reason" | "result" | "answer";
type Draft = { kind: EditorKind; text: string };

const EDITORS: Record<EditorKind, { label: string; submitLabel: string; convertText: (text: string) => unknown }> = {
  arguments: { label: "Arguments, as JSON", submitLabel: "Approve with these", convertText: parseArguments },
  reason: {
    label: "Why? (optional)",
    submitLabel: "Reject the call",
    convertText: (text) => (text ? `reject: ${text}` : "reject"),
  },
  result: { label: "The result", submitLabel: "Use this result", convertText: formatResult },
  answer: { label: "The answer", submitLabel: "Send the answer", convertText: (text) => text },
};

function parseArguments(text: string): unknown {
  if (!text.startsWith("{")) throw new Error("The arguments must be a JSON object.");
  return parseJson(text);
}

function formatResult(text: string): string {
  if (!text) throw new Error("The result must not be empty.");
  return `result: ${text}`;
}

function useAnswerDraft(thread: string, questionId: string) {
  return useSessionValue<Draft>(JSON.stringify(["answer", thread, questionId]));
}

export function AnsweredQuestion({ thread, record }: { thread: string; record: Run["questions"][number] }) {
  const { question, answer, time } = record;
  const [draft] = useAnswerDraft(thread, question.id);
  return (
    <>
      <p class="remark">
        <b>{escapeInvisibleCharacters(describeAnswer(question.kind, answer))}</b> at {formatTime(time)}:{" "}
        <bdi>{escapeInvisibleCharacters(question.prompt)}</bdi>
      </p>
      {draft?.text && (
        <p class="warning text" role="status">
          This question was answered while you had a draft: <bdi>{draft.text}</bdi>
        </p>
      )}
    </>
  );
}

function describeAnswer(kind: string, answer: unknown): string {
  if (typeof answer !== "string")
    return `${kind === "approval" ? "Approved with" : "Answered"} ${JSON.stringify(answer)}`;
  if (kind !== "approval") return `Answered: ${answer}`;
  return answer === "approve" ? "Approved" : answer.replace(/^reject/, "Rejected");
}

type QuestionProps = {
  thread: string;
  question: Question;
  /** An answer that the server has accepted, and not yet applied. */
  queuedAnswer?: unknown;
  isServed: boolean;
};

export function QuestionCard({ thread, question, queuedAnswer, isServed }: QuestionProps) {
  const { id, kind, agent, prompt, hint, payload, responder, deadline } = question;
  const [draft, setDraft] = useAnswerDraft(thread, id);
  const [sentAnswer, setSentAnswer] = useState<unknown>();
  const { isPending, error, runAction, clearError } = useAction();
  const answer = queuedAnswer ?? sentAnswer;
  const card = useRef<HTMLElement>(null);
  useLockOnChange(`${draft?.kind} ${answer !== undefined}`);
  // The button that had the focus has been replaced.
  const shouldFocus = useRef(false);
  useLayoutEffect(() => {
    if (shouldFocus.current) card.current?.querySelector<HTMLElement>("textarea, button")?.focus();
    shouldFocus.current = false;
  });
  const changeDraft = (value: Draft | null) => {
    shouldFocus.current = true;
    clearError();
    setDraft(value);
  };
  const sendAnswer = (getValue: () => unknown) =>
    runAction(async () => {
      const value = getValue();
      await requestJson(`${formatThreadPath(thread)}/answers`, { body: { answers: { [id]: value } } });
      setSentAnswer(value);
      setDraft(null);
    });
  const isDisabled = isPending || !isServed;
  const renderChoice = (label: string, value: string, className?: string) => (
    <ActionButton key={value} class={className} isDisabled={isDisabled} onAction={() => sendAnswer(() => value)}>
      {label}
    </ActionButton>
  );
  const renderOpener = (label: string, editorKind: EditorKind, text = "") => (
    <ActionButton key={editorKind} isDisabled={isDisabled} onAction={() => changeDraft({ kind: editorKind, text })}>
      {label}
    </ActionButton>
  );
  const renderButtons = () => {
    if (answer !== undefined)
      return (
        <p class="answered" role="status">
          {describeAnswer(kind, answer)}
        </p>
      );
    if (draft) {
      const { submitLabel, convertText } = EDITORS[draft.kind];
      return [
        <ActionButton
          key="submit"
          class="primary"
          isDisabled={isDisabled}
          onAction={() => sendAnswer(() => convertText(draft.text.trim()))}
        >
          {submitLabel}
        </ActionButton>,
        <ActionButton key="back" onAction={() => changeDraft(null)}>
          Discard
        </ActionButton>,
      ];
    }
    if (kind === "approval") {
      return [
        renderChoice("Approve", "approve", "primary"),
        renderOpener("Edit", "arguments", JSON.stringify(payload?.arguments, null, 2)),
        renderOpener("Reject", "reason"),
      ];
    }
    if (kind === "in_doubt")
      return [
        renderChoice("Run it again", "retry"),
        renderChoice("Skip it", "skip"),
        renderOpener("Give its result", "result"),
      ];
    return payload?.choices?.map((choice) => renderChoice(choice, choice)) ?? renderOpener("Answer", "answer");
  };
  // A prompt about a tool call begins by quoting the call, which the fields show better.
  const remark = payload?.tool ? prompt.replace(/^.*\}\?? ?/s, "").replace(/^was/, "It was") : prompt;
  return (
    <section ref={card} class="question" aria-label={`Question ${id}`}>
      <h3>
        <AgentName name={agent} /> {kind === "approval" ? "asks to run " : payload?.tool ? "may have run " : "asks"}
        {payload?.tool && <code>{payload.tool}</code>}
      </h3>
      {remark && <p class="text">{escapeInvisibleCharacters(remark)}</p>}
      {responder === "user" && <p class="quiet">The user can answer this in the conversation.</p>}
      {deadline && <p class="quiet">It closes without an answer at {formatTime(Date.parse(deadline))}.</p>}
      {payload?.tool && draft?.kind !== "arguments" && <Fields value={payload.arguments} />}
      {draft && answer === undefined && (
        <textarea
          aria-label={EDITORS[draft.kind].label}
          placeholder={(draft.kind === "answer" && hint) || EDITORS[draft.kind].label}
          value={draft.text}
          onInput={(event) => setDraft({ ...draft, text: event.currentTarget.value })}
        />
      )}
      <div class="actions">{renderButtons()}</div>
      {error && answer === undefined && (
        <p class="error" role="alert">
          {/* The server's hint names the command line's answers, for which this card has buttons. */}
          {error.replace(/; answer `(approve|retry)`.*$/s, "")}
        </p>
      )}
    </section>
  );
}
