//! The step loop: run the tasks, apply their updates, route, commit.

use std::sync::Arc;

use serde_json::json;

use super::compiled::CompiledGraph;
use super::edges::{NodeId, START_ID};
use super::parallel::Background;
use super::position::{Position, RoutingInput};
use super::routing::StepResults;
use super::task::{CompletedTask, Task};
use crate::context::{Frame, Scope};
use crate::journal::{Body, Head, MapBody, Record, Slot};
use crate::stored_names::{CONTINUE, PAUSE};
use crate::{Context, Error, ErrorCode, EventData, NodeUpdate, Payload, Question, Result, State};

/// A graph that has run to its end.
pub(in crate::graph) struct FinalState<S> {
    pub(in crate::graph) state: S,
    pub(in crate::graph) exits: Vec<String>,
}

impl<S> FinalState<S> {
    pub(in crate::graph) fn without_exit(self) -> Result<S> {
        match self.exits.first() {
            None => Ok(self.state),
            Some(node) => Err(Error::new(
                ErrorCode::Route,
                format_args!("the graph exits to `{node}`, but is no subgraph"),
            )),
        }
    }
}

impl<S: State> CompiledGraph<S> {
    pub(in crate::graph) async fn run_steps(
        self: &Arc<Self>,
        state: S,
        entry: Option<NodeId>,
        cx: Context,
    ) -> Result<FinalState<S>> {
        cx.scope().check_can_proceed()?;
        let mut frame = cx.scope().to_frame();
        let top = frame.nodes.replace(self.names.clone()).is_none();
        let frame = Arc::new(frame);
        let mut position = Position::new(state);
        let mut edits = self.restore_position(&frame, &mut position)?;
        let mut background = Background::default();

        let stepping = async {
            let mut results =
                StepResults { updates: Vec::with_capacity(1), completed_tasks: Vec::with_capacity(1) };
            let mut reported_updates = Vec::new();
            loop {
                while let Some((_, edit)) = edits.pop_if(|(step, _)| *step == position.step) {
                    position.apply_edit(self, &edit)?;
                }
                if self.pauses {
                    Box::pin(self.pause_if_requested(&frame, &position)).await?;
                }
                frame.run.check_cancel()?;
                match (position.step, &mut position.tasks[..]) {
                    (0, _) => match entry {
                        Some(node) => position.tasks.push(Task {
                            node,
                            item: None,
                            via: None,
                            held: false,
                            since: None,
                        }),
                        None => results.completed_tasks.push(CompletedTask {
                            node: START_ID,
                            via: None,
                            routes: Default::default(),
                        }),
                    },
                    (_, []) => return Ok(()),
                    (step, _) if step > self.step_limit => {
                        let limit = self.step_limit;
                        return Err(
                            cx.limit("step_limit", format_args!("the graph took its limit of {limit} steps"))
                        );
                    }
                    (step, [task]) if task.since.is_none() && !self.node(task.node).settings.tolerated => {
                        let id = task.id(step, 0);
                        let result =
                            self.start_task(&frame, id, task.item.take(), position.state.clone()).await;
                        results.push(task, self.check_result(&frame, id, result)?);
                        position.tasks.clear();
                    }
                    _ => {
                        Box::pin(self.run_parallel(&frame, &mut position, &mut background, &mut results))
                            .await?
                    }
                }
                self.advance_step(&frame, top, &mut position, &mut results, &mut reported_updates)?;
                // Step 0 did no work, and the run's last step shares the commit that ends the run.
                if frame.run.has_journal()
                    && position.step > 1
                    && !(position.tasks.is_empty() && frame.path.is_empty())
                {
                    // Boxed, so that only runs which are committing hold the memory for it.
                    Box::pin(frame.run.commit()).await?;
                }
                if !position.ran.is_empty() {
                    frame.send_event(None, || EventData::Step {
                        step: position.step - 1,
                        nodes: position.ran.clone(),
                        updates: std::mem::take(&mut reported_updates),
                    });
                }
                tokio::task::coop::consume_budget().await;
            }
        };
        let result = stepping.await;
        // Calls in flight finish and are kept. Only an exit leaves them behind.
        if result.is_err() {
            background.drain().await;
        }
        result.map(|()| FinalState { state: Arc::unwrap_or_clone(position.state), exits: position.exits })
    }

    /// Folds this graph's recorded steps. A replay takes every step again, so it only gets the
    /// edits back, last first, each with the step that it came before.
    fn restore_position(&self, frame: &Frame, position: &mut Position<S>) -> Result<Vec<(u64, Record)>> {
        let Some(Slot::Steps(records)) = frame.run.get_slot(&frame.path) else { return Ok(Vec::new()) };
        if frame.run.replay.is_none() {
            return position.apply_records(self, &records).map(|()| Vec::new());
        }
        let (mut edits, mut step) = (Vec::new(), 0);
        for record in records {
            match record.head {
                Head::Edited { .. } => edits.insert(0, (step, record)),
                _ => step += 1,
            }
        }
        Ok(edits)
    }

