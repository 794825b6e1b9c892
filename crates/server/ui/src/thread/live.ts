// What a running run has done that may not be stored yet, gathered from its events.

import { useEffect, useState } from "preact/hooks";
import { followEvents } from "../api";
import { refreshResources } from "../common/resource";
import type { Activity, Run, RunEvent } from "../types";

export type LiveRun = {
  /** The thread's version while this execution lasts. */
  version: number;
  /** By the id of the reply or of the call, because several turns of one agent can run at once. */
  activity: Map<string, Activity>;
  retries: Run["retries"];
  /** The paths of the agents that are at work, by the ids of their turns. */
  activePaths: Map<string, string[]>;
};

function applyEvent(live: LiveRun, event: RunEvent) {
  const [agent, turn] = [event.path.at(-1) ?? "", event.turn_id ?? ""];
  const messageKey = event.message_id ?? turn;
  switch (event.type) {
    case "text": {
      const previous = live.activity.get(messageKey);
      live.activity.set(messageKey, {
        type: "said",
        agent,
        text: (previous?.type === "said" ? previous.text : "") + event.data.text,
      });
      break;
    }
    case "retry":
      live.activity.delete(messageKey);
      live.retries.push({ agent, error: event.data.error });
      break;
    case "handoff":
      live.activity.set(`handoff ${live.activity.size} ${turn}`, { type: "handoff", ...event.data });
      break;
    case "tool_call": {
      const { id, ...call } = event.data;
      live.activity.set(`${turn} ${id}`, { type: "tool", agent, ...call, ran: true, result: null, is_error: false });
      break;
    }
    case "tool_result": {
      const [key, { text, is_error }] = [`${turn} ${event.data.id}`, event.data];
      const call = live.activity.get(key);
      if (call?.type === "tool") live.activity.set(key, { ...call, result: text, is_error });
      break;
    }
    case "agent_start":
      live.activePaths.set(turn, event.path);
      break;
    case "agent_end":
      live.activePaths.delete(turn);
  }
}

/** Follows `thread` while it `isRunning`. Events of another `version`, such as an earlier run's, are not returned. */
export function useLiveRun(thread: string, isRunning: boolean, version: number): LiveRun | null {
  const [snapshot, setSnapshot] = useState<LiveRun | null>(null);
  useEffect(() => {
    if (!isRunning) return;
    const controller = new AbortController();
    let live: LiveRun | null = null;
    let frame = 0;
    followEvents(thread, controller.signal, (event) => {
      if (event.type === "started")
        live = { version: event.data.version, activity: new Map(), retries: [], activePaths: new Map() };
      else if (event.type === "lagged") live = null;
      else if (live) applyEvent(live, event);
      if (["started", "stopped", "lagged"].includes(event.type)) refreshResources();
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        setSnapshot(live && { ...live });
      });
    });
    return () => {
      controller.abort();
      cancelAnimationFrame(frame);
      setSnapshot(null);
    };
  }, [thread, isRunning]);
  return isRunning && snapshot?.version === version ? snapshot : null;
}

function computeSignature(activity: Activity): string {
  if (activity.type === "said") return JSON.stringify([activity.agent, activity.text.trim()]);
  if (activity.type === "handoff") return JSON.stringify([activity.from, activity.to, activity.reason]);
  return JSON.stringify([activity.agent, activity.tool, activity.arguments]);
}

/** The stored activity, followed by the live activity that is not among it. */
export function mergeActivity(stored: Activity[], live: LiveRun): Activity[] {
  const [merged, unmatchedIndices] = [[...stored], new Map<string, number[]>()];
  for (const [index, activity] of stored.entries()) {
    const signature = computeSignature(activity);
    unmatchedIndices.set(signature, [...(unmatchedIndices.get(signature) ?? []), index]);
  }
  for (const activity of live.activity.values()) {
    const index = unmatchedIndices.get(computeSignature(activity))?.shift();
    const match = index === undefined ? undefined : stored[index];
    if (index === undefined) merged.push(activity);
    else if (match?.type === "tool" && match.result === null) merged[index] = { ...match, ...activity };
  }
  return merged;
}
