// A stacked bar for each period.

import type { UsageRow, UsageSeries } from "../types";

/** More keys than this share the last colour. */
export const COLOR_COUNT = 7;

type ChartProps = {
  title: string;
  /** Every period in order, with those that had no call. */
  periods: UsageSeries["periods"];
  /** In the order of their colours. */
  keys: string[];
  getValue: (row: UsageRow) => number | null;
  formatValue: (value: number) => string;
  formatPeriod: (start: number) => string;
};

export function getColorClass(index: number): string {
  return `color-${Math.min(index, COLOR_COUNT)}`;
}

export function Chart({ title, periods, keys, getValue, formatValue, formatPeriod }: ChartProps) {
  const sumRows = (rows: UsageRow[]) => rows.reduce((sum, row) => sum + (getValue(row) ?? 0), 0);
  const allRows = periods.flatMap(({ rows }) => rows);
  const maximum = Math.max(...periods.map(({ rows }) => sumRows(rows)));
  const hasUnknown = allRows.some((row) => getValue(row) === null);
  const total =
    hasUnknown && maximum === 0 ? "unknown" : `${hasUnknown ? "at least " : ""}${formatValue(sumRows(allRows))}`;
  return (
    <figure class="chart">
      <figcaption>
        {title} <b>{total}</b>
      </figcaption>
      <span class="quiet">{maximum > 0 ? formatValue(maximum) : "\u00a0"}</span>
      <div class="bars" role="img" aria-label={`${title} over time. The table below has the totals.`}>
        {periods.map(({ start, rows }) => (
          <div key={start}>
            {rows
              .toSorted((one, other) => keys.indexOf(one.key) - keys.indexOf(other.key))
              .map((row) => {
                const value = getValue(row) ?? 0;
                return (
                  <i
                    key={row.key}
                    class={getColorClass(keys.indexOf(row.key))}
                    title={`${formatPeriod(start)}, ${row.key}: ${formatValue(value)}`}
                    style={{ height: `${(100 * value) / (maximum || 1)}%` }}
                  />
                );
              })}
          </div>
        ))}
      </div>
      <div class="axis quiet">
        <span>{formatPeriod(periods[0].start)}</span>
        <span>{formatPeriod(periods[periods.length - 1].start)}</span>
      </div>
    </figure>
  );
}