    async fn pause_if_requested(&self, frame: &Arc<Frame>, position: &Position<S>) -> Result<()> {
        let is_due = |task: &&Task| !task.held && task.since.is_none_or(|(step, _)| step == position.step);
        let due =
            position.tasks.iter().filter(is_due).filter(|task| self.node(task.node).settings.pause_before);
        let mut before: Vec<_> = due.map(|task| self.name(task.node)).collect();
        before.dedup();
        let pauses_after = |name: &&String| self.id(name).is_ok_and(|id| self.node(id).settings.pause_after);
        let after: Vec<_> = position.ran.iter().filter(pauses_after).map(String::as_str).collect();
        let locations: Vec<_> = [("after", &after), ("before", &before)]
            .into_iter()
            .filter(|(_, nodes)| !nodes.is_empty())
            .map(|(side, nodes)| format!("{side} {}", nodes.join(", ")))
            .collect();
        if locations.is_empty() || frame.run.replay.is_some() {
            return Ok(());
        }
        let prompt = format!("Paused {}.", locations.join(" and "));
        let question = Question::with_schema(PAUSE, prompt, json!({"const": CONTINUE}))
            .about(json!({"after": after, "before": before}))
            .hint(format!("`{CONTINUE}`"));
        let scope =
            Scope::of(Frame { path: format!("{}/{}", frame.path, position.step), ..Frame::clone(frame) });
        Context::from_scope(scope).ask::<String>(question).await.map(drop)
    }

    /// Applies the results, works out the next tasks, and queues the step's record.
    #[inline]
    fn advance_step(
        &self,
        frame: &Frame,
        top: bool,
        position: &mut Position<S>,
        results: &mut StepResults<S>,
        reported_updates: &mut Vec<NodeUpdate>,
    ) -> Result<()> {
        if results.updates.len() > 1 {
            self.check_overwrites(results)?;
        }
        let body = frame.records().then(|| encode_updates::<S>(&mut results.updates)).transpose()?;
        if body.is_some() || self.pauses || frame.run.is_observed() {
            position.ran = self.list_completed_nodes(results);
            if frame.run.is_observed() && frame.names.is_empty() {
                *reported_updates = self.describe_updates(results);
            }
        }

        let state = Arc::make_mut(&mut position.state);
        results.updates.drain(..).for_each(|update| state.apply(update));
        if self.pauses && frame.path.is_empty() {
            let (carried_tasks, completed_tasks) = (position.tasks.clone(), results.completed_tasks.clone());
            position.routing_input = Some(Box::new(RoutingInput { carried_tasks, completed_tasks }));
        }
        position.step += 1;
        self.route_step(
            results.completed_tasks.drain(..),
            state,
            position.step,
            &mut position.tasks,
            &mut position.exits,
        )?;

        body.map_or(Ok(()), |body| self.record_step(frame, top, position, body))
    }

    /// Not inlined, so that the loop of a run with no store stays small.
    #[inline(never)]
    fn record_step(
        &self,
        frame: &Frame,
        top: bool,
        position: &mut Position<S>,
        mut body: MapBody,
    ) -> Result<()> {
        position.tasks.iter_mut().flat_map(|task| &mut task.item).try_for_each(Payload::convert_to_stored)?;
        if let Some(input) = &position.routing_input {
            body = body.field("routing", &self.store_routing_input(input))?;
        }
        let next: Vec<_> = position.tasks.iter().map(|task| self.store_task(task)).collect();
        let body = body.field("next", &next)?;
        let body = if position.exits.is_empty() { body } else { body.field("exits", &position.exits)? };
        let head = Head::Step { path: frame.path.clone(), top, nodes: position.ran.clone() };
        frame.record(|| Ok(Record::new(head, body.finish())))
    }

    #[inline(never)]
    fn list_completed_nodes(&self, results: &StepResults<S>) -> Vec<String> {
        let tasks = results.completed_tasks.iter().filter(|task| task.node != START_ID);
        let mut names: Vec<_> = tasks.map(|task| self.name(task.node)).collect();
        names.dedup();
        names.into_iter().map(String::from).collect()
    }

    #[cold]
    fn describe_updates(&self, results: &StepResults<S>) -> Vec<NodeUpdate> {
        let describe = |(update, completed_task): (&S::Update, &CompletedTask)| NodeUpdate {
            node: self.name(completed_task.node).to_owned(),
            update: serde_json::to_value(update).unwrap_or_default(),
        };
        results.updates.iter().zip(&results.completed_tasks).map(describe).collect()
    }

    fn check_overwrites(&self, results: &StepResults<S>) -> Result<()> {
        let mut writers = vec![None; S::FIELDS.len()];
        let mut conflict = None;
        for (update, completed_task) in results.updates.iter().zip(&results.completed_tasks) {
            S::overwrites(update, &mut |field| {
                if let Some(first) = writers[field].replace(completed_task.node) {
                    conflict.get_or_insert((
                        S::FIELDS[field].0,
                        self.name(first),
                        self.name(completed_task.node),
                    ));
                }
            });
        }
        conflict.map_or(Ok(()), |(field, first, second)| {
            let message =
                format!("`{first}` and `{second}` both set `{field}` in one step; give that field a reducer");
            Err(Error::new(ErrorCode::Conflict, message))
        })
    }
}

/// Replaces `updates` with what a resume will read, and returns the start of the step's record.
#[inline(never)]
fn encode_updates<S: State>(updates: &mut Vec<S::Update>) -> Result<MapBody> {
    let (body, decoded_updates) = Body::encode_and_decode(updates)?;
    *updates = decoded_updates;
    MapBody::new().add_encoded_field("updates", &body)
}
