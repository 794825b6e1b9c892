// One thread, or a conversation that has not begun.

import { useEffect, useRef, useState } from "preact/hooks";
import { formatThreadPath } from "../api";
import { Fields, ResourceError, StateBadge } from "../common/elements";
import { formatUsage } from "../common/format";
import { type Resource, refreshResources, useResource } from "../common/resource";
import { formatLink, formatThreadLink, type Route } from "../common/route";
import { useSessionValue } from "../common/session";
import type { Team, Thread } from "../types";
import { Composer } from "./composer";
import { ThreadControls } from "./controls";
import { Conversation } from "./conversation";
import { Drawing } from "./drawing";
import { useLiveRun } from "./live";
import { TraceView } from "./trace";

const POLL_INTERVAL_MS = 1500;
const INITIAL_RUN_COUNT = 20;
const TABS = [
  ["Conversation", undefined],
  ["Trace", "trace"],
  ["Team", "team"],
] as const;

function BackLink() {
  return (
    <a class="back" href={formatThreadLink(undefined)}>
      ← Threads
    </a>
  );
}

type ThreadViewProps = { id: string; route: Route; teams: Team[]; onLoaded: () => void };

/** Give it a new `key` for each `id`, so that nothing of one thread is shown or sent for another. */
export function ThreadView({ id, route, teams, onLoaded }: ThreadViewProps) {
  const [runLimit, setRunLimit] = useState(INITIAL_RUN_COUNT);
  const resource = useResource<Thread>(`${formatThreadPath(id)}?last_runs=${runLimit}`, POLL_INTERVAL_MS);
  const thread = resource.data;
  const live = useLiveRun(id, thread?.state === "running", thread?.version ?? 0);
  useEffect(() => {
    if (!resource.isStale) onLoaded();
  }, [resource.isStale, onLoaded]);
  const previousState = useRef(thread?.state);
  useEffect(() => {
    // The list and the inbox's count are polled less often, and would contradict this view.
    if (previousState.current && thread) refreshResources();
    previousState.current = thread?.state;
  }, [thread?.state]);
  const team = teams.find(({ name }) => name === thread?.team);
  const result = thread?.runs.at(-1)?.result;
  const drawing = team && (
    <Drawing
      key={route.tab}
      team={team}
      visitedPaths={result?.turns.map(({ path }) => path)}
      activePaths={[...(live?.activePaths.values() ?? []), ...(result?.waiting ?? []).map(({ path }) => path)]}
    />
  );
  return (
    <main class="thread">
      <header>
        <BackLink />
        <h1>
          <bdi>{id}</bdi>
        </h1>
        {thread && (
          <>
            <StateBadge state={thread.state} />
            <ThreadControls key={thread.version} thread={thread} />
          </>
        )}
      </header>
      {resource.error?.status === 404 ? (
        <p class="error notice" role="alert">
          This thread does not exist, or has been removed.
        </p>
      ) : (
        <ResourceError resource={resource} />
      )}
      {thread && (
        <>
          <p class="summary quiet">
            {thread.team ?? <b class="warning">No team on this server can continue this thread</b>}
            {thread.origin && (
              <>
                {" "}
                · forked from{" "}
                <a href={formatThreadLink(thread.origin.thread)}>
                  <bdi>{thread.origin.thread}</bdi>
                </a>{" "}
                after step {thread.origin.step}
              </>
            )}
            {` · ${formatUsage(thread.usage)}`}
          </p>
          {thread.context && Object.keys(thread.context).length > 0 && (
            <section class="context" aria-label="Context">
              <Fields value={thread.context} />
            </section>
          )}
          <nav class="tabs" aria-label="Thread views">
            {TABS.map(([label, tab]) => (
              <a key={label} aria-current={tab === route.tab} href={formatLink({ tab })}>
                {label}
              </a>
            ))}
          </nav>
          <div class="thread-body">
            {route.tab === "trace" ? (
              <TraceView thread={thread} route={route} />
            ) : route.tab === "team" ? (
              drawing
            ) : (
              <>
                <Conversation thread={thread} live={live} onShowEarlier={() => setRunLimit(2 * runLimit)} />
                {thread.team !== null && <aside aria-label="Team">{drawing}</aside>}
              </>
            )}
          </div>
        </>
      )}
    </main>
  );
}

export function NewThreadView({ teams }: { teams: Resource<Team[]> }) {
  const [teamName, setTeamName] = useSessionValue<string>("team");
  const team = teams.data?.find(({ name }) => name === teamName) ?? teams.data?.[0];
  return (
    <main class="thread new">
      <header>
        <BackLink />
        <h1>New conversation</h1>
        <select aria-label="Team" value={team?.name} onChange={(event) => setTeamName(event.currentTarget.value)}>
          {teams.data?.map(({ name, pattern }) => (
            <option key={name} value={name}>
              {name} ({pattern})
            </option>
          ))}
        </select>
      </header>
      <ResourceError resource={teams} />
      <div class="thread-body">{team && <Drawing team={team} />}</div>
      <Composer thread={null} team={team?.name ?? null} />
    </main>
  );
}
