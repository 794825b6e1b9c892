use consort_llm::providers::OpenAi;
use consort_llm::{Finish, Media, Price, Priced, Usage};

use crate::*;

async fn reply_to(body: &str) -> Response {
    hello(&OpenAi::with("m", Server::saying(body).await.settings())).await.unwrap()
}

#[tokio::test]
async fn real_streams_are_read() {
    for text in
        [include_str!("../wire/llama-chat-stream.txt"), include_str!("../wire/ollama-chat-stream.txt")]
    {
        for text in [
            text.to_owned(),
            text.replace('\n', "\r\n"),
            format!(": ping\n\n{}", text.replace("data: ", "data:")),
        ] {
            let response = reply_to(&text).await;
            assert!(response.message.text().starts_with("The capital of France is Paris."), "{response:?}");
            assert!(response.usage.tokens().unwrap() >= 24);
        }
    }
    for text in [
        include_str!("../wire/llama-tool-parallel-stream.txt"),
        include_str!("../wire/ollama-tool-parallel-stream.txt"),
    ] {
        assert_eq!(
            calls(&reply_to(text).await),
            [r#"get_weather {"city":"Paris"}"#, r#"get_weather {"city":"Rome"}"#]
        );
    }
}

#[tokio::test]
async fn calls_are_told_apart_however_a_server_marks_them() {
    let piece = |index: Value, id: Value, name: Value, arguments: Value| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let streams = json!([
        [[0, "x", "f", "{\"a\""], [1, "y", "f", "{\"a\""], [0, null, null, ":1}"], [1, null, null, ":2}"]],
        [[0, "x", "f", "{\"a\""], [0, null, null, ":1}"], [0, "y", "f", "{\"a\":2}"]],
        [[null, "x", "f", "{\"a\":1}"], [null, "y", "f", ""], [null, null, null, "{\"a\":2}"]],
        [[0, "x", "f", "{\"a\""], [0, "x", "f", ":1}"], [0, "x", "f", ""], [1, "x", "f", {"a": 2}]],
        [[0, null, "f", {"a": 1}], [0, null, "f", {"a": 2}]],
    ]);
    for stream in serde_json::from_value::<Vec<Vec<(Value, Value, Value, Value)>>>(streams).unwrap() {
        let chunks: Vec<_> = stream
            .into_iter()
            .map(|(index, id, name, more)| piece(index, id, name, more))
            .chain([finish("stop")])
            .collect();
        let response = reply_to(&sse(&chunks)).await;
        assert_eq!(calls(&response), [r#"f {"a":1}"#, r#"f {"a":2}"#], "{chunks:?}");
        let ids: Vec<_> = response.message.calls().map(|call| &call.id).collect();
        assert!(!ids[0].is_empty() && ids[0] != ids[1]);
    }
}

#[tokio::test]
async fn missing_usage_is_unknown_and_a_cut_reply_says_so() {
    let response =
        reply_to(&sse(&[delta(json!({"reasoning": "hm", "content": "Par"})), finish("length")])).await;
    assert_eq!((response.finish, response.usage), (Finish::Length, Usage::UNCOUNTED));
    assert_eq!(response.message.parts, [Part::Reasoning("hm".into()), Part::Text("Par".into())]);
    assert_eq!([response.usage, Usage::call(1, 0, 1)].into_iter().sum::<Usage>().tokens(), None);
}

#[tokio::test]
async fn cached_tokens_have_their_own_price() {
    let usage = json!({"prompt_tokens": 3_000_000, "completion_tokens": 500_000, "prompt_tokens_details": {"cached_tokens": 2_000_000}});
    let server = Server::saying(&sse(&[finish("stop"), json!({"choices": [], "usage": usage})])).await;
    let model = Priced::new(OpenAi::with("m", server.settings()), Price::per_million(2.0, 10.0).cached(0.5));
    assert_eq!(hello(&model).await.unwrap().usage.usd, Some(8.0));
}

#[tokio::test]
async fn a_tool_loop_is_sent_as_the_api_demands() {
    let server = Server::saying(&sse(&[finish("stop")])).await;
    chat(&OpenAi::with("m", server.settings()), &tool_loop("openai/m")).await.unwrap();
    let call = json!({"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}});
    let function = json!({"name": "weather", "description": "Gets it.", "parameters": {"type": "object", "properties": {}}});
    let expected = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Oslo?"},
            {"role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": "hm"},
            {"role": "tool", "tool_call_id": "c1", "content": "Error: bad arguments"},
        ],
    });
    assert_eq!(server.body().await, expected);
    let request = &server.requests().await[0];
    assert_eq!(
        (request.url.path(), request.headers["authorization"].to_str().unwrap()),
        ("/chat/completions", &*format!("Bearer {KEY}"))
    );
}

#[tokio::test]
async fn reasoning_goes_only_to_its_own_model_and_pictures_go_as_parts() {
    let server = Server::saying(&sse(&[finish("stop")])).await;
    let mut request = tool_loop("openai/other");
    request.messages[0].parts.push(Part::Image(Media::new("image/png", "AAAA")));
    chat(&OpenAi::with("m", server.settings()), &request).await.unwrap();
    let messages = &server.body().await["messages"];
    assert_eq!(messages[2].get("reasoning_content"), None);
    assert_eq!(
        messages[1]["content"][1],
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}})
    );
}

#[tokio::test]
async fn a_schema_is_strict_only_where_that_allows_the_same_answers() {
    for (required, strict) in [(json!(["a"]), true), (json!([]), false)] {
        let server = Server::saying(&sse(&[finish("stop")])).await;
        let schema = Schema::new(
            json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": required}),
        )
        .unwrap();
        chat(&OpenAi::with("m", server.settings()), &Request::new(["Hi"]).schema(schema)).await.unwrap();
        let sent = &server.body().await["response_format"]["json_schema"];
        assert_eq!(
            (&sent["strict"], sent["schema"].get("additionalProperties").is_some()),
            (&json!(strict), strict)
        );
    }
}
