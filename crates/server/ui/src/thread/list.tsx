// The threads, with the API's filters.

import { Pager, ResourceError, StateBadge } from "../common/elements";
import { formatTime } from "../common/format";
import { useResource } from "../common/resource";
import { formatLink, formatQuery, formatThreadLink, navigate, type Route } from "../common/route";
import type { Team, ThreadRow } from "../types";

const PAGE_SIZE = 50;
const POLL_INTERVAL_MS = 2000;
const STATUSES = ["waiting", "running", "interrupted", "failed", "limit", "cancelled", "abandoned", "done"];

function FilterForm({ route, teams }: { route: Route; teams: Team[] }) {
  const applyFilters = (form: HTMLFormElement | null) =>
    form && navigate({ ...(Object.fromEntries(new FormData(form)) as Route), offset: undefined });
  const onSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    applyFilters(event.currentTarget as HTMLFormElement);
  };
  // The key resets the field when a link changes the filter, and not at each poll.
  const renderInput = (name: string, label: string, placeholder: string) => (
    <input
      key={`${name} ${route[name]}`}
      id={name}
      name={name}
      aria-label={label}
      placeholder={placeholder}
      defaultValue={route[name]}
      autocomplete="off"
    />
  );
  const renderSelect = (name: string, label: string, options: string[]) => (
    <select
      name={name}
      aria-label={`Filter by ${name}`}
      value={route[name] ?? ""}
      onChange={(event) => applyFilters(event.currentTarget.form)}
    >
      <option value="">{label}</option>
      {[...new Set([...options, route[name] ?? options[0]])].map(
        (option) =>
          option && (
            <option key={option} value={option}>
              {option}
            </option>
          ),
      )}
    </select>
  );
  return (
    <form class="filters" onSubmit={onSubmit}>
      {renderInput("search", "Search text", "Search text (/)")}
      <button type="submit">Find</button>
      {renderSelect("status", "Any status", STATUSES)}
      {renderSelect(
        "team",
        "Any team",
        teams.map(({ name }) => name),
      )}
      {renderInput("context", "Filter by context", "customer=c42")}
      {renderInput("since", "Filter by age", "Since: 7d")}
    </form>
  );
}

export function ThreadList({ route, teams, isEnabled }: { route: Route; teams: Team[]; isEnabled: boolean }) {
  const { search, status, team, context, since } = route;
  const offset = Number(route.offset) || 0;
  // One more than a page, to learn whether there is another.
  const query = formatQuery({ search, status, team, context, since, offset: `${offset}`, limit: `${PAGE_SIZE + 1}` });
  const resource = useResource<ThreadRow[]>(isEnabled ? `threads?${query}` : null, POLL_INTERVAL_MS);
  const rows = resource.data ?? [];
  return (
    <nav class="threads" aria-label="Threads">
      <a class="button" href={formatLink({ thread: undefined, tab: undefined, compose: "1" })}>
        New conversation
      </a>
      <FilterForm route={route} teams={teams} />
      <ResourceError resource={resource} />
      <ul key={query} aria-busy={resource.isStale}>
        {rows.slice(0, PAGE_SIZE).map((row) => (
          <li key={row.thread}>
            <a href={formatThreadLink(row.thread)} title={row.thread} aria-current={row.thread === route.thread}>
              <bdi class="title">{row.title || row.thread}</bdi>
              <span class="quiet">
                <StateBadge state={row.state} />
                {teams.length > 1 && row.team && ` · ${row.team}`} · {formatTime(row.updated)}
              </span>
            </a>
          </li>
        ))}
        {!resource.isStale && resource.data?.length === 0 && <li class="empty">No threads.</li>}
      </ul>
      <Pager offset={offset} pageSize={PAGE_SIZE} hasMore={rows.length > PAGE_SIZE} labels={["Newer", "Older"]} />
    </nav>
  );
}
