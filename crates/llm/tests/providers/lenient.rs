//! Replies and errors in the forms that compatible servers send.

use std::time::Duration;

use consort_llm::providers::{Anthropic, OpenAi};
use consort_llm::{ErrorKind, ThinkTags};

use crate::*;

#[tokio::test]
async fn reasoning_and_signatures_go_back_as_they_arrived() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let call = json!({"tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}, "extra_content": signature}]});
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let detail = |fields: Value| json!({"reasoning_details": [fields]});
    for (deltas, field, expected) in [
        (vec![json!({"reasoning": "Hm."})], "reasoning", json!("Hm.")),
        (vec![json!({"reasoning_content": "Hm."})], "reasoning_content", json!("Hm.")),
        (vec![json!({"content": [thinking]})], "content", json!([thinking])),
        (
            vec![
                detail(json!({"type": "reasoning.text", "index": 0, "text": "H"})),
                detail(json!({"type": "reasoning.text", "index": 0, "text": "m.", "signature": null})),
                detail(json!({"type": "reasoning.text", "index": 0, "signature": "c2ln"})),
            ],
            "reasoning_details",
            json!([{"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "c2ln"}]),
        ),
    ] {
        let chunks: Vec<_> =
            deltas.into_iter().chain([call.clone()]).map(delta).chain([finish("tool_calls")]).collect();
        let server =
            Server::new([ResponseTemplate::new(200).set_body_string(sse(&chunks)), create_answer("Done.")])
                .await;
        let model = OpenAi::with("m", server.settings());
        let reply = hello(&model).await.unwrap().message;
        let results = Message::results(reply.calls().map(|call| call.result(Vec::new(), false)));
        chat(&model, &Request::new([Message::user("Hi"), reply, results])).await.unwrap();

        let mut expected_message =
            json!({"role": "assistant", "content": "", "tool_calls": call["tool_calls"]});
        (expected_message[field], expected_message["tool_calls"][0]["type"]) = (expected, "function".into());
        assert_eq!(server.get_bodies().await[1]["messages"][1], expected_message);
    }
}

#[tokio::test]
async fn a_reply_that_is_not_streamed_is_read_and_its_reasoning_counted() {
    let message = json!({"content": [{"type": "text", "text": "Hi"}]});
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1015});
    let body = json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage});
    let response =
        hello(&OpenAi::with("m", Server::saying(&format!("{body:#}")).await.settings())).await.unwrap();
    assert_eq!((&*response.message.text(), response.usage.output_tokens), ("Hi", Some(1005)));
}

#[tokio::test]
async fn after_one_lone_think_tag_reasoning_is_no_longer_streamed_as_text() {
    let chunks =
        ["Owed ", "more.\n</thi", "nk>\n\nYou get", " $5."].map(|text| delta(json!({"content": text})));
    let reply = ResponseTemplate::new(200).set_body_string(sse(&chunks) + &sse(&[finish("stop")]));
    let server = Server::new([reply.clone(), reply]).await;
    let model = ThinkTags(OpenAi::with("m", server.settings()));
    assert_eq!(hello(&model).await.unwrap().message.text(), "You get $5.");

    let streamed = Mutex::new(String::new());
    let observer = |progress: Progress<'_>| {
        if let Progress::Text(text) = progress {
            streamed.lock().unwrap().push_str(text);
        }
    };
    model.chat(&Request::new(["Hi"]), &observer).await.unwrap();
    assert_eq!(streamed.into_inner().unwrap(), "You get $5.");
}

#[tokio::test]
async fn errors_get_their_kind_and_cause() {
    let error = |fields: Value| json!({"error": fields}).to_string();
    let worded = |message: &str| error(json!({"message": message}));
    let filter_results = json!({"hate": {"filtered": false}, "jailbreak": {"filtered": true}});
    for (status, body, expected_kind, expected_text) in [
        (
            400,
            worded("Please reduce the length of the messages or completion."),
            ErrorKind::Overflow,
            "reduce",
        ),
        (400, error(json!("This model's maximum prompt length is 131072")), ErrorKind::Overflow, "131072"),
        (
            400,
            json!({"message": "Input is too long for requested model."}).to_string(),
            ErrorKind::Overflow,
            "too long",
        ),
        (
            400,
            error(json!("prompt too long; exceeded max context length by 9 tokens")),
            ErrorKind::Overflow,
            "9 tokens",
        ),
        (429, worded("Too many tokens, please wait before trying again."), ErrorKind::RateLimit, "wait"),
        (
            400,
            error(json!({"code": "content_filter", "innererror": {"content_filter_result": filter_results}})),
            ErrorKind::Refusal,
            "filtered as jailbreak",
        ),
        (
            400,
            error(json!({"code": "model_decommissioned", "message": "gone"})),
            ErrorKind::NotFound,
            "check the model's name",
        ),
        (404, worded("no such model"), ErrorKind::NotFound, "no such model"),
        (
            400,
            error(
                json!({"message": "Provider returned error", "metadata": {"provider_name": "A", "raw": worded("prompt is too long")}}),
            ),
            ErrorKind::Overflow,
            "(A: prompt is too long)",
        ),
        (
            200,
            sse(&[delta(json!({"content": "Par"})), finish("model_length")]),
            ErrorKind::Overflow,
            "context window",
        ),
        (200, error(json!({"code": "insufficient_quota"})), ErrorKind::Quota, "insufficient_quota"),
    ] {
        let server = Server::new([ResponseTemplate::new(status).set_body_string(body)]).await;
        let error = hello(&OpenAi::with("m", server.settings())).await.unwrap_err();
        assert_eq!(error.kind, expected_kind, "{error}");
        assert!(error.message.contains(expected_text), "{error}");
    }
}

#[tokio::test]
async fn a_wait_that_is_stated_inside_a_stream_is_kept() {
    for (hint, expected_milliseconds) in [
        ("try again in 20s.", 20_000),
        ("try again in 1m6.24s. Visit", 66_240),
        ("try again in 820ms", 820),
        ("retry after 7 seconds.", 7000),
    ] {
        let stream = sse(&[json!({"error": {"message": format!("Rate limit reached. Please {hint}")}})]);
        let error = hello(&OpenAi::with("m", Server::saying(&stream).await.settings())).await.unwrap_err();
        assert_eq!(
            (error.kind, error.retry_after),
            (ErrorKind::RateLimit, Some(Duration::from_millis(expected_milliseconds)))
        );
    }
}

#[tokio::test]
async fn an_anthropic_refusal_names_its_category() {
    let details = json!({"category": "reasoning_extraction", "explanation": null});
    let stream = sse(&[
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}),
        json!({"type": "message_stop"}),
    ]);
    let error = hello(&Anthropic::with("m", Server::saying(&stream).await.settings())).await.unwrap_err();
    assert!(error.message.ends_with("(category: reasoning_extraction)"), "{error}");
}
