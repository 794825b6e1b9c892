//! The server over real connections on loopback, with scripted models.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod agent_protocols;
mod chat;
mod durable;
mod http;
mod operator;
mod streaming;
mod user_questions;

use std::sync::Arc;
use std::time::Duration;

use consort_agent::{AgentHandle, Error, FnTool, LlmAgent, Runner};
use consort_core::store::MemoryStore;
use consort_handoff::Handoff;
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_server::{Server, Service};
use reqwest::{Client, RequestBuilder};
use serde_json::{Map, Value, json};

const OPERATOR: &str = "operator-token";
const FOREVER: Duration = Duration::from_secs(600);

/// Mounted under a prefix, as in an application of the user's own.
struct Served {
    service: Service,
    url: String,
    client: Client,
}

fn server(store: &Arc<MemoryStore>, team: AgentHandle) -> Server {
    Server::new(store.clone()).operator_token(OPERATOR).team("team", Runner::new(team))
}

fn solo(model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new("solo", model.clone()).build().unwrap()
}

/// Repeats the last message, and never ends its reply to `slow`.
fn parrot() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let text = request.messages.last().unwrap().text();
        Scripted::text(format!("You said {text}")).after(if text == "slow" {
            FOREVER
        } else {
            Duration::ZERO
        })
    })
}

/// Triage talks and hands off. Billing asks to refund, and says the result.
fn support() -> AgentHandle {
    let triage = ScriptedModel::from_fn(|_| {
        Scripted::text("One moment.").and_call("transfer_to_billing", json!({"reason": "money"}))
    });
    let billing =
        ScriptedModel::from_fn(|request| match request.messages.last().unwrap().tool_results().next() {
            Some(result) => result.text().into(),
            None => Scripted::call("refund", json!({})),
        });
    let refund = FnTool::new("refund", "", async |_: Map<String, Value>, cx| {
        Ok::<_, Error>(format!("Refunded {}", cx.thread_context()))
    });
    let members =
        [LlmAgent::new("triage", triage), LlmAgent::new("billing", billing).tool(refund.approval())];
    Handoff::new("desk", members.map(|member| member.build().unwrap())).build().unwrap()
}

impl Served {
    async fn new(server: Server) -> Self {
        let (service, listener) =
            (server.start().await.unwrap(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("http://{}/agents", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, axum::Router::new().nest_service("/agents", service.router()))
                .into_future(),
        );
        Self { service, url, client: Client::new() }
    }

    async fn of(team: AgentHandle) -> Self {
        Self::new(server(&Arc::default(), team)).await
    }

    fn chat_with(&self, text: &str, options: Value) -> RequestBuilder {
        let mut body = json!({"model": "team", "messages": [{"role": "user", "content": text}]});
        body.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        self.client.post(format!("{}/v1/chat/completions", self.url)).json(&body)
    }

    fn chat(&self, text: &str) -> RequestBuilder {
        self.chat_with(text, json!({}))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}/api/{path}", self.url)).bearer_auth(OPERATOR)
    }

    fn post(&self, path: &str, body: Value) -> RequestBuilder {
        self.client.post(format!("{}/api/{path}", self.url)).bearer_auth(OPERATOR).json(&body)
    }

    fn start(&self, thread: &str, message: &str) -> RequestBuilder {
        self.post("runs", json!({"team": "team", "thread": thread, "message": message}))
    }

    /// The thread, once its runs have these statuses.
    async fn until(&self, thread: &str, statuses: &[&str]) -> Value {
        let mut read = Value::Null;
        for _ in 0..1000 {
            read = expect(self.get(&format!("threads/{thread}")), 200).await;
            if read["runs"].as_array().unwrap().iter().map(|run| &run["result"]["status"]).eq(statuses) {
                return read;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        unreachable!("never {statuses:?}: {read}")
    }
}

async fn expect(request: RequestBuilder, status: u16) -> Value {
    let response = request.send().await.unwrap();
    let (found, body) = (response.status(), response.json::<Value>().await.unwrap());
    assert_eq!((found.as_u16(), body["error"]["message"].is_string()), (status, status >= 400), "{body}");
    body
}

async fn answer(request: RequestBuilder) -> String {
    expect(request, 200).await["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
}

/// Reads a stream up to the event that has `text` in it.
async fn read_until(response: &mut reqwest::Response, text: &str) -> String {
    let mut seen = String::new();
    while !(seen.contains(text) && seen.ends_with("\n\n")) {
        let chunk = tokio::time::timeout(Duration::from_secs(10), response.chunk()).await.unwrap().unwrap();
        assert!(chunk.is_some(), "no {text} in {seen}");
        seen += str::from_utf8(&chunk.unwrap()).unwrap();
    }
    seen
}
