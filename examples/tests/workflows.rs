//! The result of each workflow example.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::collections::BTreeSet;
use std::sync::Arc;

use consort_core::EventData;
use consort_core::store::MemoryStore;
use consort_core::{Program, Status};
use consort_examples::workflows::{flow, memory, models};
use consort_llm::testing::ScriptedModel;
use consort_workflow::{Runner, Start};

/// The report, the thoughts and the chunks.
async fn watch<P: Program>(program: P, input: impl Into<P::Input>) -> (P::Report, String, String) {
    let mut runner = Runner::new(program);
    let (mut events, mut thoughts, mut chunks) = (runner.subscribe(), String::new(), String::new());
    let report = runner.run(input).await.unwrap();
    drop(runner);
    while let Some(event) = events.next().await {
        match &event.data {
            EventData::Thought { text } => thoughts += text,
            EventData::Text { text, .. } => chunks += text,
            _ => {}
        }
    }
    (report, thoughts, chunks)
}

#[tokio::test]
async fn the_flows_give_their_results() -> anyhow::Result<()> {
    assert_eq!(Runner::new(flow::linear()?).run(" hi ").await?.done()?, "HI");
    assert_eq!(Runner::new(flow::looping(3)?).run(Start).await?.done()?, 3);
    assert_eq!(Runner::new(flow::looping(11)?).run(Start).await?.status(), Status::Limit);
    assert_eq!(Runner::new(flow::fixed_join()?).run(Start).await?.done()?, [1, 4, 9, 16, 25]);
    assert_eq!(Runner::new(flow::precondition(3)?).run(Start).await?.done()?, 14);
    assert_eq!(Runner::new(flow::precondition(0)?).run(Start).await?.done()?, 0);
    fastrand::seed(1);
    let mut sides = BTreeSet::new();
    for _ in 0..20 {
        sides.insert(Runner::new(flow::branching()?).run(Start).await?.done()?);
    }
    assert_eq!(sides.len(), 2);
    Ok(())
}

#[tokio::test]
async fn values_configuration_and_the_displayer_are_injected() -> anyhow::Result<()> {
    let runner = Runner::new(memory::remembering()?).store(MemoryStore::default());
    assert_eq!(runner.run(memory::Visits(2)).await?.done()?, (2, 2));
    assert_eq!(runner.run(memory::Visits(1)).await?.done()?, (3, 1));
    assert_eq!(Runner::new(memory::configured()?).run(Start).await?.done()?, "Hello from Acme");
    let (_, thoughts, chunks) = watch(memory::displaying()?, Start).await;
    assert_eq!((&*thoughts, &*chunks), ("Looking it up.", "Here is the first part."));
    Ok(())
}

#[tokio::test]
async fn a_streamed_reply_keeps_its_reasoning_apart() -> anyhow::Result<()> {
    let model = || Arc::new(ScriptedModel::new(["<think>Let me see.</think>Flour and fat."]));
    let (outcome, thoughts, chunks) = watch(models::wrapping(model())?, "Roux?").await;
    assert_eq!([outcome.done()?, thoughts, chunks], ["Flour and fat.", "Let me see.", "Flour and fat."]);
    assert_eq!(Runner::new(models::streaming(model())?).run("Roux?").await?.done()?, "Flour and fat. (Acme)");
    Ok(())
}
