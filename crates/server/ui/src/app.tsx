// The page's entry point: the token, the navigation, and which view is shown.

import "./styles/base.css";
import "./styles/thread.css";
import "./styles/views.css";
import { render } from "preact";
import { useCallback, useEffect, useLayoutEffect, useState } from "preact/hooks";
import { UNAUTHORIZED_EVENT } from "./api";
import { useResource } from "./common/resource";
import { formatLink, useRoute } from "./common/route";
import { InboxView } from "./inbox/view";
import { SignIn, takeTokenFromUrl } from "./sign_in";
import { ThreadList } from "./thread/list";
import { NewThreadView, ThreadView } from "./thread/view";
import type { Inbox, Team } from "./types";
import { UsageView } from "./usage/view";

const COUNT_POLL_INTERVAL_MS = 5000;
const TEAMS_POLL_INTERVAL_MS = 60_000;

function focusSearchOnSlash(event: KeyboardEvent) {
  if (event.key !== "/" || (event.target as Element).matches("input, textarea")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
}

function Workspace() {
  const route = useRoute();
  // A link to a thread loads that first, and the rest of the page after it.
  const [isReady, setReady] = useState(false);
  const onLoaded = useCallback(() => setReady(true), []);
  const isEnabled = isReady || !route.thread || route.view !== undefined;
  const teams = useResource<Team[]>(isEnabled ? "teams" : null, TEAMS_POLL_INTERVAL_MS);
  const questionCount = useResource<Inbox>(isEnabled ? "inbox?limit=0" : null, COUNT_POLL_INTERVAL_MS).data
    ?.question_count;
  useEffect(() => {
    document.title = questionCount ? `(${questionCount}) Consort` : "Consort";
    if (isEnabled) setReady(true);
  }, [questionCount, isEnabled]);
  const renderTab = (label: string, view?: string, count?: number) => (
    <a href={formatLink({ view }, {})} aria-current={view === route.view}>
      {label} {count ? <b class="count">{count.toLocaleString()}</b> : null}
    </a>
  );
  return (
    <>
      <header class="top">
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <circle cx="12" cy="6" r="5" />
          <circle cx="6" cy="17" r="5" opacity=".7" />
          <circle cx="18" cy="17" r="5" opacity=".45" />
        </svg>
        <b>Consort</b>
        <nav class="tabs" aria-label="Views">
          {renderTab("Threads")}
          {renderTab("Inbox", "inbox", questionCount)}
          {renderTab("Usage", "usage")}
        </nav>
      </header>
      {route.view === "inbox" ? (
        <InboxView route={route} />
      ) : route.view === "usage" ? (
        <UsageView route={route} teams={teams.data ?? []} />
      ) : (
        <div class={route.thread || route.compose ? "split has-thread" : "split"}>
          {/* Before the list, so that the keyboard need not pass through every thread. */}
          {route.thread ? (
            <ThreadView
              key={route.thread}
              id={route.thread}
              route={route}
              teams={teams.data ?? []}
              onLoaded={onLoaded}
            />
          ) : (
            <NewThreadView teams={teams} />
          )}
          <ThreadList route={route} teams={teams.data ?? []} isEnabled={isEnabled} />
        </div>
      )}
    </>
  );
}

function App() {
  const [isSignedIn, setSignedIn] = useState(() => takeTokenFromUrl() || sessionStorage.getItem("token") !== null);
  useLayoutEffect(() => {
    addEventListener("hashchange", () => takeTokenFromUrl() && setSignedIn(true));
    // A response to a request with an earlier token says nothing about the current one.
    addEventListener(
      UNAUTHORIZED_EVENT,
      (event) => (event as CustomEvent).detail === sessionStorage.getItem("token") && setSignedIn(false),
    );
    addEventListener("keydown", focusSearchOnSlash);
  }, []);
  return isSignedIn ? <Workspace /> : <SignIn onSignedIn={() => setSignedIn(true)} />;
}

render(<App />, document.body);
