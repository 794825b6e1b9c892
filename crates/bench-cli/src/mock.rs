//! A Chat Completions server on loopback. The model's name says how it behaves.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

pub(crate) struct Mock {
    pub(crate) url: String,
    calls: Arc<AtomicU64>,
    /// Those to the model `desk`.
    requests: Arc<Mutex<Vec<Value>>>,
}

/// What the requests to the model `desk` amount to.
pub(crate) struct Prompts {
    pub(crate) calls: usize,
    /// Of the messages, tools and schema, as compact JSON. A schema that the prompt spells out counts
    /// once, because that is done only for servers that do not show their model the other copy.
    pub(crate) bytes: usize,
    /// Whether each request to an agent began with its previous one, given one conversation at a time.
    pub(crate) extend: bool,
}

impl Mock {
    /// Each reply takes `delay`.
    pub(crate) fn start(delay: Duration) -> anyhow::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let mock = Self {
            url: format!("http://{}/v1", socket.local_addr()?),
            calls: Arc::default(),
            requests: Arc::default(),
        };
        let (calls, requests) = (mock.calls.clone(), mock.requests.clone());
        let chat = async move |Json(body): Json<Value>| {
            let serial = calls.fetch_add(1, Ordering::Relaxed);
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let (kind, reply) = respond(&body, serial);
            if body["model"] == "desk" {
                requests.lock().push(body);
            }
            ([("content-type", kind)], reply)
        };
        let routes =
            Router::new().route("/v1/chat/completions", post(chat)).layer(DefaultBodyLimit::disable());
        tokio::spawn(
            axum::serve(socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true)), routes)
                .into_future(),
        );
        Ok(mock)
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub(crate) fn prompts(&self) -> Prompts {
        let (requests, mut latest) = (self.requests.lock(), HashMap::new());
        let mut prompts = Prompts { calls: requests.len(), bytes: 0, extend: true };
        for request in &*requests {
            let schema = request.pointer("/response_format/json_schema/schema").map(Value::to_string);
            let prompt = request["messages"][0]["content"].as_str().unwrap_or_default();
            let format = schema.filter(|schema| !prompt.contains(schema)).map(|_| "response_format");
            let parts = ["messages", "tools"].into_iter().chain(format).filter_map(|key| request.get(key));
            prompts.bytes += parts.map(|part| part.to_string().len()).sum::<usize>();
            let (messages, tools) = (items(&request["messages"]), &request["tools"]);
            if let Some((earlier, offered)) =
                latest.insert(request["messages"][0].to_string(), (messages, tools))
            {
                prompts.extend &= messages.starts_with(earlier) && tools == offered;
            }
        }
        prompts
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn respond(body: &Value, serial: u64) -> (&'static str, String) {
    let (model, mut message) = (body["model"].as_str().unwrap_or_default(), json!({"role": "assistant"}));
    match (model, desk_call(body), body.pointer("/response_format/json_schema/schema")) {
        ("desk", Some(function), _) => {
            message["tool_calls"] = json!([{"index": 0, "id": format!("call_{serial}"), "type": "function", "function": function}])
        }
        ("narrator", Some(function), _) => {
            message["content"] = "Order found. One moment.".into();
            message["tool_calls"] = json!([{"index": 0, "id": format!("call_{serial}"), "type": "function", "function": function}])
        }
        ("desk", _, Some(schema)) => message["content"] = fill("", schema).to_string().into(),
        _ => message["content"] = text(model, serial).into(),
    }
    let finish = if message["tool_calls"].is_array() { "tool_calls" } else { "stop" };
    let (object, key) = if body["stream"] == true {
        ("chat.completion.chunk", "delta")
    } else {
        ("chat.completion", "message")
    };
    let reply = json!({
        "id": format!("reply-{serial}"), "object": object, "created": 0, "model": model,
        "choices": [{"index": 0, key: message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    });
    if key == "message" {
        return ("application/json", reply.to_string());
    }
    let count = model.strip_prefix("chunks-").and_then(|count| count.parse().ok()).unwrap_or(0);
    let chunks = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"word \"}}]}\n\n".repeat(count);
    ("text/event-stream", format!("{chunks}data: {reply}\n\ndata: [DONE]\n\n"))
}

fn text(model: &str, serial: u64) -> String {
    match model {
        "user" => json!({"message": format!("And what about order {serial}?"), "done": false}).to_string(),
        "judge" => json!({"verdict_summary": "It helped.", "goal_completion": 1, "helpfulness": 4, "accuracy": 4, "empathy": 4, "efficiency": 4}).to_string(),
        _ => format!("Order {serial} has been refunded, and the money will reach your card within five days."),
    }
}

/// Whatever the framework, it takes the way to billing, calls `refund`, and then answers.
fn desk_call(body: &Value) -> Option<Value> {
    let last = items(&body["messages"]).last()?.to_string();
    if last.contains("Refunded.") || last.contains("five days") {
        return None;
    }
    let offered = |word| {
        let mut functions = items(&body["tools"]).iter().map(|tool| &tool["function"]);
        functions.find(|function| function["name"].as_str().is_some_and(|name| name.contains(word)))
    };
    let function = ["refund", "billing", "transfer_to_agent"].into_iter().find_map(offered)?;
    Some(json!({"name": function["name"], "arguments": fill("", &function["parameters"]).to_string()}))
}

fn fill(name: &str, schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("boolean") => items(&schema["enum"]).first().cloned().unwrap_or((name != "private").into()),
        Some("string") if name.contains("agent") || schema["enum"].is_array() => "billing".into(),
        Some("string") => "Refund order A1.".into(),
        _ => {
            let required = items(&schema["required"]).iter().filter_map(Value::as_str);
            Value::Object(required.map(|key| (key.into(), fill(key, &schema["properties"][key]))).collect())
        }
    }
}
