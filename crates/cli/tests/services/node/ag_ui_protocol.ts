// The official AG-UI client against a served team. The arguments are the origin and a phase of `protocols.rs`.

import assert from "node:assert/strict";
import { type AgentSubscriber, type BaseEvent, HttpAgent, type RunAgentParameters } from "@ag-ui/client";

const [origin, phase] = process.argv.slice(2);

function createAgent(threadId: string, text: string): HttpAgent {
  const initialMessages = [{ id: "m1", role: "user" as const, content: text }];
  return new HttpAgent({
    url: `${origin}/ag-ui/team`,
    headers: { Authorization: "Bearer letmein" },
    threadId,
    initialMessages,
  });
}

/** The client accepts a truncated stream, so the last event is checked here. */
async function completeRun(agent: HttpAgent, parameters: RunAgentParameters = {}): Promise<BaseEvent[]> {
  const events: BaseEvent[] = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  assert.equal(events.at(-1)?.type, "RUN_FINISHED");
  return events;
}

function listContents(agent: HttpAgent): unknown[] {
  return agent.messages.map((message) => message.content);
}

async function checkStream(): Promise<void> {
  const agent = createAgent("look", "Look");
  const events = await completeRun(agent);
  assert.deepEqual(listContents(agent), ["Look", "One moment.", "found", "It is settled."]);
  assert.deepEqual(
    events.filter((event) => event.type === "SUBAGENT_STARTED").map((event) => event.name),
    ["triage", "billing"],
  );
}

async function checkInterrupt(): Promise<void> {
  const agent = createAgent("refund", "Refund");
  await completeRun(agent);
  const [interrupt] = agent.pendingInterrupts;
  assert.match(interrupt.message ?? "", /Run refund .*A1/);
  await completeRun(agent, {
    resume: [{ interruptId: interrupt.id, status: "resolved", payload: { approved: true } }],
  });
  assert.equal(listContents(agent).at(-1), "It is settled.");
}

async function checkFrontEndTool(): Promise<void> {
  const agent = createAgent("clock", "Clock");
  const tools = [{ name: "clock", description: "Gives the local time.", parameters: { type: "object" } }];
  const events = await completeRun(agent, { tools });
  assert.deepEqual(events.at(-1)?.outcome, { type: "success", pendingToolCallIds: ["clock-1"] });
  agent.addMessage({ id: "m2", role: "tool", toolCallId: "clock-1", content: "noon" });
  await completeRun(agent, { tools });
  assert.deepEqual(listContents(agent), ["Clock", "One moment.", "noon", "It is noon."]);
}

async function checkAbort(): Promise<void> {
  const agent = createAgent("hang", "Hang");
  const subscriber: AgentSubscriber = { onToolCallResultEvent: () => agent.abortRun() };
  await agent.runAgent({}, subscriber);
  assert.equal(listContents(agent)[1], "One moment.");
}

if (phase === "converse") {
  for (const check of [checkStream, checkInterrupt, checkFrontEndTool, checkAbort]) await check();
} else if (phase === "crash") {
  await assert.rejects(completeRun(createAgent("crash", "Crash"), { runId: "r1" }));
} else {
  const agent = createAgent("crash", "Crash");
  await completeRun(agent, { runId: "r1" });
  assert.equal(listContents(agent).at(-1), "It is settled.");
}
