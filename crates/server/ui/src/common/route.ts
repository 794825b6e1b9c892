// What is shown is in the URL's fragment, so that every view can be linked to.

import { useLayoutEffect, useState } from "preact/hooks";

export type Route = Record<string, string | undefined>;

export function readRoute(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function formatQuery(route: Route): string {
  return `${new URLSearchParams(Object.entries(route).filter(([, value]) => value) as string[][])}`;
}

/** A link to the current route with `changes`. */
export function formatLink(changes: Route, base = readRoute()): string {
  return `#${formatQuery({ ...base, ...changes })}`;
}

/** Keeps the list's filters, and drops what belonged to the previous thread. */
export function formatThreadLink(thread: string | undefined): string {
  return formatLink({ view: undefined, tab: undefined, run: undefined, call: undefined, compose: undefined, thread });
}

export function navigate(changes: Route) {
  location.hash = formatLink(changes);
}

export function useRoute(): Route {
  const [route, setRoute] = useState(readRoute);
  useLayoutEffect(() => {
    const onChange = () => setRoute(readRoute());
    addEventListener("hashchange", onChange);
    return () => removeEventListener("hashchange", onChange);
  }, []);
  return route;
}
