//! A step with several tasks.

use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::compiled::CompiledGraph;
use super::node::{NodeOutput, RunningNode};
use super::position::Position;
use super::routing::StepResults;
use super::task::Task;
use crate::context::{Frame, TaskId};
use crate::journal::{Body, Head, Record, Slot};
use crate::{Command, ErrorCode, Result, State, TaskGroup};

/// The background tasks that have started and have not yet had their step.
pub(in crate::graph) struct Background<S: State>(HashMap<TaskId, AbortOnDropHandle<Result<Command<S>>>>);

impl<S: State> Default for Background<S> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<S: State> Background<S> {
    /// Lets them finish. Each saves its own command.
    pub(in crate::graph) async fn drain(self) {
        for task in self.0.into_values() {
            // One that failed has recorded its halt or been reported, and runs again on resume.
            let _ = task.await;
        }
    }
}

impl<S: State> CompiledGraph<S> {
    /// Runs every task that is ready or, if none is, waits for those in the background.
    pub(in crate::graph) async fn run_parallel(
        self: &Arc<Self>,
        frame: &Arc<Frame>,
        position: &mut Position<S>,
        background: &mut Background<S>,
        results: &mut StepResults<S>,
    ) -> Result<()> {
        self.start_background(frame, position, background);
        let is_ready = |task: &Task| !task.held && task.since.is_none();
        let any_ready = position.tasks.iter().any(is_ready);
        let mut members = Vec::with_capacity(position.tasks.len());
        for (index, task) in std::mem::take(&mut position.tasks).into_iter().enumerate() {
            if is_ready(&task) || (!any_ready && !task.held) {
                members.push((task.id(position.step, index), task));
            } else {
                position.tasks.push(task);
            }
        }

        let mut step = Step::new(self, frame, members.iter().map(|(id, _)| *id).collect());
        for (index, (id, task)) in members.iter_mut().enumerate() {
            while step.tasks.get_running_count() >= self.concurrency {
                step.wait_for_one().await?;
            }
            if step.has_failed() && index >= self.concurrency || step.tasks.is_rejected() {
                break;
            }
            if let Some(started) = background.0.remove(id) {
                step.record_result(index, started.await.unwrap_or_else(|error| Err(error.into())));
            } else if let Some(command) = load_command(frame, *id)? {
                step.commands[index] = Some(command);
            } else {
                step.start(index, self.start_task(frame, *id, task.item.take(), position.state.clone()))
                    .await;
            }
        }
        for ((_, mut task), command) in
            members.into_iter().zip(step.finish(&position.state).await?.into_iter().flatten())
        {
            results.push(&mut task, command);
        }
        Ok(())
    }

    fn start_background(
        self: &Arc<Self>,
        frame: &Arc<Frame>,
        position: &mut Position<S>,
        background: &mut Background<S>,
    ) {
        for task in position.tasks.iter().filter(|task| task.since.is_some()) {
            let id = task.id(position.step, 0);
            background.0.entry(id).or_insert_with(|| {
                let state = position
                    .earlier_states
                    .get(&id.step)
                    .filter(|_| id.step < position.step)
                    .unwrap_or(&position.state)
                    .clone();
                let (compiled, frame, item, tasks) =
                    (self.clone(), frame.clone(), task.item.clone(), &frame.run.tasks);
                let work = async move {
                    if let Some(command) = load_command(&frame, id)? {
                        return Ok(command);
                    }
                    let command = compiled.check_result(
                        &frame,
                        id,
                        compiled.start_task(&frame, id, item, state).await,
                    )?;
                    save_command(&frame, id, &command)?;
                    frame.run.commit().await.map(|()| command)
                };
                AbortOnDropHandle::new(tasks.spawn(work.in_current_span()))
            });
        }
        position.earlier_states.clear();
    }
}

