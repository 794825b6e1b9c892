// Buttons that change a thread. A click must land on what the user has had time to see.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { refreshResources } from "./resource";

/** Longer than the gap of a double click, and than a reaction to something that has moved. */
const LOCK_TIME_MS = 700;

const listeners = new Set<() => void>();
let isLocked = false;
let unlockTimer = 0;

function setLocked(value: boolean) {
  isLocked = value;
  for (const listener of listeners) listener();
}

/** Ignores every action button of the page for a moment. */
export function lockActions() {
  clearTimeout(unlockTimer);
  unlockTimer = setTimeout(() => setLocked(false), LOCK_TIME_MS);
  if (!isLocked) setLocked(true);
}

/** Locks the actions when `signature` changes, because buttons may then have appeared or moved. */
export function useLockOnChange(signature: string) {
  useLayoutEffect(lockActions, [signature]);
}

type ActionButtonProps = { onAction: () => void; isDisabled?: boolean; class?: string; children: ComponentChildren };

export function ActionButton({ onAction, isDisabled, class: className, children }: ActionButtonProps) {
  const [, setRevision] = useState(0);
  useLayoutEffect(() => {
    const listener = () => setRevision((revision) => revision + 1);
    listeners.add(listener);
    listener();
    return () => void listeners.delete(listener);
  }, []);
  const onClick = (event: MouseEvent) => {
    // `detail` counts the clicks of a double click, whatever gap the system allows.
    if (isLocked || isDisabled || event.detail > 1) return;
    lockActions();
    onAction();
  };
  // Not `disabled`, which would drop the keyboard's focus.
  return (
    <button
      type="button"
      class={className}
      aria-disabled={isLocked || isDisabled}
      onClick={onClick}
      onKeyDown={(event) => event.repeat && event.key !== "Tab" && event.preventDefault()}
    >
      {children}
    </button>
  );
}

/** Runs one request at a time, and keeps its error until the next. */
export function useAction() {
  const [state, setState] = useState<{ isPending?: boolean; error?: string }>({});
  const runAction = async (sendRequest: () => Promise<unknown>) => {
    setState({ isPending: true });
    try {
      await sendRequest();
      setState({});
    } catch (error) {
      // The message moves what is below it.
      lockActions();
      setState({ error: (error as Error).message });
    }
    refreshResources();
  };
  return { ...state, runAction, clearError: () => setState(({ isPending }) => ({ isPending })) };
}

type ConfirmProps = {
  title: string;
  label: string;
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
};

export function ConfirmDialog({ title, label, onConfirm, onClose, children }: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { isPending, error, runAction } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const closeDialog = () => dialog.current?.close();
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <h2>{title}</h2>
      {children}
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <div class="actions">
        <ActionButton onAction={closeDialog}>Cancel</ActionButton>
        <ActionButton
          class="primary"
          isDisabled={isPending}
          onAction={() => runAction(() => onConfirm().then(closeDialog))}
        >
          {label}
        </ActionButton>
      </div>
    </dialog>
  );
}
