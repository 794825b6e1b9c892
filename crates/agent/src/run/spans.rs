//! `tracing` spans, named and filled in by OpenTelemetry's conventions for generative AI.

use std::sync::LazyLock;

use consort_core::Context;
use consort_llm::{Finish, Message, ModelError, Part, Request, Response, ToolCall};
use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Instrument, Span, info_span};

/// Not a log level, because a subscriber with no filter would then get every prompt.
static RECORDS_CONTENT: LazyLock<bool> = LazyLock::new(|| {
    let choice = std::env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
    ["true", "span_only", "span_and_event"].contains(&&*choice.to_lowercase())
});

/// Executes `call` in `span`, whose trace the requests of `call` continue.
pub(crate) fn trace_call<F: Future>(span: &Span, call: F) -> impl Future<Output = F::Output> + use<F> {
    consort_llm::trace::with_traceparent(
        consort_core::trace::get_traceparent(span),
        call.instrument(span.clone()),
    )
}

pub(crate) fn create_agent_span(name: &str, cx: &Context) -> Span {
    info_span!(
        "invoke_agent",
        otel.name = format!("invoke_agent {name}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = name,
        server.address = Empty,
        server.port = Empty,
        gen_ai.conversation.id = cx.thread(),
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(crate) fn create_chat_span(model: &str, request: &Request, thread: &str) -> Span {
    let (provider, name) = model.split_once('/').unwrap_or(("", model));
    info_span!(
        "chat",
        otel.name = format!("chat {name}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = match provider {
            "openai-responses" => "openai",
            "google" => "gcp.gemini",
            other => other,
        },
        gen_ai.request.model = name,
        gen_ai.conversation.id = thread,
        gen_ai.response.finish_reasons = Empty,
        server.address = Empty,
        server.port = Empty,
        gen_ai.system_instructions =
            capture_content(|| json!([{"type": "text", "content": request.instructions}])),
        gen_ai.input.messages = capture_content(|| request.messages.iter().map(format_message).collect()),
        gen_ai.output.messages = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(crate) fn record_chat_result(span: &Span, result: &Result<Response, ModelError>) {
    match result {
        _ if span.is_disabled() => {}
        Ok(Response { message: reply, usage, finish, .. }) => {
            let finish_reason = match finish {
                Finish::Length => "length",
                _ if reply.calls().next().is_some() => "tool_call",
                _ => "stop",
            };
            // `tracing` has no list values.
            span.record("gen_ai.response.finish_reasons", json!([finish_reason]).to_string());
            let signed = |count: Option<u64>| count.map(u64::cast_signed);
            span.record("gen_ai.usage.input_tokens", signed(usage.input_tokens));
            span.record("gen_ai.usage.output_tokens", signed(usage.output_tokens));
            span.record("gen_ai.usage.cache_read.input_tokens", signed(Some(usage.cached_tokens)));
            span.record("gen_ai.output.messages", capture_content(|| json!([format_message(reply)])));
        }
        Err(error) => record_failure(span, error.kind.code()),
    }
}

pub(crate) fn create_tool_span(call: &ToolCall) -> Span {
    info_span!(
        "execute_tool",
        otel.name = format!("execute_tool {}", call.name),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name,
        gen_ai.tool.call.id = call.id,
        gen_ai.tool.call.arguments = capture_content(|| call.arguments.clone()),
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

/// Only the code, because an error's message can quote a prompt.
pub(crate) fn record_failure(span: &Span, code: &str) {
    span.record("error.type", code).record("otel.status_code", "error");
}

fn capture_content(make: impl FnOnce() -> Value) -> Option<String> {
    RECORDS_CONTENT.then(|| make().to_string())
}

fn format_message(message: &Message) -> Value {
    let parts = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"type": "text", "content": text})),
        Part::Call(call) => {
            Some(json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}))
        }
        Part::Result(result) => {
            Some(json!({"type": "tool_call_response", "id": result.id, "response": result.text()}))
        }
        _ => None,
    });

    json!({"role": message.role, "parts": parts.collect::<Value>()})
}