/// The tasks of one step, by their index in it.
struct Step<'a, S: State> {
    compiled: &'a CompiledGraph<S>,
    frame: &'a Frame,
    ids: Vec<TaskId>,
    commands: Vec<Option<Command<S>>>,
    unsaved: Vec<usize>,
    tasks: TaskGroup<usize, NodeOutput<S>>,
    has_untolerated_failure: bool,
}

impl<'a, S: State> Step<'a, S> {
    fn new(compiled: &'a CompiledGraph<S>, frame: &'a Frame, ids: Vec<TaskId>) -> Self {
        let commands = ids.iter().map(|_| None).collect();
        Self {
            compiled,
            frame,
            ids,
            commands,
            unsaved: Vec::new(),
            tasks: TaskGroup::for_run(frame.run.clone()),
            has_untolerated_failure: false,
        }
    }

    async fn start(&mut self, index: usize, task: RunningNode<S>) {
        if let Some(output) = self.tasks.start(index, task).await {
            self.collect(output);
        }
    }

    async fn wait_for_one(&mut self) -> Result<()> {
        self.save_finished().await?;
        let mut next_output = self.tasks.join_next().await?;
        while let Some(output) = next_output {
            self.collect(output);
            next_output = self.tasks.try_join_next()?;
        }
        Ok(())
    }

    fn has_failed(&self) -> bool {
        let failure_count = self.tasks.get_failure_count();
        self.has_untolerated_failure
            || (failure_count > 0 && failure_count == self.ids.len())
            || failure_count > self.compiled.tolerance.as_ref().map_or(0, |tolerance| tolerance.max_failures)
    }

    async fn finish(mut self, state: &S) -> Result<Vec<Option<Command<S>>>> {
        while self.tasks.get_running_count() > 0 {
            self.wait_for_one().await?;
        }
        let error = if self.has_failed() { self.tasks.take_error() } else { self.tasks.take_halt() };
        if let Some(error) = error {
            return self.save_finished().await.and(Err(error));
        }
        if let Some(tolerance) = &self.compiled.tolerance {
            for (index, error) in self.tasks.take_failures() {
                let index = index as usize;
                let recovered = Command::new((tolerance.recover)(
                    state,
                    index,
                    self.compiled.name(self.ids[index].node),
                    &error,
                ));
                self.commands[index] =
                    Some(self.compiled.check_result(self.frame, self.ids[index], Ok(Ok(recovered)))?);
            }
        }
        Ok(self.commands)
    }

    fn collect(&mut self, (index, result): (usize, NodeOutput<S>)) {
        self.record_result(index, self.compiled.check_result(self.frame, self.ids[index], result));
    }

    fn record_result(&mut self, index: usize, result: Result<Command<S>>) {
        match result {
            Ok(command) => {
                self.commands[index] = Some(command);
                self.unsaved.extend(self.frame.records().then_some(index));
            }
            Err(error) => {
                let is_tolerated = self.compiled.node(self.ids[index].node).settings.tolerated
                    && !error.has_code(ErrorCode::Store);
                self.has_untolerated_failure |= !error.is_halt() && !is_tolerated;
                self.tasks.record_error(index as u64, error);
            }
        }
    }

    async fn save_finished(&mut self) -> Result<()> {
        for index in std::mem::take(&mut self.unsaved) {
            self.commands[index]
                .iter()
                .try_for_each(|command| save_command(self.frame, self.ids[index], command))?;
        }
        self.frame.run.commit().await
    }
}

fn save_command<S: State>(frame: &Frame, task: TaskId, command: &Command<S>) -> Result<()> {
    frame.record(|| {
        Ok(Record::new(Head::Kept { path: frame.task_path(task) }, Body::encode_and_decode(command)?.0))
    })
}

fn load_command<S: State>(frame: &Frame, task: TaskId) -> Result<Option<Command<S>>> {
    let may_be_saved = frame.may_find_records() && frame.run.replay.is_none();
    match may_be_saved.then(|| frame.run.get_slot(&frame.task_path(task))).flatten() {
        Some(Slot::Kept(command)) => command.read().map(Some),
        _ => Ok(None),
    }
}
