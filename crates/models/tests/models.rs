//! Models as `build_model` and `ModelBuilder` make them, against a server on loopback.

use consort_llm::{ChatModel, Request};
use consort_models::{InvalidModel, ModelBuilder, Settings, build_model};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

#[tokio::test]
async fn a_model_retries_separates_reasoning_and_caches() {
    let server = MockServer::start().await;
    let failure = ResponseTemplate::new(503).insert_header("retry-after-ms", "1");
    Mock::given(matchers::any()).respond_with(failure).up_to_n_times(1).mount(&server).await;
    let reply =
        r#"data: {"choices": [{"delta": {"content": "<think>Hm.</think>Hello."}, "finish_reason": "stop"}]}"#;
    Mock::given(matchers::any())
        .respond_with(ResponseTemplate::new(200).set_body_string(format!("{reply}\n\n")))
        .mount(&server)
        .await;
    let cache_directory = tempfile::tempdir().unwrap();
    let builder = ModelBuilder::new("openai/m").settings(Settings::default().base_url(server.uri()));
    let model = builder.cache(cache_directory.path(), "v1").build().unwrap();

    for _ in 0..2 {
        assert_eq!(model.chat(&Request::new(["Hi"]), &()).await.unwrap().message.text(), "Hello.");
    }
    assert_eq!(server.received_requests().await.unwrap().len(), 2);
}

#[test]
fn an_invalid_model_is_a_typed_error() {
    assert_eq!(build_model("qwen3").err(), Some(InvalidModel::MalformedId("qwen3".into())));
    assert_eq!(build_model("olama/qwen3").err(), Some(InvalidModel::UnknownProvider("olama".into())));
    let error =
        ModelBuilder::new("openai/m").settings(Settings::default().base_url("localhost")).build().err();
    assert!(matches!(error, Some(InvalidModel::Setting { cause, .. }) if cause.setting == "base_url"));
}
