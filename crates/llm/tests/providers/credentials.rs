//! Headers, extra body fields and token commands.

use consort_llm::ErrorKind;
use consort_llm::providers::{Anthropic, Gemini, OpenAi, TokenCommand};

use crate::*;

#[tokio::test]
async fn headers_and_body_fields_are_sent_and_their_secrets_redacted() {
    let server = Server::new([create_rejection(403, "bad gate-secret-77 and body-secret-88")]).await;
    let settings =
        (server.settings().header("X-Gate", "Token gate-secret-77").header("X-Crate", "${CARGO_PKG_NAME}"))
            .extra_body("search", json!([{"api_key": "body-secret-88"}]))
            .extra_body("stream_options", Value::Null);
    let error = hello(&OpenAi::with("m", settings)).await.unwrap_err();
    assert!(error.message.contains("bad [redacted] and [redacted]"), "{error}");

    let (request, body) = (server.requests().await.remove(0), server.body().await);
    assert_eq!(
        [&request.headers["x-gate"], &request.headers["x-crate"]],
        ["Token gate-secret-77", "consort-llm"]
    );
    assert_eq!((body["search"].is_array(), body.get("stream_options")), (true, None));

    let error =
        hello(&OpenAi::with("m", server.settings().header("X-Gate", "${CONSORT_UNSET}"))).await.unwrap_err();
    assert!(
        error.message.contains("in the header `X-Gate`, the environment variable CONSORT_UNSET is not set"),
        "{error}"
    );
}

#[tokio::test]
async fn a_token_is_reused_until_the_server_rejects_it() {
    let directory = tempfile::tempdir().unwrap();
    let command = TokenCommand::new("sh", ["-c", "echo >> runs; echo token-$(wc -l < runs)"])
        .working_directory(directory.path());
    let expired = || create_rejection(401, "token-2 and token-3 have expired");
    let server = Server::new([create_answer("1"), expired(), create_answer("2"), expired(), expired()]).await;
    let model = OpenAi::with("m", server.settings().token_command(command));
    hello(&model).await.unwrap();
    hello(&model).await.unwrap();
    let error = hello(&model).await.unwrap_err();
    assert!(
        error.message.contains("[redacted] and [redacted] have expired; check the model's `token_command`"),
        "{error}"
    );

    let tokens: Vec<_> =
        server.requests().await.iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(tokens, [1, 1, 2, 2, 3].map(|number| format!("Bearer token-{number}")));

    let failing = TokenCommand::new("sh", ["-c", "echo run gcloud auth login >&2; exit 1"]);
    let error = hello(&OpenAi::with("m", server.settings().token_command(failing))).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Auth);
    assert!(error.message.ends_with("run gcloud auth login"), "{error}");
}

#[tokio::test]
async fn vertex_gets_its_own_paths_and_a_bearer_token() {
    let server = Server::new([ResponseTemplate::new(200), ResponseTemplate::new(200)]).await;
    let create_settings = |publisher: &str| {
        let url = format!("{}/v1/projects/p/locations/global/publishers/{publisher}", server.0.uri());
        Settings::default().base_url(url).token_command(TokenCommand::new("echo", ["vertex-token"]))
    };
    hello(&Gemini::with("g", create_settings("google"))).await.unwrap_err();
    hello(&Anthropic::with("c", create_settings("anthropic"))).await.unwrap_err();
    let suffixes = ["/google/models/g:streamGenerateContent", "/anthropic/models/c:streamRawPredict"];
    for (request, suffix) in server.requests().await.iter().zip(suffixes) {
        assert!(request.url.path().ends_with(suffix), "{}", request.url);
        assert_eq!(request.headers["authorization"], "Bearer vertex-token");
    }
    let body = &server.get_bodies().await[1];
    assert_eq!(json!([body["anthropic_version"], body["model"]]), json!(["vertex-2023-10-16", null]));
}
