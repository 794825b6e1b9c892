//! The profile table. A hosted server's address is only looked up: every request goes to loopback.

use consort_llm::providers::{Anthropic, Gemini, OpenAi, OpenAiApi, Reasoning, ServerModel};
use consort_llm::{Price, Sampling};

use crate::*;

fn create_client(id: &str, settings: Settings) -> Box<dyn ServerModel> {
    match id.split_once('/').unwrap() {
        ("openai", name) => Box::new(OpenAi::with(name, settings)),
        ("anthropic", name) => Box::new(Anthropic::with(name, settings)),
        ("google", name) => Box::new(Gemini::with(name, settings)),
        (service, name) => Box::new(OpenAi::for_service(service, name, settings).unwrap()),
    }
}

async fn capture_body(id: &str, configure: impl FnOnce(Settings) -> Settings, request: &Request) -> Value {
    let server = Server::saying("").await;
    chat(&*create_client(id, configure(server.settings())), request).await.unwrap_err();
    server.body().await
}

fn create_sampling(temperature: Option<f64>, max_tokens: Option<u32>) -> Sampling {
    let mut sampling = Sampling::default();
    (sampling.temperature, sampling.max_tokens, sampling.seed) = (temperature, max_tokens, Some(7));
    sampling
}

#[test]
fn a_server_is_recognised_by_its_address() {
    for (url, expected_api, expected_field, has_price) in [
        ("https://api.openai.com/v1", OpenAiApi::Responses, "max_completion_tokens", true),
        ("https://eu.api.openai.com/v1", OpenAiApi::Responses, "max_completion_tokens", false),
        ("https://shop.openai.azure.com/openai/v1", OpenAiApi::Responses, "max_completion_tokens", false),
        (
            "https://shop.openai.azure.com/openai/deployments/d",
            OpenAiApi::Chat,
            "max_completion_tokens",
            false,
        ),
        ("https://api.groq.com/openai/v1", OpenAiApi::Chat, "max_completion_tokens", false),
        ("https://api.openai.com.example/v1", OpenAiApi::Chat, "max_tokens", true),
    ] {
        let client = OpenAi::with("gpt-6.2-sol", Settings::default().base_url(url));
        let profile = client.get_profile();
        assert_eq!(
            (profile.api, &*profile.max_tokens_field, profile.price.is_some()),
            (expected_api, expected_field, has_price),
            "{url}"
        );
    }
}

#[tokio::test]
async fn openai_gets_responses_with_a_leading_developer_message() {
    let request = tool_loop("openai/gpt-6.2-sol").schema(create_object_schema());
    let body = capture_body("openai/gpt-6.2-sol", |settings| settings.server("openai"), &request).await;
    assert_eq!(body["input"][0], json!({"type": "message", "role": "developer", "content": "Be brief."}));
    assert_eq!(body.get("instructions"), None);
    assert_eq!(json!([body["tools"][0]["name"], body["text"]["format"]["strict"]]), json!(["weather", true]));
}

#[tokio::test]
async fn reasoning_is_mapped_to_what_the_model_accepts() {
    let effort = |level: &str| Reasoning::Effort(level.into());
    for (id, reasoning, pointer, expected) in [
        ("openai/gpt-6.2-sol", Reasoning::Off, "/reasoning_effort", json!("low")),
        ("openai/gpt-6-luna", Reasoning::Off, "/reasoning_effort", json!("none")),
        ("openai/gpt-6-luna", effort("minimal"), "/reasoning_effort", json!("low")),
        ("openai/gpt-5.1", effort("max"), "/reasoning_effort", json!("high")),
        ("openai/gpt-4.1", Reasoning::Off, "/reasoning_effort", Value::Null),
        ("openai/unlisted", Reasoning::Tokens(9000), "/reasoning_effort", json!("medium")),
        ("anthropic/claude-sonnet-5-6", Reasoning::Off, "/output_config/effort", json!("low")),
        ("anthropic/claude-sonnet-5-6", Reasoning::Tokens(16_000), "/output_config/effort", json!("high")),
        ("anthropic/claude-haiku-4-5", effort("low"), "/thinking/budget_tokens", json!(2048)),
        (
            "google/gemini-3.8-flash",
            Reasoning::Off,
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("LOW"),
        ),
        (
            "google/gemini-2.5-flash-lite",
            effort("max"),
            "/generationConfig/thinkingConfig/thinkingBudget",
            json!(24_576),
        ),
        ("deepseek/deepseek-flash", Reasoning::Off, "/thinking/type", json!("disabled")),
        ("openrouter/a/b", Reasoning::Tokens(3000), "/reasoning/max_tokens", json!(3000)),
    ] {
        let body = capture_body(id, |settings| settings.reasoning(reasoning), &Request::new(["Hi"])).await;
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), &expected, "{id}");
    }
}

