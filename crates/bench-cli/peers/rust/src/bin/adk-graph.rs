//! `w4` on adk-graph.

use std::sync::Arc;
use std::time::Duration;

use adk_graph::checkpoint::SqliteCheckpointer;
use adk_graph::edge::{END, START};
use adk_graph::graph::StateGraph;
use adk_graph::node::{ExecutionConfig, NodeOutput};
use adk_graph::state::{State, StateSchema};
use anyhow::{Result, ensure};
use peers::{Job, measure::timed, messages::message};

const STEPS: usize = 10;

fn said(state: &State) -> usize {
    state.get("messages").and_then(|messages| messages.as_array()).map_or(0, Vec::len)
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let mut graph =
        StateGraph::new(StateSchema::builder().list_channel("messages").build()).add_edge(START, "one");
    for (name, next) in [("one", "two"), ("two", "one")] {
        graph = graph.add_node_fn(name, |node| async move {
            tokio::time::sleep(Duration::from_millis(50)).await;
            Ok(NodeOutput::new().with_update("messages", serde_json::json!([message(said(&node.state))])))
        });
        graph = graph.add_conditional_edges(
            name,
            move |state| if said(state) < STEPS { next } else { END }.to_owned(),
            [(next, next), (END, END)],
        );
    }
    let graph =
        Arc::new(graph.compile()?.with_checkpointer(SqliteCheckpointer::from_pool(job.pool().await?).await?));
    let runs = (0..job.n).map(|thread| {
        let graph = graph.clone();
        tokio::spawn(async move {
            graph
                .invoke(State::new(), ExecutionConfig::new(&thread.to_string()))
                .await
                .is_ok_and(|state| said(&state) == STEPS)
        })
    });
    let (ends, spent) = timed(async { futures::future::try_join_all(runs).await }).await;
    ensure!(!ends?.contains(&false));
    job.report(spent);
    Ok(())
}
