//! Every model request can be read back from the store.

use consort::agent::inspect::{ModelCall, list_model_calls};
use consort::core::store::{ALL, Checkpointer, MemoryStore};
use consort::llm::ErrorKind;

use crate::support::*;

const SECRET: &str = "added-by-a-hook";

struct AddSecret;

#[async_trait]
impl Hook for AddSecret {
    async fn before_model(&self, request: &mut Request, _: &Caller) -> Result<()> {
        request.messages[0].parts.push(consort::llm::Part::Text(SECRET.into()));
        Ok(())
    }
}

async fn list_calls(runner: &Runner<AgentHandle>) -> Vec<ModelCall> {
    list_model_calls(&runner.history().await.unwrap()).unwrap().map(Result::unwrap).collect()
}

async fn read_stored_bytes(store: &MemoryStore) -> Vec<u8> {
    store.read("t", ALL).await.unwrap().concat()
}

#[tokio::test]
async fn each_request_is_read_back_as_the_model_got_it() {
    /// Look up an order.
    #[tool]
    async fn look_up() -> Result<&'static str> {
        Ok("shipped")
    }
    let model = ScriptedModel::new([
        Scripted::call("look_up", json!({})),
        Scripted::error(ErrorKind::BadRequest),
        Scripted::text(""),
        "Shipped.".into(),
        "Goodbye.".into(),
    ]);
    let agent =
        LlmAgent::new("clerk", model.clone()).instructions("Be brief.").tool(look_up()).build().unwrap();
    let runner = Runner::new(agent).thread("t").hook(AddSecret);
    assert_eq!(runner.run("Where is it?").await.unwrap().status, Status::Failed);
    runner.resume().await.unwrap().into_result().unwrap();
    runner.run("Thanks").await.unwrap().into_result().unwrap();

    let calls = list_calls(&runner).await;
    let requests: Vec<_> = calls.iter().map(|call| &call.request).collect();
    assert_eq!(json!(requests), json!(model.requests()));
    let errors: Vec<_> = calls.iter().map(|call| call.error.is_some()).collect();
    assert_eq!(
        (&errors[..2], calls[4].reply.as_ref().unwrap().text()),
        (&[false, true][..], "Goodbye.".into())
    );
}

#[tokio::test]
async fn what_a_hook_adds_is_not_stored_if_recording_is_off() {
    for is_enabled in [true, false] {
        let (store, agent) = (MemoryStore::default(), build_agent("clerk", &ScriptedModel::new(["Hello."])));
        let runner =
            Runner::new(agent).store(store.clone()).thread("t").hook(AddSecret).record_requests(is_enabled);
        runner.run("Hi").await.unwrap().into_result().unwrap();
        let has_secret = String::from_utf8_lossy(&read_stored_bytes(&store).await).contains(SECRET);
        assert_eq!((has_secret, list_calls(&runner).await[0].request.is_some()), (is_enabled, is_enabled));
    }
}

#[tokio::test]
async fn the_stored_size_is_linear_in_the_length_of_a_conversation() {
    let (store, mut sizes) = (MemoryStore::default(), Vec::new());
    let runner = Runner::new(build_agent("clerk", &ScriptedModel::from_fn(|_| "Noted.")))
        .store(store.clone())
        .thread("t");
    for index in 1..=60 {
        runner.run(format!("Message {index:03}")).await.unwrap().into_result().unwrap();
        if index % 20 == 0 {
            sizes.push(read_stored_bytes(&store).await.len());
        }
    }
    assert!(sizes[2] - sizes[1] < (sizes[1] - sizes[0]) * 102 / 100, "{sizes:?}");
}
