//! Decodes a Chat Completions stream, in all the variants that compatible servers send.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::REASONING_FIELD;
use crate::providers::format::Decoder;
use crate::providers::reply::{Reply, arguments_text, parse_chunk};
use crate::providers::{failure, text_at, without_unset};
use crate::{ErrorKind, Finish, ModelError, Part, ToolCall, Usage};

#[derive(Default)]
pub(super) struct ChatDecoder {
    calls: Vec<PartialCall>,
    /// The field that the reasoning arrived in, unless it is `reasoning_content`.
    reasoning_field: Option<&'static str>,
    /// Of Mistral's thinking part.
    signature: Option<String>,
    /// OpenRouter's signed reasoning, with its fragments merged.
    reasoning_details: Vec<Value>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Holds the thought signature on Gemini's compatible endpoint.
    extra_content: Option<Value>,
}

impl Decoder for ChatDecoder {
    fn add_chunk(&mut self, chunk: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError> {
        if chunk.trim() == "[DONE]" {
            return Ok(false);
        }
        let Chunk { choices, usage, error, x_groq } = parse_chunk(chunk)?;
        let groq = x_groq.unwrap_or_default();
        if let Some(usage) =
            usage.or(groq.usage).and_then(|usage| parse_usage(&usage, reply.profile.reports_cost))
        {
            reply.usage = usage;
        }
        let choice = choices.into_iter().flatten().next().unwrap_or_default();
        if let Some(error) = error.or(groq.error).or(choice.error) {
            return Err(failure::classify_stream_error(&error));
        }
        if let Some(delta) = choice.delta.or(choice.message) {
            self.add_delta(delta, reply);
        }
        set_finish_reason(&choice.finish_reason.unwrap_or_default(), reply).map(|()| true)
    }

    fn finish_reply(&mut self, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        if !self.reasoning_details.is_empty() {
            reply.add(Some(String::new()), None);
            self.reasoning_field = Some("reasoning_details");
        }
        // Reasoning is sent back only with tool calls.
        if self.reasoning_field.is_some() && !self.calls.is_empty() {
            let data = json!({
                REASONING_FIELD: self.reasoning_field, "signature": self.signature, "reasoning_details": self.reasoning_details,
            });
            reply.parts.insert(1, Part::Opaque(without_unset(data)));
        }
        for PartialCall { id, name, arguments, extra_content, .. } in self.calls.drain(..) {
            reply.parts.push(Part::Call(ToolCall::new(id, name, arguments.into())));
            if let Some(extra_content) = extra_content {
                reply.opaque(json!({"extra_content": extra_content}));
            }
        }
        Ok(())
    }
}

impl ChatDecoder {
    fn add_delta(&mut self, delta: Delta, reply: &mut Reply<'_>) {
        match (delta.reasoning_content, delta.reasoning) {
            (None, Some(Value::String(reasoning))) => {
                self.reasoning_field = Some("reasoning");
                reply.add(Some(reasoning), None);
            }
            (reasoning, _) => reply.add(reasoning, None),
        }
        match delta.content {
            Some(Value::String(text)) => reply.text(&text),
            Some(Value::Array(parts)) => parts.iter().for_each(|part| self.add_content_part(part, reply)),
            Some(part) => self.add_content_part(&part, reply),
            None => {}
        }
        reply.refusal.extend(delta.refusal);
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.add_reasoning_detail(detail);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.add_call_delta(call);
        }
    }

    fn add_content_part(&mut self, part: &Value, reply: &mut Reply<'_>) {
        match text_at(part, "type") {
            "thinking" | "reasoning" => {
                let content = ["thinking", "summary", "text"].iter().find_map(|key| part.get(key));
                self.reasoning_field = Some("content");
                self.signature = part["signature"].as_str().map(String::from).or(self.signature.take());
                reply.add(Some(content.map(join_text_parts).unwrap_or_default()), None);
            }
            "refusal" => reply.refusal += text_at(part, "refusal"),
            _ => reply.text(&join_text_parts(part)),
        }
    }

