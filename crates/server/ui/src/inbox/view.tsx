// Everything that waits for a person, across threads, oldest first.

import { useLockOnChange } from "../common/actions";
import { Fields, Pager, ResourceError } from "../common/elements";
import { formatCount, formatTime } from "../common/format";
import { useResource } from "../common/resource";
import { formatLink, formatQuery, type Route } from "../common/route";
import { ActivityView } from "../thread/activity";
import type { Inbox, InboxItem } from "../types";
import { QuestionCard } from "./question";

const PAGE_SIZE = 20;
const POLL_INTERVAL_MS = 3000;

function InboxEntry({ item }: { item: InboxItem }) {
  const { thread, team, asked, context, message, activity, questions } = item;
  return (
    <article class="inbox-entry" aria-label={`Thread ${thread}`}>
      <div class="inbox-context">
        <h2>
          <a href={formatLink({ thread }, {})}>
            <bdi>{thread}</bdi>
          </a>
        </h2>
        <p class="quiet">
          {team ?? "No team on this server can continue it"} · since {formatTime(asked)}
        </p>
        {message && <div class="text quote">{message}</div>}
        {context && <Fields value={context} />}
        {activity.length > 0 && (
          <details>
            <summary>What happened just before</summary>
            {activity.map((entry, index) => (
              <ActivityView key={index} activity={entry} />
            ))}
          </details>
        )}
      </div>
      <div>
        {questions.map((question) => (
          <QuestionCard key={question.id} thread={thread} question={question} isServed={team !== null} />
        ))}
      </div>
    </article>
  );
}

export function InboxView({ route }: { route: Route }) {
  const offset = Number(route.offset) || 0;
  const resource = useResource<Inbox>(
    `inbox?${formatQuery({ team: route.team, offset: `${offset}`, limit: `${PAGE_SIZE}` })}`,
    POLL_INTERVAL_MS,
  );
  const inbox = resource.data;
  const items = resource.isStale ? [] : (inbox?.items ?? []);
  const stopped = Object.entries(inbox?.stopped ?? {}).filter(([, count]) => count > 0);
  // Anything above a question can move it.
  useLockOnChange(
    JSON.stringify([
      items,
      Object.keys(inbox?.teams ?? {}),
      stopped.map(([status]) => status),
      resource.error?.message,
    ]),
  );
  const renderTeamLink = (team: string | undefined, count: number) => (
    <a key={team} class="chip" aria-current={team === route.team} href={formatLink({ team, offset: undefined })}>
      <bdi>{team ?? "All teams"}</bdi> <b>{count.toLocaleString()}</b>
    </a>
  );
  return (
    <main class="page">
      <h1>Inbox</h1>
      <ResourceError resource={resource} />
      {inbox && (
        <>
          <p class="quiet">
            {formatCount(inbox.question_count, "question")} in {formatCount(inbox.thread_count, "thread")}, oldest first
          </p>
          <div class="chips">
            {renderTeamLink(
              undefined,
              Object.values(inbox.teams).reduce((sum, count) => sum + count, 0),
            )}
            {Object.entries(inbox.teams).map(([team, count]) => renderTeamLink(team, count))}
            {stopped.map(([status, count]) => (
              <a key={status} class="chip warning" href={formatLink({ status }, {})}>
                {status} runs <b>{count.toLocaleString()}</b>
              </a>
            ))}
          </div>
          {items.map((item) => (
            <InboxEntry key={item.thread} item={item} />
          ))}
          {inbox.thread_count === 0 && <p class="empty">No question is waiting.</p>}
          <Pager
            offset={offset}
            pageSize={PAGE_SIZE}
            hasMore={offset + PAGE_SIZE < inbox.thread_count}
            labels={["Older", "Newer"]}
          />
        </>
      )}
    </main>
  );
}
