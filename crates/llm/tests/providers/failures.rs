use std::time::Duration;

use consort_llm::providers::OpenAi;
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_llm::{ErrorKind, Retrying};

use crate::*;

async fn failure(reply: ResponseTemplate) -> ModelError {
    hello(&OpenAi::with("m", Server::new([reply]).await.settings())).await.unwrap_err()
}

#[tokio::test]
async fn errors_are_sorted_by_what_to_do() {
    let coded = |code: &str| json!({"error": {"message": "no", "code": code}}).to_string();
    let started = || delta(json!({"content": "Par"}));
    for (status, body, kind) in [
        (401, coded("invalid_api_key"), ErrorKind::Auth),
        (429, coded("rate_limit_exceeded"), ErrorKind::RateLimit),
        (429, coded("insufficient_quota"), ErrorKind::Quota),
        (429, coded("project_spend_limit_exceeded"), ErrorKind::Quota),
        (400, coded("context_length_exceeded"), ErrorKind::Overflow),
        (400, include_str!("../wire/llama-overflow.txt").to_owned(), ErrorKind::Overflow),
        (400, coded("tool_use_failed"), ErrorKind::BadOutput),
        (400, coded("anything"), ErrorKind::BadRequest),
        (502, "<html>Bad gateway</html>".to_owned(), ErrorKind::Transient),
        (200, sse(&[started()]) + "data: [DONE]\n\n", ErrorKind::Transient),
        (200, sse(&[started(), json!({"error": {"code": 402, "message": "no credit"}})]), ErrorKind::Quota),
        (200, sse(&[started(), finish("content_filter")]), ErrorKind::Refusal),
        (200, "data: {\"choices\": [\n\n".to_owned(), ErrorKind::Transient),
        (200, "x".repeat(65 << 20), ErrorKind::BadRequest),
    ] {
        let error = failure(ResponseTemplate::new(status).set_body_string(body)).await;
        assert_eq!(error.kind, kind, "{error}");
    }
}

#[tokio::test]
async fn wait_hints_are_read_and_absurd_ones_ignored() {
    for (name, value, wait) in [
        ("retry-after", "1.5", Some(Duration::from_millis(1500))),
        ("retry-after-ms", "250", Some(Duration::from_millis(250))),
        ("retry-after", "-1", None),
        ("retry-after", "NaN", None),
        ("retry-after", "1e300", None),
    ] {
        assert_eq!(failure(ResponseTemplate::new(429).insert_header(name, value)).await.retry_after, wait);
    }
    let far_off = ResponseTemplate::new(429).insert_header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT");
    let server = Server::new([far_off]).await;
    assert!(
        hello(&Retrying::new(OpenAi::with("m", server.settings())))
            .await
            .unwrap_err()
            .message
            .contains("asks for a wait")
    );
}

#[tokio::test]
async fn a_key_is_never_shown_and_follows_no_redirect() {
    let error = failure(ResponseTemplate::new(401).set_body_string(format!("bad key {KEY}"))).await;
    assert!(error.message.contains("bad key [redacted]"), "{error}");

    let elsewhere = Server::saying("").await;
    assert_eq!(
        failure(ResponseTemplate::new(307).insert_header("location", elsewhere.0.uri())).await.kind,
        ErrorKind::BadRequest
    );
    assert!(elsewhere.requests().await.is_empty());
    assert!(
        !format!("{:?} {:?}", elsewhere.settings(), OpenAi::with("m", elsewhere.settings())).contains(KEY)
    );
}

#[tokio::test(start_paused = true)]
async fn only_what_may_pass_is_retried_and_not_for_ever() {
    let failing = |kinds: &[ErrorKind]| kinds.iter().map(|kind| Scripted::error(*kind)).collect::<Vec<_>>();
    let passing =
        [failing(&[ErrorKind::Transient, ErrorKind::RateLimit, ErrorKind::BadOutput]), vec!["Hi".into()]]
            .concat();
    assert_eq!(hello(&Retrying::new(ScriptedModel::new(passing))).await.unwrap().message.text(), "Hi");
    let error =
        hello(&Retrying::new(ScriptedModel::new(failing(&[ErrorKind::Transient; 4])))).await.unwrap_err();
    assert_eq!(error.message, "a scripted failure (tried 4 times)");
    assert_eq!(
        hello(&Retrying::new(ScriptedModel::new(failing(&[ErrorKind::Quota])))).await.unwrap_err().kind,
        ErrorKind::Quota
    );
}

#[test]
#[should_panic = "never asked for"]
fn the_scripted_model_complains_of_an_unused_reply() {
    drop(ScriptedModel::new(["unused"]));
}

#[tokio::test]
#[should_panic = "a call too many"]
async fn the_scripted_model_complains_of_an_extra_call_even_if_its_error_is_dropped() {
    hello(&ScriptedModel::new([""; 0])).await.unwrap_err();
}
