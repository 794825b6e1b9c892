// State that outlives a component and a reload: drafts, edits and unsent messages.

import { useEffect, useState } from "preact/hooks";

const CHANGE_EVENT = "consort-session";
const values = new Map<string, unknown>();

export function readSessionValue<T>(key: string): T | null {
  if (!values.has(key)) values.set(key, JSON.parse(sessionStorage.getItem(key) ?? "null"));
  return values.get(key) as T | null;
}

export function writeSessionValue<T>(key: string, value: T | null) {
  values.set(key, value);
  try {
    if (value === null) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Beyond the storage quota, the value lasts only until a reload.
  }
  dispatchEvent(new CustomEvent(CHANGE_EVENT, { detail: key }));
}

export function useSessionValue<T>(key: string): [T | null, (value: T | null) => void] {
  const [, setRevision] = useState(0);
  useEffect(() => {
    const onChange = (event: Event) => (event as CustomEvent).detail === key && setRevision((revision) => revision + 1);
    addEventListener(CHANGE_EVENT, onChange);
    // It may have changed between the render and this effect.
    setRevision((revision) => revision + 1);
    return () => removeEventListener(CHANGE_EVENT, onChange);
  }, [key]);
  return [readSessionValue<T>(key), (value) => writeSessionValue(key, value)];
}