    /// Text arrives in fragments under one type and index, and its signature in the last.
    fn add_reasoning_detail(&mut self, detail: Value) {
        let continues_last = detail["type"] != "reasoning.encrypted" && !detail["index"].is_null();
        let earlier = (self.reasoning_details.iter_mut()).rfind(|earlier| {
            continues_last && earlier["type"] == detail["type"] && earlier["index"] == detail["index"]
        });
        match (earlier, detail) {
            (Some(Value::Object(earlier)), Value::Object(fields)) => {
                for (key, value) in fields {
                    match (&*key, earlier.get_mut(&key), value) {
                        ("text" | "summary", Some(Value::String(text)), Value::String(fragment)) => {
                            *text += &fragment
                        }
                        (_, _, value) if value.is_null() || value == "" => {}
                        (_, _, value) => _ = earlier.insert(key, value),
                    }
                }
            }
            (_, detail) => self.reasoning_details.push(detail),
        }
    }

    /// Some servers leave out the index, and some give every call index 0. Then a new id marks a new
    /// call, and so does a name that follows complete arguments.
    fn add_call_delta(&mut self, CallDelta { index, id, function, extra_content }: CallDelta) {
        let (id, Function { name, arguments }) = (id.unwrap_or_default(), function.unwrap_or_default());
        let (name, arguments) = (name.unwrap_or_default(), arguments_text(arguments));
        let known_position = self.calls.iter().rposition(|call| {
            (index.is_none() || call.index == index) && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        let starts_new_call = |call: &PartialCall| {
            !name.is_empty()
                && !call.name.is_empty()
                && (call.name != name || !arguments.is_empty())
                && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
        };
        let position =
            known_position.filter(|position| !starts_new_call(&self.calls[*position])).unwrap_or_else(|| {
                self.calls.push(PartialCall { index, ..PartialCall::default() });
                self.calls.len() - 1
            });
        let call = &mut self.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                *field = value;
            }
        }
        call.arguments += &arguments;
        call.extra_content = extra_content.or(call.extra_content.take());
    }
}

fn join_text_parts(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(join_text_parts).collect(),
        part => text_at(part, "text").to_owned(),
    }
}

fn set_finish_reason(reason: &str, reply: &mut Reply<'_>) -> Result<(), ModelError> {
    match &*reason.to_lowercase() {
        "" => {}
        "length" | "max_tokens" => reply.finish = Some(Finish::Length),
        "model_length" | "model_context_window_exceeded" => {
            return Err(ModelError::new(ErrorKind::Overflow, "the reply ran past the context window"));
        }
        "content_filter" | "safety" | "recitation" | "refusal" | "sensitive" | "guardrail_intervened" => {
            reply.refusal += &format!("a content filter stopped the reply ({reason})");
        }
        "malformed_function_call" => {
            return Err(ModelError::new(ErrorKind::BadOutput, format_args!("the reply ended as {reason}")));
        }
        "error" | "abort" | "aborted" | "network_error" | "insufficient_system_resource" => {
            return Err(failure::create_interruption_error(reason));
        }
        _ => reply.finish = Some(Finish::Stop),
    }
    Ok(())
}

fn parse_usage(usage: &Value, reports_cost: bool) -> Option<Usage> {
    let (input_tokens, completion_tokens) =
        (usage["prompt_tokens"].as_u64()?, usage["completion_tokens"].as_u64()?);
    // xAI and Gemini leave reasoning out of `completion_tokens`, but bill it as output.
    let reasoning_tokens = usage["completion_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0);
    let output_tokens = match usage["total_tokens"].as_u64() {
        Some(total) => completion_tokens.max(total.saturating_sub(input_tokens)),
        None if reasoning_tokens > completion_tokens => completion_tokens.saturating_add(reasoning_tokens),
        None => completion_tokens,
    };
    let details = &usage["prompt_tokens_details"];
    let cached_tokens = details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
    // With the customer's own provider key, `cost` is only OpenRouter's fee.
    let upstream_cost = if usage["is_byok"] == true {
        usage["cost_details"]["upstream_inference_cost"].as_f64()
    } else {
        Some(0.0)
    };
    Some(Usage {
        cache_write_tokens: details["cache_write_tokens"].as_u64().unwrap_or(0),
        usd: usage["cost"]
            .as_f64()
            .filter(|_| reports_cost)
            .zip(upstream_cost)
            .map(|(cost, upstream)| cost + upstream),
        ..Usage::call(input_tokens, cached_tokens.unwrap_or(0), output_tokens)
    })
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
    x_groq: Option<GroqFields>,
}

#[derive(Default, Deserialize)]
struct GroqFields {
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Choice {
    delta: Option<Delta>,
    /// In a reply that is not streamed.
    message: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    reasoning_content: Option<String>,
    reasoning: Option<Value>,
    reasoning_details: Option<Vec<Value>>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Box<RawValue>>,
}
