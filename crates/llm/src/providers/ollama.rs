//! Ollama's native API. Unlike its imitation of OpenAI's, it can be told not to cut prompts silently.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::endpoint::Provider;
use super::format::{BodyContext, Decoder, Framing, WireFormat};
use super::history::media;
use super::reply::{Reply, arguments_text, parse_chunk};
use super::{StructuredOutput, define_client, failure, schemas, with, without_unset};
use crate::{Finish, Message, ModelError, Part, Role, Sampling, ToolCall, Usage};

static FORMAT: WireFormat = WireFormat {
    build_path: |_, _| vec!["api".into(), "chat".into()],
    query: &[],
    build_headers: |_| Vec::new(),
    build_body,
    framing: Framing::Lines,
    create_decoder: || Box::new(Lines),
};

define_client!(
    /// A model served by Ollama. It reads `OLLAMA_HOST` and `OLLAMA_API_KEY`.
    Ollama,
    Provider { complete_url, connection_hint: "start it with `ollama serve`", ..Provider::new("ollama", "ollama", |_| &FORMAT) }
);

fn build_body(context: &BodyContext<'_>) -> Value {
    let mut messages = Vec::new();
    if let Some(instructions) = context.build_instructions(false) {
        messages.push(json!({"role": "system", "content": instructions}));
    }
    for message in &context.messages {
        push_message(message, &mut messages);
    }
    let Sampling { temperature, top_p, seed, max_tokens } = *context.sampling;
    // The server's own default for `num_ctx` depends on its memory, and can be as small as 4,096.
    let options = without_unset(json!({
        "temperature": temperature, "top_p": top_p, "seed": seed, "num_predict": max_tokens, "num_ctx": context.profile.context_window,
    }));
    let format = match context.output_mode {
        StructuredOutput::JsonObject => Some(json!("json")),
        _ => context.get_enforced_schema().cloned(),
    };
    let think =
        context.get_effort().map(|effort| if effort == "none" { json!(false) } else { json!(effort) });
    let body = without_unset(json!({
        "model": context.model_name, "stream": true, "truncate": false, "shift": false, "options": options, "think": think,
        "tools": context.tools.iter().map(schemas::function_tool).collect::<Value>(), "format": format,
    }));
    with(body, "messages", messages)
}

fn push_message(message: &Message, wire: &mut Vec<Value>) {
    for result in message.tool_results() {
        wire.push(json!({"role": "tool", "tool_name": result.name, "tool_call_id": result.id, "content": result.text()}));
    }
    let images: Vec<_> = media(message).map(|(_, media)| &media.base64).collect();
    if message.role != Role::Tool || !images.is_empty() {
        let calls = message.calls().map(|call| json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments_object()}}));
        wire.push(without_unset(json!({
            "role": if message.role == Role::Assistant { "assistant" } else { "user" }, "content": message.text(),
            "images": images, "tool_calls": calls.collect::<Value>(), "thinking": message.reasoning(),
        })));
    }
}

struct Lines;

impl Decoder for Lines {
    fn add_chunk(&mut self, line: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError> {
        let line: Line = parse_chunk(line)?;
        line.error.map_or(Ok(()), |error| Err(failure::classify_stream_error(&error)))?;
        let Delta { content, thinking, tool_calls } = line.message.unwrap_or_default();
        reply.add(thinking, content);
        let call = |Call { id, function }| {
            Part::Call(ToolCall::new(id, function.name, arguments_text(function.arguments).into()))
        };
        reply.parts.extend(tool_calls.into_iter().flatten().map(call));
        if line.done {
            reply.finish = Some(if line.done_reason.as_deref() == Some("length") {
                Finish::Length
            } else {
                Finish::Stop
            });
            // Ollama leaves out a count that is zero.
            if line.prompt_eval_count.or(line.eval_count).is_some() {
                reply.usage =
                    Usage::call(line.prompt_eval_count.unwrap_or(0), 0, line.eval_count.unwrap_or(0));
            }
        }
        Ok(!line.done)
    }
}

/// `OLLAMA_HOST` may be a bare host, a host and port, or only a port.
fn complete_url(address: &str) -> String {
    if address.contains("://") {
        return address.to_owned();
    }
    let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let local = if host.starts_with(':') { "127.0.0.1" } else { "" };
    format!("http://{local}{host}{}{path}", if has_port { "" } else { ":11434" })
}

#[derive(Deserialize)]
struct Line {
    message: Option<Delta>,
    #[serde(default)]
    done: bool,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<Box<RawValue>>,
}

#[cfg(test)]
mod tests {
    #[test]
    fn hosts_are_completed_as_ollama_does() {
        for (given, complete) in [
            ("0.0.0.0", "http://0.0.0.0:11434"),
            ("gpu:8080/llm", "http://gpu:8080/llm"),
            (":9000", "http://127.0.0.1:9000"),
            ("[::1]", "http://[::1]:11434"),
            ("https://ollama.com", "https://ollama.com"),
        ] {
            assert_eq!(super::complete_url(given), complete);
        }
    }
}
