//! Graphs whose nodes do next to nothing, so that the runtime is what is timed.

use std::sync::Arc;
use std::time::Duration;

use consort_core::{BuildError, Command, END, Graph, State};

use crate::messages::message;

/// The state of [`counter`].
#[derive(State, Clone, Debug, Default)]
pub struct Count {
    /// Steps so far.
    pub count: usize,
}

/// The state of [`chat`].
#[derive(State, Clone, Debug, Default)]
pub struct Chat {
    /// One for each step.
    #[state(append)]
    pub messages: Vec<String>,
}

/// The state of [`fan_out`].
#[derive(State, Clone, Debug, Default)]
pub struct Gathered {
    /// One for each worker.
    #[state(append)]
    pub results: Vec<usize>,
    /// How many results the join saw.
    pub joined: usize,
}

/// One node counts to `steps` through a conditional edge.
pub fn counter(steps: usize) -> Result<Graph<Count>, BuildError> {
    Graph::builder()
        .node("count", async |state: Arc<Count>, _| Ok(Count::update().count(state.count + 1)))
        .branch("count", move |state| state.count < steps, [(true, "count"), (false, END)])
        .start_at("count")
        .step_limit(steps as u64)
        .build()
}

/// Two nodes take turns to append a message, each after `think`, until there are `steps` of them.
pub fn chat(steps: usize, think: Option<Duration>) -> Result<Graph<Chat>, BuildError> {
    let say = move |chat: Arc<Chat>, _| async move {
        if let Some(think) = think {
            Box::pin(tokio::time::sleep(think)).await;
        }
        Ok(Chat::update().messages(vec![message(chat.messages.len()).to_owned()]))
    };
    let more = move |chat: &Chat| chat.messages.len() < steps;
    Graph::builder()
        .node("a", say)
        .node("b", say)
        .branch("a", more, [(true, "b"), (false, END)])
        .branch("b", more, [(true, "a"), (false, END)])
        .start_at("a")
        .step_limit(steps as u64)
        .build()
}

/// One node sends to `tasks` workers, and a join counts their results.
pub fn fan_out(tasks: usize) -> Result<Graph<Gathered>, BuildError> {
    Graph::builder()
        .node("fan", move |_, _| async move { Ok(Command::send("work", 0..tasks)) })
        .routes("fan", ["work"])
        .worker("work", async |item: usize, _, _| Ok(Gathered::update().results(vec![item])))
        .edge("work", "join")
        .node("join", async |state: Arc<Gathered>, _| Ok(Gathered::update().joined(state.results.len())))
        .edge("join", END)
        .start_at("fan")
        .build()
}
