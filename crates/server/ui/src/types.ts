// The operator API's types, as openapi.json describes them.

export type Team = { name: string; pattern: string; drawing: string };
export type ThreadRow = { thread: string; team: string | null; title: string; state: string; updated: number };
export type Usage = { calls: number; input_tokens: number | null; output_tokens: number | null; usd: number | null };

export type Said = { type: "said"; agent: string; text: string };
export type Handoff = { type: "handoff"; from: string; to: string; reason: string };
export type ToolUse = {
  type: "tool";
  agent: string;
  tool: string;
  arguments: unknown;
  original_arguments?: unknown;
  ran: boolean;
  result: string | null;
  is_error: boolean;
};
export type Activity = Said | ToolUse | Handoff;

export type Question = {
  id: string;
  kind: string;
  agent: string;
  path: string[];
  prompt: string;
  hint: string | null;
  responder: "operator" | "user";
  deadline?: string;
  payload: { tool?: string; arguments?: unknown; choices?: string[] } | null;
};
export type Attachment = { index: number; name: string | null; media_type: string };
export type Media = { name?: string | null; media_type: string; base64: string };

export type Run = {
  number: number;
  message: string | null;
  attachments: Attachment[];
  earlier: { speaker: string | null; text: string; attachments: Attachment[] }[];
  activity: Activity[];
  retries: { agent: string; error: string }[];
  questions: { question: Omit<Question, "agent">; answer: unknown; time: number }[];
  seconds: number;
  result: {
    status: string;
    stop_reason: string;
    error: string | null;
    output: string | null;
    waiting: Question[];
    usage: Usage;
    turns: { path: string[] }[];
    partial: { agent: string; text: string }[];
    failures: { agent: string; id: string; error: string }[];
  };
};
export type Step = { number: number; run: number; nodes: string[] };
export type Thread = {
  thread: string;
  team: string | null;
  state: string;
  version: number;
  can_cancel: boolean;
  origin: { thread: string; step: number } | null;
  context: Record<string, unknown> | null;
  usage: Usage;
  run_count: number;
  runs: Run[];
  steps: Step[];
  queued_messages: { id: string; text: string }[];
  queued_answers: Record<string, unknown>;
};

export type InboxItem = {
  thread: string;
  team: string | null;
  asked: number;
  context: Record<string, unknown> | null;
  message: string | null;
  activity: Activity[];
  questions: Question[];
};
export type Inbox = {
  question_count: number;
  thread_count: number;
  teams: Record<string, number>;
  stopped: Record<string, number>;
  items: InboxItem[];
};

export type Span = {
  kind: "model" | "cache" | "tool";
  path: string[];
  name: string;
  start_ms: number | null;
  duration_ms: number | null;
  is_error: boolean;
  input_tokens: number | null;
  output_tokens: number | null;
  usd: number | null;
  call_index: number | null;
  tool_use: ToolUse | null;
};
export type Part = {
  text?: string;
  reasoning?: string;
  image?: Media;
  file?: Media;
  call?: { name: string; arguments: unknown };
  result?: { name: string; parts: Part[]; is_error: boolean };
};
export type Message = { role: string; parts: Part[] };
export type ModelCall = {
  request: { instructions: string; messages: Message[]; tools: unknown[]; schema: unknown } | null;
  reply: Message | null;
  error: string | null;
};

export type UsageRow = Usage & { key: string; errors: number; p50_seconds: number | null; p95_seconds: number | null };
export type UsageSeries = { totals: UsageRow[]; periods: { start: number; rows: UsageRow[] }[] };

export type RunEvent = { path: string[]; turn_id?: string; message_id?: string } & (
  | { type: "started"; data: { version: number } }
  | { type: "stopped" | "lagged" | "agent_start" | "agent_end"; data: unknown }
  | { type: "text"; data: { text: string } }
  | { type: "retry"; data: { error: string } }
  | { type: "handoff"; data: Omit<Handoff, "type"> }
  | { type: "tool_call"; data: { id: string; tool: string; arguments: unknown } }
  | { type: "tool_result"; data: { id: string; text: string; is_error: boolean } }
);
