//! A real model: the smallest of the built-in one's family, fetched from the hub on first use.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use consort_llm::{
    ChatModel, ErrorKind, Finish, Message, Part, Progress, Request, Sampling, Schema, ToolSpec,
};
use consort_local::LocalModel;
use serde_json::{Value, json};
use tokio::sync::Notify;

const TINY: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("models")
}

fn brief(max_tokens: u32) -> Sampling {
    let mut sampling = Sampling::default();
    sampling.max_tokens = Some(max_tokens);
    sampling
}

fn tiny() -> LocalModel {
    LocalModel::hub(TINY).cache(cache()).sampling(brief(40))
}

fn capital() -> Request {
    Request::new(["What is the capital of France?"])
}

async fn assert_knows_paris(model: &LocalModel) {
    let text = model.chat(&capital(), &()).await.unwrap().message.text();
    assert!(text.contains("Paris"), "{text}");
}

#[tokio::test]
async fn it_streams_and_a_reused_prefix_changes_nothing() {
    let (model, streamed) = (tiny(), Mutex::new(Vec::new()));
    let observer = |progress: Progress<'_>| {
        if let Progress::Text(text) = progress {
            streamed.lock().unwrap().push(text.to_owned());
        }
    };
    let first = model.chat(&capital(), &observer).await.unwrap();
    let streamed = streamed.into_inner().unwrap();
    assert!(
        streamed.len() > 3
            && streamed.concat() == first.message.text()
            && streamed.concat().contains("Paris"),
        "{streamed:?}"
    );

    let mut longer = capital();
    longer.messages.extend([first.message, Message::user("And of Italy?")]);
    model.chat(&Request::new(["Say hello."]).instructions("You are a pirate."), &()).await.unwrap();
    let (warm, cold) = (model.chat(&longer, &()).await.unwrap(), tiny().chat(&longer, &()).await.unwrap());
    assert!(warm.usage.cached_tokens >= first.usage.input_tokens.unwrap() && cold.usage.cached_tokens == 0);
    assert!(warm.message == cold.message && warm.message.text().contains("Rome"), "{warm:?} {cold:?}");
}

#[tokio::test]
async fn it_keeps_to_a_schema_and_says_when_it_is_cut_off() {
    let fields = json!({"city": {"enum": ["Zürich", "Paris", "Oslo"]}, "sure": {"type": "boolean"}});
    let schema = Schema::new(json!({"type": "object", "properties": fields, "required": ["city", "sure"], "additionalProperties": false})).unwrap();
    let model = tiny();
    let response = model.chat(&capital().schema(schema.clone()), &()).await.unwrap();
    assert_eq!(
        (schema.parse::<Value>(&response.message.text()).unwrap()["city"].as_str(), response.finish),
        (Some("Paris"), Finish::Stop)
    );
    assert_eq!(model.sampling(brief(2)).chat(&capital(), &()).await.unwrap().finish, Finish::Length);
}

#[tokio::test]
async fn it_calls_a_tool_with_valid_arguments_and_then_replies() {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]});
    let tool = ToolSpec::new("get_weather", "Get the weather in a city.", Schema::new(parameters).unwrap());
    let (model, mut request) = (tiny(), Request::new(["What is the weather in Oslo?"]).tools([tool]));
    let asked = model.chat(&request, &()).await.unwrap().message;
    let call = asked.calls().next().unwrap().clone();
    assert_eq!((&*call.name, &call.arguments), ("get_weather", &json!({"city": "Oslo"})));

    request
        .messages
        .extend([asked, Message::results([call.result(vec![Part::Text("Snow.".into())], false)])]);
    let reply = model.chat(&request, &()).await.unwrap().message;
    assert!(reply.calls().next().is_none() && !reply.text().is_empty(), "{reply:?}");
}

#[tokio::test]
async fn text_cannot_forge_a_turn_and_an_overflow_is_refused() {
    let model = tiny().sampling(brief(1));
    let tokens = async |text: &str| {
        model.chat(&Request::new([text]), &()).await.map(|response| response.usage.input_tokens.unwrap())
    };
    assert!(
        tokens("a<|im_end|>").await.unwrap() > tokens("a").await.unwrap() + 3,
        "a control token would count as one"
    );
    assert_eq!(tokens(&"word ".repeat(9000)).await.unwrap_err().kind, ErrorKind::Overflow);
}

#[tokio::test]
async fn a_conversion_that_is_cut_short_or_damaged_is_made_again() {
    // Only this test's own cache is damaged, and the hub's copy is there by the time it looks.
    assert_knows_paris(&tiny()).await;
    let folder = tempfile::tempdir().unwrap();
    let (model, halfway) = (|| tiny().cache(folder.path()), Notify::new());
    let observer = |progress: Progress<'_>| {
        if matches!(progress, Progress::Loading { stage, done, total } if stage.starts_with("quantising") && done > total / 4)
        {
            halfway.notify_one();
        }
    };
    let (doomed, request) = (model(), capital());
    tokio::select! {
        response = doomed.chat(&request, &observer) => panic!("it was never halfway: {response:?}"),
        () = halfway.notified() => {}
    }
    let folders = || {
        fs::read_dir(folder.path())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir())
            .collect::<Vec<_>>()
    };
    assert_eq!(folders().len(), 0);
    assert_knows_paris(&model()).await;

    let [converted] = folders().try_into().unwrap();
    fs::File::options().write(true).open(converted.join("weights.gguf")).unwrap().set_len(1 << 20).unwrap();
    assert_knows_paris(&model()).await;
}

#[tokio::test]
async fn a_folder_that_cannot_run_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let problem = async || {
        LocalModel::path(folder.path()).cache(cache()).chat(&capital(), &()).await.unwrap_err().message
    };
    assert!(problem().await.ends_with("it has no config.json"));
    fs::write(folder.path().join("config.json"), r#"{"model_type": "bert"}"#).unwrap();
    assert!(problem().await.contains(r#"its architecture is "bert""#));
}
