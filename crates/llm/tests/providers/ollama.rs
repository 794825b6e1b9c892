use consort_llm::providers::Ollama;
use consort_llm::{ErrorKind, Usage};

use crate::*;

const CALLS: &str = include_str!("../wire/ollama-native-tool-stream.txt");

#[tokio::test]
async fn a_real_stream_is_read_and_the_request_forbids_truncation() {
    let server = Server::saying(CALLS).await;
    let response = chat(&Ollama::with("m", server.settings().context_window(8192)), &tool_loop("ollama/m"))
        .await
        .unwrap();
    assert_eq!(calls(&response), [r#"get_weather {"city":"Paris"}"#, r#"get_weather {"city":"Rome"}"#]);
    assert_eq!(response.usage, Usage::call(328, 0, 58));

    let body = server.body().await;
    assert_eq!(
        json!([body["truncate"], body["shift"], body["options"]]),
        json!([false, false, {"num_ctx": 8192}])
    );
    let call = json!({"id": "c1", "function": {"name": "weather", "arguments": {}}});
    assert_eq!(
        body["messages"][2],
        json!({"role": "assistant", "content": "", "tool_calls": [call], "thinking": "hm"})
    );
    assert_eq!(
        body["messages"][3],
        json!({"role": "tool", "tool_name": "weather", "tool_call_id": "c1", "content": "Error: bad arguments"})
    );
    assert_eq!(server.requests().await[0].url.path(), "/api/chat");
}

#[tokio::test]
async fn a_schema_is_both_enforced_and_shown() {
    let server = Server::saying(r#"{"message":{"content":"\"a\""},"done":true}"#).await;
    let request = Request::new(["Pick"]).schema(Schema::new(json!({"const": "a"})).unwrap());
    chat(&Ollama::with("m", server.settings()), &request).await.unwrap();
    let body = server.body().await;
    assert_eq!(body["format"], json!({"enum": ["a"]}));
    assert_eq!(body["messages"][0]["content"], r#"Answer with JSON that meets this schema: {"enum":["a"]}"#);
}

#[tokio::test]
async fn failures_are_sorted_and_explained() {
    let first_line = CALLS.lines().next().unwrap();
    for (status, body, kind, message) in [
        (200, first_line.to_owned(), ErrorKind::Transient, "the stream ended before"),
        (
            200,
            format!("{first_line}\n{{\"error\":\"error parsing tool call\"}}"),
            ErrorKind::BadOutput,
            "parsing",
        ),
        (
            400,
            include_str!("../wire/ollama-overflow-single-both-false.txt").to_owned(),
            ErrorKind::Overflow,
            "context_window",
        ),
        (404, r#"{"error":"model 'm' not found"}"#.to_owned(), ErrorKind::NotFound, "run `ollama pull m`"),
    ] {
        let server = Server::new([ResponseTemplate::new(status).set_body_string(body)]).await;
        let error = hello(&Ollama::with("m", server.settings())).await.unwrap_err();
        assert!(error.kind == kind && error.message.contains(message), "{error:?}");
    }
}
