// Numbers and times as text. An unknown one is a dash.

import type { Usage } from "../types";

const UNKNOWN = "–";
export const DAY_MS = 86_400_000;

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatNumber(value: number | null): string {
  return value === null ? UNKNOWN : value.toLocaleString();
}

/** A small cost keeps two digits, so that it is not shown as nothing. */
export function formatUsd(usd: number | null): string {
  if (usd === null) return UNKNOWN;
  return `$${usd.toLocaleString("en", usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
}

export function formatSeconds(seconds: number | null): string {
  if (seconds === null) return UNKNOWN;
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

export function formatTime(timeMs: number): string {
  const isToday = new Date(timeMs).toDateString() === new Date().toDateString();
  return new Date(timeMs).toLocaleString(
    [],
    isToday ? { timeStyle: "short" } : { dateStyle: "medium", timeStyle: "short" },
  );
}

export function countTokens({ input_tokens, output_tokens }: Omit<Usage, "calls">): number | null {
  return input_tokens === null || output_tokens === null ? null : input_tokens + output_tokens;
}

export function formatUsage(usage: Usage): string {
  const tokenCount = countTokens(usage);
  const parts = [
    formatCount(usage.calls, "model call"),
    tokenCount && formatCount(tokenCount, "token"),
    usage.usd && formatUsd(usage.usd),
  ];
  return parts.filter(Boolean).join(" · ");
}
