// The official OpenAI package against a served team. The arguments are the origin and a phase of `protocols.rs`.

import assert from "node:assert/strict";
import OpenAI from "openai";

const [origin, phase] = process.argv.slice(2);
const client = new OpenAI({ baseURL: `${origin}/v1`, apiKey: "letmein" });

async function* streamText(text: string, headers: Record<string, string> = {}): AsyncGenerator<string> {
  const messages = [{ role: "user" as const, content: text }];
  for await (const chunk of await client.chat.completions.create(
    { model: "team", messages, stream: true },
    { headers },
  )) {
    if (chunk.choices[0].delta.content) yield chunk.choices[0].delta.content;
  }
}

async function readText(text: string, headers: Record<string, string> = {}): Promise<string> {
  let content = "";
  for await (const chunk of streamText(text, headers)) content += chunk;
  return content;
}

const crashHeaders = { "X-Consort-Thread": "crash", "Idempotency-Key": "k" };
if (phase === "converse") {
  assert.equal(await readText("Look"), "One moment.\n\nIt is settled.");
  assert.match(await readText("Refund", { "X-Consort-Thread": "t" }), /Run refund .*A1/);
  assert.equal(await readText("Yes.", { "X-Consort-Thread": "t" }), "It is settled.");
  const stream = streamText("Hang");
  assert.equal((await stream.next()).value, "One moment.");
  await stream.return(undefined);
} else if (phase === "crash") {
  await assert.rejects(readText("Crash", crashHeaders));
} else {
  assert.equal(await readText("Crash", crashHeaders), "It is settled.");
}
