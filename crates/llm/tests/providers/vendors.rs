//! What is particular to Anthropic, Gemini and Responses.

use std::time::Duration;

use consort_llm::providers::{Anthropic, Gemini, OpenAiResponses};
use consort_llm::{ErrorKind, Finish};

use crate::conformance::PROVIDERS;
use crate::*;

#[tokio::test]
async fn each_vendor_s_errors_are_sorted_by_what_to_do() {
    let detail = |detail: Value| json!([{"error": {"code": 429, "message": "You exceeded your current quota", "details": [detail, {"retryDelay": "1.5s"}]}}]);
    let anthropic =
        |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    for (status, body, kind, window) in [
        (429, detail(json!({"violations": [{"quotaId": "RequestsPerMinute"}]})), ErrorKind::RateLimit, None),
        (
            429,
            detail(json!({"violations": [{"quotaId": "RequestsPerDayPerProject"}]})),
            ErrorKind::Quota,
            None,
        ),
        (
            400,
            json!({"error": {"message": "not valid", "details": [{"reason": "API_KEY_INVALID"}]}}),
            ErrorKind::Auth,
            None,
        ),
        (
            400,
            json!({"error": {"message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."}}),
            ErrorKind::Overflow,
            Some(8192),
        ),
        (
            400,
            anthropic("invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
            ErrorKind::Overflow,
            Some(200_000),
        ),
        (400, anthropic("invalid_request_error", "Your credit balance is too low"), ErrorKind::Quota, None),
        (
            429,
            json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}),
            ErrorKind::Quota,
            None,
        ),
        (529, anthropic("overloaded_error", "Overloaded"), ErrorKind::Transient, None),
        (
            400,
            serde_json::from_str(include_str!("../wire/llama-overflow.txt")).unwrap(),
            ErrorKind::Overflow,
            Some(2048),
        ),
    ] {
        let server = Server::new([ResponseTemplate::new(status).set_body_json(&body)]).await;
        let error = hello(&Gemini::with("m", server.settings())).await.unwrap_err();
        assert_eq!((error.kind, error.get_context_window()), (kind, window), "{body}");
        assert_eq!(error.retry_after, body.is_array().then_some(Duration::from_millis(1500)));
    }
}

#[tokio::test]
async fn endings_that_are_no_answer_are_told_apart() {
    let anthropic = |reason| {
        sse(&[
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ])
    };
    let gemini = |reason| sse(&[json!({"candidates": [{"finishReason": reason}]})]);
    let responses = |kind, response: Value| sse(&[json!({"type": kind, "response": response})]);
    for (provider, stream, ending) in [
        (
            1,
            responses("response.incomplete", json!({"incomplete_details": {"reason": "max_output_tokens"}})),
            Ok(Finish::Length),
        ),
        (1, include_str!("../wire/ollama-responses-stream.txt").to_owned(), Ok(Finish::Length)),
        (
            1,
            responses("response.failed", json!({"error": {"code": "rate_limit_exceeded"}})),
            Err(ErrorKind::RateLimit),
        ),
        (2, anthropic("max_tokens"), Ok(Finish::Length)),
        (2, anthropic("refusal"), Err(ErrorKind::Refusal)),
        (2, anthropic("schema_enforcement_failed"), Err(ErrorKind::BadOutput)),
        (3, gemini("MAX_TOKENS"), Ok(Finish::Length)),
        (3, gemini("SAFETY"), Err(ErrorKind::Refusal)),
        (3, gemini("MALFORMED_FUNCTION_CALL"), Err(ErrorKind::BadOutput)),
        (3, sse(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]), Err(ErrorKind::Refusal)),
        (3, gemini("STOP") + "{\n  \"error\": {\n    \"code\": 429\n  }\n}\n", Err(ErrorKind::RateLimit)),
    ] {
        let server = Server::saying(&stream).await;
        let result = hello(&*(PROVIDERS[provider].client)(server.settings())).await;
        assert_eq!(result.map(|response| response.finish).map_err(|error| error.kind), ending, "{stream}");
    }
}

#[tokio::test]
async fn anthropic_caches_the_prefix_and_gets_only_what_it_can_enforce() {
    let bounded = json!({"type": "object", "properties": {"age": {"type": "integer", "minimum": 1}}});
    let enforced = json!({"type": "object", "properties": {"age": {"type": "integer", "description": r#"{"minimum":1}"#}}, "additionalProperties": false});
    for (schema, format) in [(bounded, enforced), (json!({"type": "object"}), Value::Null)] {
        let server = Server::saying("").await;
        let request = tool_loop("other/m").schema(Schema::new(schema).unwrap());
        chat(&Anthropic::with("m", server.settings().base_url(server.0.uri() + "/v1/")), &request)
            .await
            .unwrap_err();
        let (body, sent) = (server.body().await, server.requests().await.remove(0));
        assert_eq!(body["output_config"]["format"]["schema"], format);
        assert_eq!(
            [&body["system"][0], &body["messages"][2]["content"][0]]
                .map(|block| &block["cache_control"]["type"]),
            ["ephemeral"; 2]
        );
        assert_eq!(
            (sent.url.path(), sent.headers["anthropic-version"].to_str().unwrap()),
            ("/v1/messages", "2023-06-01")
        );
    }
}

#[tokio::test]
async fn gemini_gets_a_placeholder_for_a_foreign_call_and_responses_stores_nothing() {
    let server = Server::saying("").await;
    chat(&Gemini::with("m", server.settings()), &tool_loop("other/m")).await.unwrap_err();
    let contents = server.body().await["contents"].take();
    assert_eq!(
        contents[1]["parts"],
        json!([{"functionCall": {"name": "weather", "args": {}}, "thoughtSignature": "skip_thought_signature_validator"}])
    );
    assert_eq!(
        contents[2]["parts"][0]["functionResponse"]["response"],
        json!({"error": "Error: bad arguments"})
    );
    assert!(
        server.requests().await[0].url.as_str().ends_with("/v1beta/models/m:streamGenerateContent?alt=sse")
    );

    let server = Server::saying("").await;
    chat(&OpenAiResponses::with("m", server.settings()), &tool_loop("openai-responses/m")).await.unwrap_err();
    let body = server.body().await;
    assert_eq!(
        json!([body["store"], body["input"][1]]),
        json!([false, {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"}])
    );
}
