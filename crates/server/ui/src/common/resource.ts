// Data that is read from the server, and read again while it is shown.

import { useEffect, useMemo, useState } from "preact/hooks";
import { ApiError, readBody, sendRequest } from "../api";

const REFRESH_EVENT = "consort-refresh";
const RETRY_INTERVAL_MS = 2000;
/** A slow request, such as a text search, is repeated only after this many times its duration. */
const MIN_IDLE_RATIO = 10;

export type Resource<T> = { data?: T; error?: ApiError; isStale: boolean };

/** Reads every shown resource again, after something has changed. */
export function refreshResources() {
  dispatchEvent(new Event(REFRESH_EVENT));
}

/** While a new `path` loads, the data of the previous one stays, with `isStale`. A null `path` loads nothing. */
export function useResource<T>(path: string | null, pollIntervalMs = Number.POSITIVE_INFINITY): Resource<T> {
  const [state, setState] = useState<{ path?: string; data?: T; error?: ApiError }>({});
  useEffect(() => {
    if (path === null) return;
    let [isActive, isLoading, isDue, etag, timer] = [true, false, false, "", 0];
    // One request at a time, so that a slow response cannot replace a later one.
    const load = async () => {
      clearTimeout(timer);
      isDue = isLoading;
      if (isLoading) return;
      isLoading = true;
      const startTime = performance.now();
      let delay = pollIntervalMs;
      try {
        const response = await sendRequest(path, { headers: etag ? { "if-none-match": etag } : {} });
        const data = response.status === 304 ? undefined : await readBody<T>(response);
        etag = response.headers.get("etag") ?? "";
        if (isActive && data !== undefined) setState({ path, data });
        delay = Math.max(delay, MIN_IDLE_RATIO * (performance.now() - startTime));
      } catch (caught) {
        const error = caught instanceof ApiError ? caught : new ApiError(0, `${caught}`);
        [etag, delay] = ["", RETRY_INTERVAL_MS];
        const isTransient = error.status === 0 || error.status >= 500;
        if (isActive)
          setState((old) => ({ path, error, data: isTransient && old.path === path ? old.data : undefined }));
      }
      isLoading = false;
      if (isActive && isDue) load();
      else if (isActive && Number.isFinite(delay)) timer = setTimeout(loadIfVisible, delay);
    };
    const loadIfVisible = () => document.hidden || load();
    const onRefresh = () => Number.isFinite(pollIntervalMs) && loadIfVisible();
    addEventListener(REFRESH_EVENT, onRefresh);
    document.addEventListener("visibilitychange", loadIfVisible);
    load();
    return () => {
      isActive = false;
      clearTimeout(timer);
      removeEventListener(REFRESH_EVENT, onRefresh);
      document.removeEventListener("visibilitychange", loadIfVisible);
    };
  }, [path, pollIntervalMs]);
  return useMemo(
    () => ({ data: state.data, error: state.path === path ? state.error : undefined, isStale: state.path !== path }),
    [state, path],
  );
}
