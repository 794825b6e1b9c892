// Calls, tokens and cost over time.

import { ResourceError } from "../common/elements";
import { countTokens, DAY_MS, formatNumber, formatSeconds, formatUsd } from "../common/format";
import { useResource } from "../common/resource";
import { formatLink, formatQuery, navigate, type Route } from "../common/route";
import type { Team, UsageRow, UsageSeries } from "../types";
import { Chart, getColorClass } from "./chart";

const POLL_INTERVAL_MS = 15_000;
const GROUPS = ["agent", "model", "tool", "team"];
const RANGES: Record<string, number> = { "24h": 1, "7d": 7, "30d": 30, "90d": 90 };

/** Adds the periods that had no call. Periods are whole hours or days in UTC. */
function fillPeriods(periods: UsageSeries["periods"], rangeMs: number, intervalMs: number): UsageSeries["periods"] {
  const rowsByStart = new Map(periods.map(({ start, rows }) => [start, rows]));
  // The server's clock may be ahead of this one.
  const end = Math.max(Math.floor(Date.now() / intervalMs) * intervalMs, periods.at(-1)?.start ?? 0);
  return Array.from({ length: rangeMs / intervalMs + 1 }, (_, index) => end - rangeMs + index * intervalMs).map(
    (start) => ({ start, rows: rowsByStart.get(start) ?? [] }),
  );
}

function TotalsTable({ group, rows }: { group: string; rows: UsageRow[] }) {
  const modelHeaders = group === "tool" ? [] : ["Input tokens", "Output tokens", "Cost"];
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {[group, "Calls", "Errors", ...modelHeaders, "Median", "95th percentile"].map((header) => (
              <th key={header}>{header}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={row.key}>
              <td>
                <i class={`swatch ${getColorClass(index)}`} />
                <bdi>{row.key}</bdi>
              </td>
              <td>{formatNumber(row.calls)}</td>
              <td class={row.errors ? "error" : ""}>{formatNumber(row.errors)}</td>
              {group !== "tool" && (
                <>
                  <td>{formatNumber(row.input_tokens)}</td>
                  <td>{formatNumber(row.output_tokens)}</td>
                  <td>{formatUsd(row.usd)}</td>
                </>
              )}
              <td>{formatSeconds(row.p50_seconds)}</td>
              <td>{formatSeconds(row.p95_seconds)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function UsageView({ route, teams }: { route: Route; teams: Team[] }) {
  const group = GROUPS.find((name) => name === route.group) ?? GROUPS[0];
  const range = Object.keys(RANGES).find((name) => name === route.range) ?? "7d";
  const isHourly = range === "24h";
  const query = formatQuery({ group_by: group, interval: isHourly ? "hour" : "day", since: range, team: route.team });
  const resource = useResource<UsageSeries>(`usage/series?${query}`, POLL_INTERVAL_MS);
  const series = resource.isStale ? undefined : resource.data;
  const totals = series?.totals.toSorted((one, other) => other.calls - one.calls) ?? [];
  const chartProps = {
    periods: fillPeriods(series?.periods ?? [], RANGES[range] * DAY_MS, isHourly ? DAY_MS / 24 : DAY_MS),
    keys: totals.map(({ key }) => key),
    formatValue: formatNumber,
    formatPeriod: (start: number) =>
      new Date(start).toLocaleString(
        [],
        isHourly
          ? { weekday: "short", hour: "numeric", minute: "numeric" }
          : { month: "short", day: "numeric", timeZone: "UTC" },
      ),
  };
  return (
    <main class="page">
      <h1>Usage</h1>
      <div class="chips">
        {GROUPS.map((name) => (
          <a key={name} class="chip" aria-current={name === group} href={formatLink({ group: name })}>
            By {name}
          </a>
        ))}
        <select aria-label="Range" value={range} onChange={(event) => navigate({ range: event.currentTarget.value })}>
          {Object.keys(RANGES).map((name) => (
            <option key={name} value={name}>
              Last {name}
            </option>
          ))}
        </select>
        <select
          aria-label="Team"
          value={route.team ?? ""}
          onChange={(event) => navigate({ team: event.currentTarget.value })}
        >
          <option value="">All teams</option>
          {teams.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </div>
      <ResourceError resource={resource} />
      {totals.length > 0 && (
        <>
          <div class="charts">
            <Chart title="Calls" getValue={(row) => row.calls} {...chartProps} />
            <Chart title="Errors" getValue={(row) => row.errors} {...chartProps} />
            {group !== "tool" && (
              <>
                <Chart title="Tokens" getValue={countTokens} {...chartProps} />
                <Chart title="Cost" getValue={(row) => row.usd} {...chartProps} formatValue={formatUsd} />
              </>
            )}
          </div>
          <TotalsTable group={group} rows={totals} />
        </>
      )}
      {series && totals.length === 0 && <p class="empty">No calls in this range.</p>}
    </main>
  );
}
