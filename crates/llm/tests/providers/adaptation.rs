//! A server that rejects a feature gets the request again without it.

use consort_llm::providers::{Anthropic, OpenAi, OpenAiResponses, Reasoning};
use consort_llm::{ErrorKind, Media, Sampling};

use crate::*;

#[tokio::test]
async fn a_rejected_feature_is_replaced_for_this_call_and_later_ones() {
    let mut sampling = Sampling::default();
    sampling.max_tokens = Some(50);
    let with_schema = Request::new(["Hi"]).schema(create_object_schema());
    for (message, request, pointer, expected) in [
        (
            "This response_format type is unavailable now",
            &with_schema,
            "/response_format/type",
            json!("json_object"),
        ),
        ("Extra inputs are not permitted: stream_options", &with_schema, "/stream_options", Value::Null),
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            &with_schema,
            "/max_completion_tokens",
            json!(50),
        ),
        ("'reasoning_effort' does not support 'max'", &with_schema, "/reasoning_effort", json!("high")),
        (
            "property 'reasoning_content' is unsupported",
            &tool_loop("openai/m"),
            "/messages/2/reasoning_content",
            Value::Null,
        ),
        (
            "Missing `reasoning_content` field",
            &tool_loop("other/m"),
            "/messages/2/reasoning_content",
            json!(""),
        ),
    ] {
        let server =
            Server::new([create_rejection(400, message), create_answer("{}"), create_answer("{}")]).await;
        let model = OpenAi::with(
            "m",
            server.settings().sampling(sampling.clone()).reasoning(Reasoning::Effort("max".into())),
        );
        for _ in 0..2 {
            chat(&model, request).await.unwrap();
        }
        let values: Vec<_> = server
            .get_bodies()
            .await
            .iter()
            .map(|body| body.pointer(pointer).cloned().unwrap_or_default())
            .collect();
        assert_ne!(values[0], expected, "{message}");
        assert_eq!(values[1..], [expected.clone(), expected], "{message}");
    }
}

#[tokio::test]
async fn other_apis_adapt_too() {
    let responses_stream =
        || ResponseTemplate::new(200).set_body_string(include_str!("../typed/openai-responses.txt"));
    let server = Server::new([
        create_rejection(400, "Function tools are not supported here. Use /v1/responses."),
        responses_stream(),
    ])
    .await;
    hello(&OpenAi::with("m", server.settings())).await.unwrap();
    assert_eq!(server.requests().await[1].url.path(), "/responses");

    let refusal =
        create_rejection(400, "Your organization must be verified to generate reasoning summaries.");
    let server = Server::new([refusal, responses_stream()]).await;
    hello(&OpenAiResponses::with("m", server.settings().reasoning(Reasoning::Effort("low".into()))))
        .await
        .unwrap();
    assert_eq!(server.get_bodies().await[1]["reasoning"], json!({"effort": "low"}));

    let stream = ResponseTemplate::new(200).set_body_string(include_str!("../typed/anthropic.txt"));
    let server = Server::new([create_rejection(400, "max_tokens: 64000 > 8192"), stream]).await;
    hello(&Anthropic::with("m", server.settings())).await.unwrap();
    assert_eq!(server.get_bodies().await[1]["max_tokens"], 8192);
}

#[tokio::test]
async fn a_correction_that_does_not_help_is_not_kept() {
    let replies = (0..4).map(|_| create_rejection(400, "bad json")).chain([create_answer("{}")]);
    let server = Server::new(replies).await;
    let (model, request) =
        (OpenAi::with("m", server.settings()), Request::new(["Hi"]).schema(create_object_schema()));
    assert_eq!(chat(&model, &request).await.unwrap_err().kind, ErrorKind::BadRequest);
    chat(&model, &request).await.unwrap();
    let formats: Value =
        server.get_bodies().await.iter().map(|body| body["response_format"]["type"].clone()).collect();
    assert_eq!(formats, json!(["json_schema", "json_object", null, "json_schema", "json_object"]));
}

#[tokio::test]
async fn only_an_optional_attachment_is_omitted_for_a_text_only_model() {
    for (status, message) in [
        (400, "m is not a multimodal model"),
        (500, "image input is not supported"),
        (404, "No endpoints found that support image input"),
    ] {
        let server = Server::new([
            create_rejection(status, message),
            create_rejection(status, message),
            create_answer("Hi"),
        ])
        .await;
        let model = OpenAi::with("m", server.settings());
        let mut image = Media::new("image/png", "AAAA").named("a.png");
        let create_request =
            |image: &Media| Request::new([Message::new(Role::User, vec![Part::Image(image.clone())])]);
        assert_eq!(
            chat(&model, &create_request(&image)).await.unwrap_err().kind,
            ErrorKind::UnsupportedAttachment
        );
        image.is_optional = true;
        chat(&model, &create_request(&image)).await.unwrap();
        assert_eq!(
            server.get_bodies().await[2]["messages"][0]["content"],
            r#"[The attachment "a.png" was omitted, because this model cannot read it.]"#
        );
    }
}

#[tokio::test]
async fn a_text_file_is_sent_as_text_and_a_pdf_with_its_name() {
    let utf_16: Vec<u8> = "\u{feff}a,é".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let parts = [
        Media::from_bytes("text/csv", &utf_16).named("a.csv"),
        Media::from_bytes("application/pdf", b"%PDF").named("b.pdf"),
    ];
    let server = Server::saying("").await;
    let request = Request::new([Message::new(Role::User, parts.map(Media::into_part).into())]);
    chat(&Anthropic::with("m", server.settings()), &request).await.unwrap_err();
    let content = &server.body().await["messages"][0]["content"];
    assert_eq!(
        json!([content[0]["text"], content[1]["title"]]),
        json!(["<file name=\"a.csv\">\na,é\n</file>", "b.pdf"])
    );
}

#[tokio::test]
async fn a_forced_tool_is_sent_in_each_apis_form_and_in_the_prompt_after_a_rejection() {
    use consort_llm::providers::{Gemini, Ollama};

    let mut request = tool_loop("other/m");
    request.tool_choice = consort_llm::ToolChoice::Tool("weather".into());
    type CreateModel = fn(Settings) -> Box<dyn ChatModel>;
    let cases: [(CreateModel, _, _); 5] = [
        (
            |settings| Box::new(OpenAi::with("m", settings)),
            "tool_choice",
            json!({"type": "function", "function": {"name": "weather"}}),
        ),
        (
            |settings| Box::new(OpenAiResponses::with("m", settings)),
            "tool_choice",
            json!({"type": "function", "name": "weather"}),
        ),
        (
            |settings| Box::new(Anthropic::with("m", settings)),
            "tool_choice",
            json!({"type": "tool", "name": "weather"}),
        ),
        (
            |settings| Box::new(Gemini::with("m", settings)),
            "toolConfig",
            json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["weather"]}}),
        ),
        (|settings| Box::new(Ollama::with("m", settings)), "tool_choice", Value::Null),
    ];
    for (create_model, field, expected) in cases {
        let server =
            Server::new([(); 2].map(|()| create_rejection(400, "tool_choice is not supported"))).await;
        chat(&*create_model(server.settings()), &request).await.unwrap_err();
        let bodies = server.get_bodies().await;
        let last_body = bodies.last().unwrap();
        assert_eq!((&bodies[0][field], &last_body[field]), (&expected, &Value::Null));
        assert!(last_body.to_string().contains("You must call the tool `weather` now."), "{last_body}");
    }
}
