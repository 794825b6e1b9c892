//! The clients, against servers on loopback. The files in `wire/` are real replies of llama.cpp and Ollama.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod adaptation;
mod conformance;
#[cfg(unix)]
mod credentials;
mod failures;
mod lenient;
mod ollama;
mod openai;
mod profiles;
mod schemas;
mod vendors;

use std::sync::Mutex;

use consort_llm::providers::Settings;
use consort_llm::{
    ChatModel, Message, ModelError, Part, Progress, Request, Response, Role, Schema, ToolCall, ToolSpec,
};
use serde_json::{Value, json};
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

const KEY: &str = "sk-test-0123456789";

struct Server(MockServer);

impl Server {
    /// Gives these replies in order.
    async fn new(replies: impl IntoIterator<Item = ResponseTemplate>) -> Self {
        let server = MockServer::start().await;
        for reply in replies {
            Mock::given(method("POST")).respond_with(reply).up_to_n_times(1).mount(&server).await;
        }
        Self(server)
    }

    async fn saying(body: &str) -> Self {
        Self::new([ResponseTemplate::new(200).set_body_string(body)]).await
    }

    fn settings(&self) -> Settings {
        Settings::default().base_url(self.0.uri()).key(KEY)
    }

    async fn requests(&self) -> Vec<wiremock::Request> {
        self.0.received_requests().await.unwrap()
    }

    async fn get_bodies(&self) -> Vec<Value> {
        self.requests().await.iter().map(|request| request.body_json().unwrap()).collect()
    }

    async fn body(&self) -> Value {
        self.requests().await[0].body_json().unwrap()
    }
}

fn create_answer(text: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_string(sse(&[delta(json!({"content": text})), finish("stop")]))
}

fn create_rejection(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({"error": {"message": message}}))
}

fn create_object_schema() -> Schema {
    Schema::new(json!({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}))
        .unwrap()
}

fn sse(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// Also checks that what was streamed is the reply's text.
async fn chat(model: &dyn ChatModel, request: &Request) -> Result<Response, ModelError> {
    let streamed = Mutex::new(String::new());
    let observer = |progress: Progress<'_>| match progress {
        Progress::Text(text) => streamed.lock().unwrap().push_str(text),
        Progress::Retry { .. } => streamed.lock().unwrap().clear(),
        _ => {}
    };
    let response = model.chat(request, &observer).await?;
    assert_eq!(*streamed.lock().unwrap(), response.message.text());
    Ok(response)
}

async fn hello(model: &dyn ChatModel) -> Result<Response, ModelError> {
    chat(model, &Request::new(["Hello"])).await
}

fn calls(response: &Response) -> Vec<String> {
    response.message.calls().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

/// A tool loop in which `model` thought, and then wrote arguments that are not JSON.
fn tool_loop(model: &str) -> Request {
    let call = ToolCall::new("c1", "weather", json!("{oops"));
    let mut asked =
        Message::new(Role::Assistant, vec![Part::Reasoning("hm".into()), Part::Call(call.clone())]);
    asked.model = Some(model.to_owned());
    let answered = Message::results([call.result(vec![Part::Text("bad arguments".into())], true)]);
    let tool = ToolSpec::new("weather", "Gets it.", Schema::new(json!({"type": "object"})).unwrap());
    Request::new([Message::user("Oslo?"), asked, answered]).instructions("Be brief.").tools([tool])
}