#[test]
fn a_setting_that_the_model_rejects_is_reported_by_name() {
    let warm = || Settings::default().sampling(create_sampling(Some(0.5), None));
    let thinking = || Settings::default().reasoning(Reasoning::Tokens(2000));
    for (id, settings, expected_setting) in [
        ("openai/gpt-6.2-sol", warm(), Some("temperature")),
        ("openai/gpt-6-luna", warm(), Some("temperature")),
        ("openai/gpt-6-luna", warm().reasoning(Reasoning::Off), None),
        ("anthropic/claude-opus-5-6", warm(), Some("temperature")),
        (
            "anthropic/claude-haiku-4-5",
            thinking().sampling(create_sampling(None, Some(1000))),
            Some("max_tokens"),
        ),
        ("openai/gpt-4.1", thinking(), Some("reasoning")),
        ("openai/m", Settings::default().server("google"), Some("profile")),
        ("openai/m", Settings::default().base_url("localhost:8080"), Some("base_url")),
        ("openai/m", Settings::default().extra_body("messages", json!([])), Some("extra_body")),
    ] {
        assert_eq!(
            create_client(id, settings).check_settings().err().map(|error| error.setting),
            expected_setting,
            "{id}"
        );
    }
}

#[tokio::test]
async fn each_server_gets_its_own_limits_and_field_names() {
    let request = tool_loop("other/m");
    assert_eq!(
        capture_body("anthropic/claude-sonnet-5-6", |settings| settings, &request).await["max_tokens"],
        128_000
    );

    let limited = |settings: Settings| settings.sampling(create_sampling(None, Some(50)));
    let mistral = capture_body("mistral/m", limited, &request).await;
    assert_eq!(
        json!([mistral["max_tokens"], mistral["random_seed"], mistral["stream_options"]]),
        json!([50, 7, null])
    );
    assert_eq!(mistral["messages"][3]["tool_call_id"].as_str().unwrap().len(), 9);
    assert_eq!(mistral["messages"][3]["tool_call_id"], mistral["messages"][2]["tool_calls"][0]["id"]);
    assert_eq!(capture_body("groq/m", limited, &request).await["max_completion_tokens"], 50);
    assert_eq!(capture_body("deepseek/m", limited, &request).await["messages"][2]["reasoning_content"], "");
    assert_eq!(
        capture_body("groq/m", limited, &tool_loop("groq/m")).await["messages"][2].get("reasoning_content"),
        None
    );
}

#[tokio::test]
async fn tools_and_a_schema_are_combined_only_where_that_works() {
    let mut request = tool_loop("other/m").schema(create_object_schema());
    let gemini = capture_body("google/gemini-3.8-flash", |settings| settings, &request).await;
    assert!(gemini["generationConfig"]["responseJsonSchema"].is_object());
    assert!(gemini["tools"].is_array());
    for prefers_schema in [false, true] {
        request.prefers_schema = prefers_schema;
        for id in ["openai/on-vllm", "groq/m"] {
            let body = capture_body(id, |settings| settings, &request).await;
            assert_eq!(
                (body.get("response_format").is_some(), body.get("tools").is_none()),
                (prefers_schema, prefers_schema)
            );
            assert!(body["messages"][0]["content"].as_str().unwrap().contains(r#""required":["ok"]"#));
        }
    }
}

#[tokio::test]
async fn cost_is_right_or_unknown() {
    let create_usage = |input: u64, cached: u64, written: u64| {
        let details = json!({"cached_tokens": cached, "cache_write_tokens": written});
        json!({"prompt_tokens": input, "completion_tokens": 0, "prompt_tokens_details": details, "cost": 0.25})
    };
    let own_price = Some(Price::per_million(1.0, 1.0));
    for (id, price, usage, expected_usd) in [
        ("openai/gpt-6.2-sol", None, create_usage(100_000, 0, 0), Some(0.2)),
        ("openai/gpt-6.2-sol", None, create_usage(100_000, 100_000, 0), Some(0.01)),
        ("openai/gpt-6.2-sol", None, create_usage(100_000, 0, 100_000), Some(0.25)),
        ("openai/gpt-6.2-sol", None, create_usage(500_000, 0, 0), Some(2.0)),
        ("openai/gpt-6.2-sol", own_price, create_usage(1_000_000, 1_000_000, 0), Some(0.05)),
        ("openai/unlisted", None, create_usage(10, 0, 0), None),
        ("openai/unlisted", own_price, create_usage(1_000_000, 0, 0), Some(1.0)),
        ("openai/unlisted", own_price, create_usage(10, 5, 0), None),
        ("openai/unlisted", own_price, create_usage(10, 0, 5), None),
        ("openrouter/a/b", None, create_usage(10, 0, 0), Some(0.25)),
    ] {
        let server = Server::saying(&sse(&[finish("stop"), json!({"usage": usage})])).await;
        let settings = price.map_or(server.settings(), |price| server.settings().price(price));
        assert_eq!(
            hello(&*create_client(id, settings)).await.unwrap().usage.usd,
            expected_usd,
            "{id} {usage}"
        );
    }
}
