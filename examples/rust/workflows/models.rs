//! Streaming a model's reply.

use std::sync::Arc;

use consort::agent::data;
use consort::llm::{ChatModel, Request};
use consort::workflow::{BuildError, Dep, Displayer, Event, Result, Stop, UserMessage, Workflow};

type Model = Arc<dyn ChatModel>;

#[data]
#[derive(Event)]
struct Draft(String);

/// The streamed reply goes on to another step.
pub fn streaming(model: Model) -> Result<Workflow, BuildError> {
    async fn draft(
        UserMessage(message): UserMessage,
        model: Dep<Model>,
        mut display: Displayer,
    ) -> Result<Draft> {
        display.stream(&model, Request::new([message])).await.map(Draft)
    }
    async fn sign(Draft(text): Draft) -> Result<Stop<String>> {
        Ok(Stop(format!("{text} (Acme)")))
    }
    Workflow::builder("streaming").provide(model).step(draft).step(sign).build()
}

/// The streamed reply ends the run.
pub fn wrapping(model: Model) -> Result<Workflow, BuildError> {
    async fn answer(
        UserMessage(message): UserMessage,
        model: Dep<Model>,
        mut display: Displayer,
    ) -> Result<Stop<String>> {
        display.stream(&model, Request::new([message])).await.map(Stop)
    }
    Workflow::builder("wrapping").provide(model).step(answer).build()
}
