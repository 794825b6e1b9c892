// Requests to the operator API.

import type { RunEvent } from "./types";

const RECONNECT_DELAY_MS = 1000;
/** Otherwise a connection that has stalled would block polling for ever. */
const REQUEST_TIMEOUT_MS = 60_000;
export const UNAUTHORIZED_EVENT = "consort-unauthorized";

export class ApiError extends Error {
  /** `status` is 0 if there was no response. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

type RequestOptions = { method?: string; body?: unknown; headers?: Record<string, string>; signal?: AbortSignal };

export function formatThreadPath(thread: string): string {
  return `threads/${encodeURIComponent(thread)}`;
}

/** `crypto.randomUUID` exists only on HTTPS and loopback. */
export function createIdempotencyKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export async function sendRequest(path: string, options: RequestOptions = {}): Promise<Response> {
  // A browser resolves these as relative segments, even when they are percent-encoded.
  if (/^threads\/\.\.?($|[/?])/.test(path))
    throw new ApiError(400, "A browser cannot address a thread whose id is . or ..; use the command line.");
  const token = sessionStorage.getItem("token") ?? "";
  let response: Response;
  try {
    response = await fetch(`api/${path}`, {
      method: options.method ?? (options.body ? "POST" : "GET"),
      body: options.body ? JSON.stringify(options.body) : null,
      headers: { authorization: `Bearer ${token}`, ...options.headers },
      signal: options.signal ?? AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      cache: "no-store",
    });
  } catch {
    throw new ApiError(0, "The server is not answering.");
  }
  if (response.ok || response.status === 304) return response;
  if (response.status === 401) dispatchEvent(new CustomEvent(UNAUTHORIZED_EVENT, { detail: token }));
  // A proxy's error is not JSON.
  const body = await response.json().catch(() => null);
  throw new ApiError(
    response.status,
    body?.error?.message ?? `The server or a proxy answered with status ${response.status}.`,
  );
}

export async function readBody<T>(response: Response): Promise<T> {
  try {
    return parseJson(await response.text());
  } catch {
    throw new ApiError(0, "The server's answer was cut off.");
  }
}

export async function requestJson<T>(path: string, options?: RequestOptions): Promise<T> {
  return readBody(await sendRequest(path, options));
}

/** Keeps an integer beyond 2^53 as it was written, or an edit would send a tool another id. */
export function parseJson<T>(text: string): T {
  // A reviver makes parsing several times slower.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const { rawJSON } = JSON as { rawJSON?: (source: string) => unknown };
  return JSON.parse(text, (_, value, context?: { source: string }) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    return context && rawJSON ? rawJSON(context.source) : "(a number too large for this browser)";
  });
}

/** Follows the events of a thread's latest run until `signal`. `EventSource` cannot send the token. */
export async function followEvents(thread: string, signal: AbortSignal, onEvent: (event: RunEvent) => void) {
  while (!signal.aborted) {
    try {
      const response = await sendRequest(`${formatThreadPath(thread)}/events?from=latest_start`, { signal });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      let partialLine = "";
      for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
        const lines = (partialLine + chunk.value).split("\n");
        partialLine = lines.pop() ?? "";
        for (const line of lines) if (line.startsWith("data: ")) onEvent(parseJson(line.slice("data: ".length)));
      }
    } catch {
      // The thread's own polling reports that the server is unavailable.
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
  }
}
