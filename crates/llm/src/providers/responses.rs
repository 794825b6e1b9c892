//! OpenAI's Responses API. Nothing is stored at the server, so each request holds the whole conversation.

use serde_json::{Value, json};

use super::endpoint::Provider;
use super::format::{BodyContext, Decoder, Framing, WireFormat};
use super::history::{data_url, get_file_name, media, with_opaque};
use super::reply::{Reply, parse_chunk};
use super::{StructuredOutput, define_client, failure, schemas, text_at, with, without_unset};
use crate::{Finish, Message, ModelError, Part, Role, Sampling, ToolCall, ToolChoice, Usage};

pub(super) static FORMAT: WireFormat = WireFormat {
    build_path: |_, _| vec!["responses".into()],
    query: &[],
    build_headers: |_| Vec::new(),
    build_body,
    framing: Framing::ServerSentEvents,
    create_decoder: || Box::new(Events),
};

define_client!(
    /// A model behind the Responses API on any server. It reads `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
    OpenAiResponses, Provider::new("openai-responses", "compatible", |_| &FORMAT)
);

fn build_body(context: &BodyContext<'_>) -> Value {
    let (profile, schema) = (context.profile, context.get_enforced_schema());
    let format = match context.output_mode {
        StructuredOutput::JsonObject => Some(json!({"type": "json_object"})),
        _ => schema.map(|schema| with(schemas::build_openai_format(schema), "type", "json_schema")),
    };
    let (mut instructions, mut items) = (context.build_instructions(schema.is_some()), Vec::new());
    // JSON mode looks for the word "JSON" only in `input`.
    if let Some(text) = instructions
        .take_if(|_| profile.developer_message || context.output_mode == StructuredOutput::JsonObject)
    {
        items.push(with(json!({"type": "message", "role": "developer"}), "content", text));
    }
    for message in &context.messages {
        items.extend(if message.role == Role::Assistant {
            output_items(message)
        } else {
            input_items(message)
        });
    }
    // Left out, `strict` would have the server rewrite the schema.
    let tools = context.tools.iter().map(|tool| {
        let parameters = schemas::parameters(tool);
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": parameters, "strict": false})
    });
    let reasoning = context.get_effort().map(|effort| {
        let summary = (effort != "none" && profile.reasoning_summary).then_some("auto");
        without_unset(json!({"effort": effort, "summary": summary}))
    });
    let Sampling { temperature, top_p, max_tokens, .. } = *context.sampling;
    let tool_choice = match context.get_enforced_choice() {
        ToolChoice::Auto => Value::Null,
        ToolChoice::Required => json!("required"),
        ToolChoice::Tool(name) => json!({"type": "function", "name": name}),
    };
    let body = without_unset(json!({
        "model": context.model_name,
        "stream": true,
        "store": false,
        "instructions": instructions,
        "tools": tools.collect::<Value>(),
        "tool_choice": tool_choice,
        "include": (reasoning.is_some() || profile.reasons_by_default).then_some(["reasoning.encrypted_content"]),
        "reasoning": reasoning,
        "text": format.map(|format| json!({"format": format})),
        "temperature": temperature,
        "top_p": top_p,
        "max_output_tokens": max_tokens,
    }));
    with(body, "input", items)
}

fn input_items(message: &Message) -> Vec<Value> {
    let results = message
        .tool_results()
        .map(|result| json!({"type": "function_call_output", "call_id": result.id, "output": result.text()}));
    let text = Some(message.text())
        .filter(|text| !text.is_empty())
        .map(|text| json!({"type": "input_text", "text": text}));
    let media = media(message).map(|(part, media)| match part {
        Part::Image(_) => json!({"type": "input_image", "detail": "auto", "image_url": data_url(media)}),
        _ => json!({"type": "input_file", "filename": get_file_name(media), "file_data": data_url(media)}),
    });
    let content: Vec<_> = text.into_iter().chain(media).collect();
    results
        .chain(
            (!content.is_empty())
                .then(|| with(json!({"type": "message", "role": "user"}), "content", content)),
        )
        .collect()
}

