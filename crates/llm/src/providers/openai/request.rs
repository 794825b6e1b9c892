//! The body of a Chat Completions request.

use serde_json::{Value, json};

use super::REASONING_FIELD;
use crate::providers::format::BodyContext;
use crate::providers::history::{data_url, get_file_name, media, with_opaque};
use crate::providers::{
    DocumentSupport, Profile, Reasoning, ReasoningEcho, ReasoningFormat, StructuredOutput, merge_json,
    schemas, with, without_unset,
};
use crate::{Media, Message, Part, Role, Sampling, ToolChoice};

pub(super) fn build_body(context: &BodyContext<'_>) -> Value {
    let (profile, schema) = (context.profile, context.get_enforced_schema());
    let response_format = match context.output_mode {
        StructuredOutput::JsonObject => Some(json!({"type": "json_object"})),
        _ => schema.map(
            |schema| json!({"type": "json_schema", "json_schema": schemas::build_openai_format(schema)}),
        ),
    };
    let mut messages = Vec::new();
    if let Some(instructions) = context.build_instructions(schema.is_some()) {
        messages.push(with(json!({"role": "system"}), "content", instructions));
    }
    for message in &context.messages {
        match message.role {
            Role::Assistant => messages.push(build_assistant_message(message, profile)),
            _ => push_input_messages(message, profile, &mut messages),
        }
    }
    let Sampling { temperature, top_p, seed, max_tokens } = *context.sampling;
    let tool_choice = match context.get_enforced_choice() {
        ToolChoice::Auto => Value::Null,
        ToolChoice::Required => json!("required"),
        ToolChoice::Tool(name) => json!({"type": "function", "function": {"name": name}}),
    };
    let mut body = without_unset(json!({
        "model": context.model_name,
        "stream": true,
        "stream_options": profile.stream_usage.then(|| json!({"include_usage": true})),
        "temperature": temperature,
        "top_p": top_p,
        &profile.seed_field: seed,
        &profile.max_tokens_field: max_tokens,
        "tools": context.tools.iter().map(schemas::function_tool).collect::<Value>(),
        "tool_choice": tool_choice,
        "response_format": response_format,
    }));
    merge_json(&mut body, &build_reasoning_fields(context));
    with(body, "messages", messages)
}

fn build_reasoning_fields(context: &BodyContext<'_>) -> Value {
    let effort = context.get_effort();
    match (context.profile.reasoning_format, &context.reasoning) {
        (_, None) => json!({}),
        (ReasoningFormat::Effort, _) => json!({"reasoning_effort": effort}),
        (ReasoningFormat::Thinking, Some(Reasoning::Off)) => json!({"thinking": {"type": "disabled"}}),
        (ReasoningFormat::Thinking, _) => {
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": effort})
        }
        (ReasoningFormat::Object, Some(Reasoning::Tokens(tokens))) => {
            json!({"reasoning": {"max_tokens": tokens}})
        }
        (ReasoningFormat::Object, _) => json!({"reasoning": {"effort": effort}}),
    }
}

fn build_assistant_message(message: &Message, profile: &Profile) -> Value {
    let (mut calls, mut reasoning_data) = (Vec::new(), &Value::Null);
    for (part, opaque) in with_opaque(message) {
        match part {
            Part::Call(call) => {
                let function = json!({"name": call.name, "arguments": call.arguments_object().to_string()});
                calls.push(without_unset(json!({
                    "id": call.id, "type": "function", "function": function, "extra_content": opaque["extra_content"],
                })));
            }
            Part::Reasoning(_) => reasoning_data = opaque,
            _ => {}
        }
    }
    let has_calls = !calls.is_empty();
    let mut wire = with(json!({"role": "assistant"}), "content", message.text());
    if has_calls {
        wire["tool_calls"] = calls.into();
    }
    match (profile.reasoning_echo, message.reasoning()) {
        (ReasoningEcho::Always, reasoning) => {
            wire["reasoning_content"] = reasoning.unwrap_or_default().into()
        }
        (ReasoningEcho::AsReceived, Some(reasoning)) if has_calls => {
            echo_reasoning(&mut wire, reasoning, reasoning_data)
        }
        _ => {}
    }
    wire
}

fn echo_reasoning(wire: &mut Value, reasoning: String, data: &Value) {
    match data[REASONING_FIELD].as_str().unwrap_or("reasoning_content") {
        "reasoning_details" => wire["reasoning_details"] = data["reasoning_details"].clone(),
        "content" => {
            let thinking = json!([{"type": "text", "text": reasoning}]);
            let mut parts = vec![without_unset(
                json!({"type": "thinking", "thinking": thinking, "signature": data["signature"]}),
            )];
            if wire["content"] != "" {
                parts.push(json!({"type": "text", "text": wire["content"]}));
            }
            wire["content"] = parts.into();
        }
        field => wire[field] = reasoning.into(),
    }
}

fn push_input_messages(message: &Message, profile: &Profile, wire: &mut Vec<Value>) {
    for result in message.tool_results() {
        wire.push(with(json!({"role": "tool", "tool_call_id": result.id}), "content", result.text()));
    }
    // A tool's message can hold only text, so its attachments follow as the user's.
    let mut parts: Vec<_> =
        media(message).map(|(part, media)| build_media_part(part, media, profile)).collect();
    let text = message.text();
    if !parts.is_empty() {
        if !text.is_empty() {
            parts.insert(0, json!({"type": "text", "text": text}));
        }
        wire.push(with(json!({"role": "user"}), "content", parts));
    } else if message.role == Role::User {
        wire.push(with(json!({"role": "user"}), "content", text));
    }
}

fn build_media_part(part: &Part, media: &Media, profile: &Profile) -> Value {
    let (url, name) = (data_url(media), get_file_name(media));
    match (part, profile.documents) {
        (Part::Image(_), _) => json!({"type": "image_url", "image_url": {"url": url}}),
        (_, DocumentSupport::DocumentUrl) => {
            json!({"type": "document_url", "document_url": url, "document_name": name})
        }
        _ => json!({"type": "file", "file": {"filename": name, "file_data": url}}),
    }
}
