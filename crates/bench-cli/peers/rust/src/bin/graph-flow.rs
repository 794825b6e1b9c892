//! `w1` and `w2a` on graph-flow.

use std::sync::Arc;

use anyhow::{Result, ensure};
use graph_flow::{Context, GraphBuilder, NextAction, Session, Task, TaskResult};
use peers::{Job, measure::timed, messages::message};

struct Step {
    name: &'static str,
    speaks: bool,
}

#[async_trait::async_trait]
impl Task for Step {
    fn id(&self) -> &str {
        self.name
    }

    async fn run(&self, context: Context) -> graph_flow::Result<TaskResult> {
        if self.name == "last" {
            return Ok(TaskResult::new(None, NextAction::End));
        }
        let done = steps(&context);
        if self.speaks {
            context.add_assistant_message(message(done).to_owned());
        }
        context.set("count", done + 1)?;
        Ok(TaskResult::new(None, NextAction::ContinueAndExecute))
    }
}

fn steps(context: &Context) -> usize {
    context.get("count").unwrap_or_default()
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let (n, speaks) = (job.n, job.workload == "w2a");
    let ring: &[_] = if speaks { &[("one", "two"), ("two", "one")] } else { &[("one", "one")] };
    let mut graph = GraphBuilder::new("bench").add_task(Arc::new(Step { name: "last", speaks }));
    for &(name, next) in ring {
        graph = graph.add_task(Arc::new(Step { name, speaks })).add_conditional_edge(
            name,
            move |context| steps(context) < n,
            next,
            "last",
        );
    }
    let (graph, mut session) =
        (graph.set_start_task("one").build()?, Session::new_from_task("thread".into(), "one"));
    session.context = Context::with_max_chat_messages(n);
    let (ran, spent) = timed(graph.execute_session(&mut session)).await;
    ensure!(ran.is_ok() && steps(&session.context) == n);
    job.report(spent);
    Ok(())
}
