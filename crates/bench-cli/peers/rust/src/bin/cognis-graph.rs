//! `w2b`, `w3` and `w4` on cognis-graph.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use cognis_graph::cognis_core::{Runnable, RunnableConfig};
use cognis_graph::{CompiledGraph, Goto, Graph, GraphState, NodeOut, SqliteCheckpointer, node_fn};
use peers::{Job, measure::timed, messages::message};

/// Shared, so that the copies that the runtime makes of the state are cheap.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Items(Arc<Vec<String>>);

impl GraphState for Items {
    type Update = Option<String>;

    fn apply(&mut self, item: Option<String>) {
        Arc::make_mut(&mut self.0).extend(item);
    }
}

fn chat(steps: usize, pause: Option<Duration>) -> Result<CompiledGraph<Items>> {
    let speaker = |name: &'static str, next: &'static str| {
        node_fn::<Items, _, _>(name, move |items, _| {
            let done = items.0.len();
            async move {
                if let Some(pause) = pause {
                    tokio::time::sleep(pause).await;
                }
                Ok(NodeOut {
                    update: Some(message(done).to_owned()),
                    goto: if done + 1 < steps { Goto::node(next) } else { Goto::End },
                })
            }
        })
    };
    Ok(Graph::new()
        .node("one", speaker("one", "two"))
        .node("two", speaker("two", "one"))
        .start_at("one")
        .compile()?)
}

fn fan_out(width: usize) -> Result<CompiledGraph<Items>> {
    let send = move || Goto::Send((0..width).map(|index| ("work".into(), index.into())).collect());
    let work = node_fn::<Items, _, _>("work", |_, node| {
        let goto =
            if node.payload().is_some_and(|index| index == 0) { Goto::node("join") } else { Goto::Halt };
        async { Ok(NodeOut { update: Some(String::new()), goto }) }
    });
    let graph = Graph::new()
        .node("fan", node_fn::<Items, _, _>("fan", move |_, _| async move { Ok(NodeOut::goto_only(send())) }))
        .node("work", work);
    Ok(graph
        .node("join", node_fn::<Items, _, _>("join", |_, _| async { Ok(NodeOut::end_with(None)) }))
        .start_at("fan")
        .compile()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let durable =
        async |graph: CompiledGraph<Items>| {
            job.pool().await?.close().await;
            anyhow::Ok(graph.with_checkpointer(Arc::new(
                SqliteCheckpointer::connect(&format!("sqlite://{}", job.db)).await?,
            )))
        };
    let (graph, threads, items) = match &*job.workload {
        "w2b" => (durable(chat(job.n, None)?).await?, 1, job.n),
        "w3" => (fan_out(job.n)?, 1, job.n),
        _ => (durable(chat(10, Some(Duration::from_millis(50)))?).await?, job.n, 10),
    };
    let graph = Arc::new(graph);
    let runs = (1..=threads).map(|thread| {
        let (graph, mut config) = (graph.clone(), RunnableConfig::default());
        (config.recursion_limit, config.run_id) = (1 << 30, uuid::Uuid::from_u128(thread as u128));
        tokio::spawn(async move {
            graph.invoke(Items::default(), config).await.is_ok_and(|state| state.0.len() == items)
        })
    });
    let (ends, spent) = timed(async { futures::future::try_join_all(runs).await }).await;
    ensure!(!ends?.contains(&false));
    job.report(spent);
    Ok(())
}