/// An item's id is valid only beside the reasoning that led to it, and reasoning only with its
/// encrypted content and before another item.
fn output_items(message: &Message) -> Vec<Value> {
    let reasoning = || with_opaque(message).filter(|(part, _)| matches!(part, Part::Reasoning(_)));
    let is_whole =
        reasoning().next().is_some() && reasoning().all(|(_, item)| item["encrypted_content"].is_string());
    let item = |(part, opaque): (&Part, &Value)| {
        let id = opaque.get("id").filter(|_| is_whole);
        Some(without_unset(match part {
            Part::Reasoning(_) if is_whole => return Some(opaque.clone()),
            Part::Text(text) if id.is_some() => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                json!({"type": "message", "role": "assistant", "id": id, "status": "completed", "phase": opaque["phase"], "content": content})
            }
            Part::Text(text) => {
                json!({"type": "message", "role": "assistant", "phase": opaque["phase"], "content": text})
            }
            Part::Call(call) => {
                json!({"type": "function_call", "id": id, "call_id": call.id, "name": call.name, "arguments": call.arguments_object().to_string()})
            }
            _ => return None,
        }))
    };
    let mut items: Vec<_> = with_opaque(message).filter_map(item).collect();
    while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
    items
}

struct Events;

impl Decoder for Events {
    fn add_chunk(&mut self, chunk: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError> {
        let mut event: Value = parse_chunk(chunk)?;
        match text_at(&event, "type") {
            "response.output_text.delta" => reply.text(text_at(&event, "delta")),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                reply.thought(text_at(&event, "delta"))
            }
            "response.refusal.delta" => reply.refusal += text_at(&event, "delta"),
            "response.output_item.done" => add_item(event["item"].take(), reply),
            "response.completed" | "response.incomplete" | "response.failed" => {
                return end(&event, reply).map(|()| false);
            }
            "error" => return Err(failure::classify_stream_error(event.get("error").unwrap_or(&event))),
            _ if event["error"].is_object() => return Err(failure::classify_stream_error(&event["error"])),
            _ => {}
        }
        Ok(true)
    }
}

/// Some servers end no item until the reply is over, so its text need not be the last part.
fn add_item(mut item: Value, reply: &mut Reply<'_>) {
    let about = without_unset(json!({"id": item["id"], "phase": item["phase"]}));
    let unclosed = |reply: &Reply<'_>, is_kind: fn(&Part) -> bool| {
        reply
            .parts
            .iter()
            .rposition(is_kind)
            .filter(|index| !matches!(reply.parts.get(index + 1), Some(Part::Opaque(_))))
    };
    match text_at(&item, "type") {
        "function_call" => {
            let arguments = item["arguments"].take();
            reply.parts.extend([
                Part::Call(ToolCall::new(text_at(&item, "call_id"), text_at(&item, "name"), arguments)),
                Part::Opaque(about),
            ]);
        }
        "message" => {
            if let Some(index) = unclosed(reply, |part| matches!(part, Part::Text(_))) {
                reply.parts.insert(index + 1, Part::Opaque(about));
            }
        }
        "reasoning" => match unclosed(reply, |part| matches!(part, Part::Reasoning(_))) {
            Some(index) => reply.parts.insert(index + 1, Part::Opaque(item)),
            None => reply.parts.extend([Part::Reasoning(String::new()), Part::Opaque(item)]),
        },
        _ => {}
    }
}

fn end(event: &Value, reply: &mut Reply<'_>) -> Result<(), ModelError> {
    let (response, usage) = (&event["response"], &event["response"]["usage"]);
    if let (Some(input), Some(output)) = (usage["input_tokens"].as_u64(), usage["output_tokens"].as_u64()) {
        let [read, written] = ["cached_tokens", "cache_write_tokens"]
            .map(|key| usage["input_tokens_details"][key].as_u64().unwrap_or(0));
        reply.usage = Usage { cache_write_tokens: written, ..Usage::call(input, read, output) };
    }
    // Some servers say `completed` when they ran out of tokens.
    let is_capped = usage["output_tokens"]
        .as_u64()
        .zip(response["max_output_tokens"].as_u64())
        .is_some_and(|(used, cap)| used >= cap);
    match (text_at(event, "type"), text_at(&response["incomplete_details"], "reason")) {
        ("response.failed", _) => return Err(failure::classify_stream_error(&response["error"])),
        (_, "content_filter") => reply.refusal += "a content filter stopped the reply",
        ("response.completed", "") if !is_capped => reply.finish = Some(Finish::Stop),
        (_, "max_output_tokens" | "") => reply.finish = Some(Finish::Length),
        (_, reason) => return Err(failure::create_interruption_error(reason)),
    }
    Ok(())
}
