// Writing and sending a message. It keeps its idempotency key until the server has confirmed it.

import { useLayoutEffect, useRef } from "preact/hooks";
import { createIdempotencyKey, requestJson } from "../api";
import { ActionButton } from "../common/actions";
import { refreshResources } from "../common/resource";
import { formatThreadLink, readRoute } from "../common/route";
import { readSessionValue, useSessionValue, writeSessionValue } from "../common/session";

type UnsentMessage = { key: string; team: string; text: string; error?: string };

/** The keys of the messages whose requests are in flight. After a reload there are none. */
const pendingKeys = new Set<string>();

const formatDraftKey = (thread: string | null) => JSON.stringify(["draft", thread]);
const formatUnsentKey = (thread: string | null) => JSON.stringify(["unsent", thread]);

/** It continues if the user opens another thread meanwhile. */
async function sendMessage(thread: string | null, { key, team, text }: UnsentMessage) {
  pendingKeys.add(key);
  writeSessionValue(formatUnsentKey(thread), { key, team, text });
  try {
    const body = { team, message: text, thread: thread ?? undefined };
    const response = await requestJson<{ thread: string }>("runs", { body, headers: { "idempotency-key": key } });
    writeSessionValue(formatUnsentKey(thread), null);
    const route = readRoute();
    if (thread === null && !route.thread && !route.view) {
      // What was typed during the request belongs to the conversation that it began.
      writeSessionValue(formatDraftKey(response.thread), readSessionValue(formatDraftKey(null)));
      writeSessionValue(formatDraftKey(null), null);
      location.hash = formatThreadLink(response.thread);
    }
  } catch (error) {
    writeSessionValue(formatUnsentKey(thread), { key, team, text, error: (error as Error).message });
  }
  pendingKeys.delete(key);
  refreshResources();
}

type ComposerProps = {
  /** Null for a new conversation. */
  thread: string | null;
  team: string | null;
  /** Why nothing can be sent now. The user can still type. */
  blocker?: string;
};

export function Composer({ thread, team, blocker }: ComposerProps) {
  const [draft, setDraft] = useSessionValue<string>(formatDraftKey(thread));
  const [unsent, setUnsent] = useSessionValue<UnsentMessage>(formatUnsentKey(thread));
  const input = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (thread === null || readSessionValue(formatDraftKey(thread)) || document.activeElement === document.body)
      input.current?.focus({ preventScroll: true });
  }, [thread]);
  const isSending = unsent !== null && !unsent.error && pendingKeys.has(unsent.key);
  const isRepeat = unsent?.text === draft;
  const canSend = team !== null && !blocker && !isSending && (unsent === null || isRepeat);
  const onSubmit = (event: Event) => {
    event.preventDefault();
    // Not `draft`, which a second click in the same frame would see again.
    const text = readSessionValue<string>(formatDraftKey(thread));
    if (!canSend || !text?.trim()) return;
    setDraft(null);
    sendMessage(thread, unsent ?? { key: createIdempotencyKey(), team, text });
  };
  const restoreDraft = (text: string) => {
    setDraft([text, draft].filter(Boolean).join("\n"));
    setUnsent(null);
  };
  return (
    <form class="composer" onSubmit={onSubmit}>
      {unsent && (
        <div class="unsent">
          <div class="user text">{unsent.text}</div>
          {isSending ? (
            <p class="quiet">Sending…</p>
          ) : (
            <div class="actions">
              <p class="error" role="alert">
                {unsent.error ?? "The page was closed before the server confirmed this."} Sending it again cannot run it
                twice.
              </p>
              <ActionButton onAction={() => sendMessage(thread, unsent)}>Send again</ActionButton>
              <ActionButton onAction={() => restoreDraft(unsent.text)}>Edit as a new message</ActionButton>
            </div>
          )}
        </div>
      )}
      <textarea
        ref={input}
        rows={1}
        dir="auto"
        aria-label="Message"
        placeholder={blocker ?? "Write to the team"}
        value={draft ?? ""}
        onInput={(event) => setDraft(event.currentTarget.value || null)}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && onSubmit(event)}
      />
      <button type="submit" class="primary" aria-disabled={!canSend}>
        Send
      </button>
    </form>
  );
}
