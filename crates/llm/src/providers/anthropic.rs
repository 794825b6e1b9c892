//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::endpoint::Provider;
use super::format::{BodyContext, Decoder, Framing, WireFormat};
use super::history::{alternating, with_opaque};
use super::reply::{Reply, parse_chunk};
use super::{Reasoning, define_client, failure, schemas, text_at, with, without_unset};
use crate::{ErrorKind, Finish, ModelError, Part, Role, Sampling, ToolCall, ToolChoice, Usage};

/// For a profile that has no `max_output_tokens`. The API requires a limit.
const DEFAULT_MAX_TOKENS: u32 = 8192;

static FORMAT: WireFormat = WireFormat {
    build_path: |base_path, name| match is_vertex(base_path) {
        true => vec!["models".into(), format!("{name}:streamRawPredict")],
        false => vec!["v1".into(), "messages".into()],
    },
    query: &[],
    build_headers: |body| {
        let binding = body["thinking"]
            .get("block_binding")
            .map(|_| ("anthropic-beta", "thinking-binding-controls-2026-08-01"));
        [("anthropic-version", "2023-06-01")].into_iter().chain(binding).collect()
    },
    build_body,
    framing: Framing::ServerSentEvents,
    create_decoder: || Box::new(Events::default()),
};

define_client!(
    /// A model behind Anthropic's Messages API. It reads `ANTHROPIC_BASE_URL` and `ANTHROPIC_API_KEY`.
    Anthropic, Provider::new("anthropic", "anthropic-compatible", |_| &FORMAT)
);

/// Vertex takes the model in the path, and the API's version in the body.
fn is_vertex(base_path: &str) -> bool {
    base_path.contains("/publishers/anthropic")
}

fn build_body(context: &BodyContext<'_>) -> Value {
    let mut turns = alternating(context.messages.iter().map(|message| {
        let role = if message.role == Role::Assistant { "assistant" } else { "user" };
        (role, with_opaque(message).filter_map(|(part, opaque)| block(part, opaque)).collect())
    }));
    let has_thought =
        turns.iter().flat_map(|(_, blocks)| blocks).any(|block| text_at(block, "type").ends_with("thinking"));
    let format = context.get_enforced_schema().and_then(schemas::for_anthropic);
    let instructions = context.build_instructions(format.is_some()).unwrap_or_default();
    let mut system = Vec::from_iter(block(&Part::Text(instructions), &Value::Null));
    // The tools and the instructions are cached for every thread, and the conversation for its next request.
    for block in
        system.last_mut().into_iter().chain(turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()))
    {
        block["cache_control"] = json!({"type": "ephemeral"});
    }

    let (mut thinking, effort, budget) = match &context.reasoning {
        None => (has_thought.then(|| json!({"type": "adaptive"})), None, 0),
        Some(Reasoning::Off) => (Some(json!({"type": "disabled"})), None, 0),
        Some(Reasoning::Effort(effort)) => (Some(json!({"type": "adaptive"})), Some(effort), 0),
        Some(Reasoning::Tokens(tokens)) => {
            (Some(json!({"type": "enabled", "budget_tokens": tokens})), None, *tokens)
        }
    };
    // Thinking is bound to all that came before it, which trimming or another list of tools changes.
    if let Some(thinking) = thinking.as_mut().filter(|thinking| has_thought && thinking["type"] != "disabled")
    {
        thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
    let output = without_unset(
        json!({"effort": effort, "format": format.map(|schema| json!({"type": "json_schema", "schema": schema}))}),
    );
    let tools = context.tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": schemas::parameters(tool)}));
    let Sampling { temperature, top_p, max_tokens, .. } = *context.sampling;
    let model_limit = context.profile.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let default_limit =
        if model_limit > budget { model_limit } else { budget.saturating_add(DEFAULT_MAX_TOKENS) };
    let is_vertex = is_vertex(context.base_path);
    let tool_choice = match context.get_enforced_choice() {
        ToolChoice::Auto => Value::Null,
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Tool(name) => json!({"type": "tool", "name": name}),
    };
    let body = without_unset(json!({
        "model": (!is_vertex).then_some(context.model_name), "anthropic_version": is_vertex.then_some("vertex-2023-10-16"),
        "stream": true, "max_tokens": max_tokens.unwrap_or(default_limit),
        "temperature": temperature, "top_p": top_p, "thinking": thinking, "system": system, "tools": tools.collect::<Value>(),
        "tool_choice": tool_choice, "output_config": Some(output).filter(|output| *output != json!({})),
    }));
    with(
        body,
        "messages",
        turns
            .into_iter()
            .map(|(role, blocks)| with(json!({"role": role}), "content", blocks))
            .collect::<Value>(),
    )
}

