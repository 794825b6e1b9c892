//! Reading and changing a graph's thread between its executions.

use std::fmt;

use super::engine::position::Position;
use super::fold::fold_past;
use crate::journal::path::format_task_path;
use crate::journal::{Body, Head, Record, Slot, Slots};
use crate::stored_names::PAUSE;
use crate::task::catch_panic;
use crate::{Command, Graph, History, Past, Result, RunError, Runner, State};

/// How far the latest run of a graph's thread has come.
#[non_exhaustive]
pub struct GraphProgress<S: State> {
    /// The state after the latest complete step.
    pub state: S,
    /// The nodes of the incomplete step that have finished, with their updates, which are not yet in `state`.
    pub finished: Vec<(String, S::Update)>,
    /// The nodes that a resume runs: those that failed, wait or have not started. A worker is listed once for each item.
    pub pending: Vec<String>,
}

/// A task of the incomplete step.
struct StepTask<S: State> {
    node: String,
    path: String,
    /// `None` if it has not finished.
    command: Option<Command<S>>,
}

impl<S: State> Runner<Graph<S>> {
    /// The state, with what has finished and what is pending in the latest run.
    pub async fn get_progress(&self) -> Result<GraphProgress<S>, RunError> {
        let history = self.history().await?;
        let mut progress =
            GraphProgress { state: history.state()?, finished: Vec::new(), pending: Vec::new() };
        for StepTask { node, command, .. } in list_step_tasks(self.program(), &history)? {
            match command {
                Some(command) => progress.finished.push((node, command.update)),
                None => progress.pending.push(node),
            }
        }
        Ok(progress)
    }

    /// Changes the state of a thread that is not running, and returns it.
    ///
    /// Nodes that have finished in an incomplete step do not undo the edit. At a pause, the edges of
    /// the last step are followed again, so its branches see the edit.
    pub async fn edit(&self, update: S::Update) -> Result<S, RunError> {
        let mut leased = self.lease_thread().await?;
        let questions = leased.latest_run()?.questions()?;
        let (edit, _) = Body::encode_and_decode(&update)?;
        let tasks = list_step_tasks(self.program(), &leased.history)?;
        let is_paused = questions.iter().any(|question| question.kind == PAUSE);
        // A pause inside a subgraph is no reason to route the outer step again.
        let reroutes = is_paused && !has_started_task(&leased.history, &tasks);
        for StepTask { path, command, .. } in tasks {
            let Some(mut command) = command else { continue };
            S::rebase_update(&mut command.update, edit.read()?);
            leased.push(Record::new(Head::Kept { path }, Body::of(&command)?))?;
        }
        leased.push(Record::new(Head::Edited { reroutes }, edit))?;
        // Refuses an edit for which a branch has no target.
        list_step_tasks(self.program(), &leased.history)?;
        let state = leased.history.state()?;
        leased.close().await.map(|_| state)
    }
}

fn list_step_tasks<S: State>(graph: &Graph<S>, history: &History) -> Result<Vec<StepTask<S>>> {
    let Some((run, earlier)) = history.runs().split_last().filter(|(run, _)| !run.status().is_finished())
    else {
        return Ok(Vec::new());
    };
    let slots = Slots::of(&run.records);
    let Some(Slot::Steps(records)) = slots.get("") else { return Ok(Vec::new()) };
    let position = catch_panic(|| {
        let mut state: S = fold_past(Past::for_resume(earlier, run))?;
        state.apply(run.input()?);
        let mut position = Position::new(state);
        position.apply_records(&graph.0, &records).map(|()| position)
    })?;
    let mut tasks = Vec::new();
    for (index, task) in position.tasks.iter().enumerate() {
        let (id, node) = (task.id(position.step, index), graph.0.name(task.node).to_owned());
        let path = format_task_path("", id.step, id.index, &node);
        let command =
            if let Some(Slot::Kept(command)) = slots.get(&path) { Some(command.read()?) } else { None };
        tasks.push(StepTask { node, path, command });
    }
    Ok(tasks)
}

/// Whether a graph inside one of `tasks` has recorded a step.
fn has_started_task<S: State>(history: &History, tasks: &[StepTask<S>]) -> bool {
    let is_inside_task = |path: &str| {
        tasks.iter().any(|task| path.strip_prefix(&task.path).is_some_and(|rest| rest.starts_with('/')))
    };
    let mut records = history.runs().last().into_iter().flat_map(|run| &run.records);
    records.any(|record| matches!(&record.head, Head::Step { path, .. } if is_inside_task(path)))
}

impl<S: State> fmt::Debug for GraphProgress<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finished: Vec<_> = self.finished.iter().map(|(node, _)| node).collect();
        f.debug_struct("GraphProgress")
            .field("finished", &finished)
            .field("pending", &self.pending)
            .finish_non_exhaustive()
    }
}