fn block(part: &Part, opaque: &Value) -> Option<Value> {
    let source = |media: &crate::Media| json!({"type": "base64", "media_type": media.media_type, "data": media.base64});
    Some(match part {
        Part::Text(text) if !text.trim().is_empty() => json!({"type": "text", "text": text}),
        Part::Image(media) => json!({"type": "image", "source": source(media)}),
        Part::File(media) => {
            without_unset(json!({"type": "document", "source": source(media), "title": media.name}))
        }
        Part::Call(call) => {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_object()})
        }
        Part::Result(result) => {
            let content: Value = result.parts.iter().filter_map(|part| block(part, &Value::Null)).collect();
            without_unset(
                json!({"type": "tool_result", "tool_use_id": result.id, "content": content, "is_error": result.is_error.then_some(true)}),
            )
        }
        Part::Reasoning(_) if opaque["type"] == "redacted_thinking" => opaque.clone(),
        Part::Reasoning(text) => {
            json!({"type": "thinking", "thinking": text, "signature": opaque.get("signature")?})
        }
        _ => return None,
    })
}

#[derive(Default)]
struct Events {
    /// The blocks that are not text and have not ended, by index, each with its arguments or signature so far.
    open: Vec<(Value, Value, String)>,
    usage: serde_json::Map<String, Value>,
    stop_reason: String,
    /// The category and the explanation of a refusal.
    stop_details: Value,
}

impl Decoder for Events {
    fn add_chunk(&mut self, chunk: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError> {
        let mut event: Value = parse_chunk(chunk)?;
        let place = self.open.iter().position(|(index, ..)| *index == event["index"]);
        match text_at(&event, "type") {
            "message_start" => self.count(&event["message"]["usage"], reply),
            "content_block_start" => match text_at(&event["content_block"], "type") {
                "text" => reply.text(text_at(&event["content_block"], "text")),
                _ => self.open.push((event["index"].take(), event["content_block"].take(), String::new())),
            },
            "content_block_delta" => match (&event["delta"], place) {
                (delta, _) if delta["type"] == "text_delta" => reply.text(text_at(delta, "text")),
                (delta, _) if delta["type"] == "thinking_delta" => reply.thought(text_at(delta, "thinking")),
                (delta, Some(place)) => {
                    self.open[place].2.extend([text_at(delta, "partial_json"), text_at(delta, "signature")])
                }
                _ => {}
            },
            "content_block_stop" => place.into_iter().for_each(|place| close(self.open.remove(place), reply)),
            "message_delta" => {
                self.count(&event["usage"], reply);
                self.stop_reason = text_at(&event["delta"], "stop_reason").to_owned();
                self.stop_details = event["delta"]["stop_details"].clone();
            }
            "message_stop" => {
                self.open.drain(..).for_each(|block| close(block, reply));
                return self.stop(reply).map(|()| false);
            }
            "error" => return Err(failure::classify_stream_error(&event["error"])),
            _ => {}
        }
        Ok(true)
    }
}

impl Events {
    /// Later counts replace earlier ones, and the input leaves out what was cached.
    fn count(&mut self, usage: &Value, reply: &mut Reply<'_>) {
        self.usage.extend(
            usage
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, count)| count.is_u64())
                .map(|(key, count)| (key.clone(), count.clone())),
        );
        let count = |key| self.usage.get(key).and_then(Value::as_u64);
        let [read, written] =
            ["cache_read_input_tokens", "cache_creation_input_tokens"].map(|key| count(key).unwrap_or(0));
        if let (Some(input), Some(output)) = (count("input_tokens"), count("output_tokens")) {
            reply.usage = Usage {
                cache_write_tokens: written,
                ..Usage::call(input.saturating_add(read).saturating_add(written), read, output)
            };
        }
    }

    fn stop(&self, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        match &*self.stop_reason {
            "max_tokens" => reply.finish = Some(Finish::Length),
            "refusal" => {
                reply.refusal += self.stop_details["explanation"]
                    .as_str()
                    .filter(|text| !text.is_empty())
                    .unwrap_or("no explanation was given");
                if let Some(category) = self.stop_details["category"].as_str() {
                    reply.refusal += &format!(" (category: {category})");
                }
            }
            "model_context_window_exceeded" => {
                return Err(ModelError::new(ErrorKind::Overflow, "the reply ran past the context window"));
            }
            "schema_enforcement_failed" => {
                return Err(ModelError::new(
                    ErrorKind::BadOutput,
                    "the reply could not be held to its schema",
                ));
            }
            "pause_turn" => return Err(failure::create_interruption_error("the server paused the turn")),
            _ => reply.finish = Some(Finish::Stop),
        }
        Ok(())
    }
}

fn close((_, mut block, streamed): (Value, Value, String), reply: &mut Reply<'_>) {
    let whole = |start: Value| if streamed.is_empty() { start } else { streamed.into() };
    match text_at(&block, "type") {
        "tool_use" => {
            let arguments = whole(block["input"].take());
            reply.parts.push(Part::Call(ToolCall::new(
                text_at(&block, "id"),
                text_at(&block, "name"),
                arguments,
            )));
        }
        "thinking" => {
            reply.thought("");
            reply.opaque(json!({"signature": whole(text_at(&block, "signature").into())}));
        }
        "redacted_thinking" => {
            reply.thought("");
            reply.opaque(block);
        }
        _ => {}
    }
}
