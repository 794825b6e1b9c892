//! How far a graph has come, and how that is stored and read back.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::compiled::CompiledGraph;
use super::edges::START_ID;
use super::task::{CompletedTask, Task};
use crate::graph::command::Route;
use crate::journal::{Head, Record};
use crate::{Payload, Result, START, State};

pub(in crate::graph) struct Position<S> {
    pub(in crate::graph) state: Arc<S>,
    /// The number of the next step. Step 0 runs no node: it only routes from the start.
    pub(in crate::graph) step: u64,
    pub(in crate::graph) tasks: Vec<Task>,
    /// The nodes of the step before, where something needs to know them.
    pub(in crate::graph) ran: Vec<String>,
    /// The parent's nodes that the graph has exited to.
    pub(in crate::graph) exits: Vec<String>,
    /// After a resume: the state that each background task started from, by its step.
    pub(in crate::graph) earlier_states: HashMap<u64, Arc<S>>,
    /// Kept only in an outermost graph that pauses, where an edit can change `tasks`.
    pub(in crate::graph) routing_input: Option<Box<RoutingInput>>,
}

/// What `Position::tasks` was computed from, besides the state.
#[derive(Clone)]
pub(in crate::graph) struct RoutingInput {
    pub(in crate::graph) carried_tasks: Vec<Task>,
    pub(in crate::graph) completed_tasks: Vec<CompletedTask>,
}

/// The body of a step's record. Loading folds the updates, and runs no node and no branch.
#[derive(Deserialize)]
#[serde(bound = "")]
struct StoredStep<S: State> {
    updates: Vec<S::Update>,
    next: Vec<StoredTask<String>>,
    #[serde(default)]
    exits: Vec<String>,
    #[serde(default)]
    routing: Option<StoredRoutingInput<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "Name: Deserialize<'de>"))]
pub(in crate::graph) struct StoredRoutingInput<Name> {
    carried: Vec<StoredTask<Name>>,
    completed: Vec<(StoredTask<Name>, ThinVec<Route>)>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::graph) struct StoredTask<Name> {
    node: Name,
    /// A list of none or one, because an item may itself be null.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    item: Vec<Payload>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    via: Vec<Name>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    held: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<(u64, u32)>,
}

impl<S: State> Position<S> {
    pub(in crate::graph) fn new(state: S) -> Self {
        let (ran, exits, earlier_states, routing_input) = Default::default();
        Self {
            state: Arc::new(state),
            step: 0,
            tasks: Vec::with_capacity(1),
            ran,
            exits,
            earlier_states,
            routing_input,
        }
    }

    /// Applies a graph's recorded steps and edits. Only the last step's nodes need still exist.
    pub(in crate::graph) fn apply_records(
        &mut self,
        compiled: &CompiledGraph<S>,
        records: &[Record],
    ) -> Result<()> {
        let last_step_index = records.iter().rposition(|record| matches!(record.head, Head::Step { .. }));
        for (index, record) in records.iter().enumerate() {
            let Head::Step { nodes, .. } = &record.head else {
                self.apply_edit(compiled, record)?;
                continue;
            };
            let StoredStep::<S> { updates, next, exits, routing } = record.body.read()?;
            let state = Arc::make_mut(&mut self.state);
            updates.into_iter().for_each(|update| state.apply(update));
            self.step += 1;

            let start_steps = || next.iter().filter_map(|task| Some(task.since?.0));
            self.earlier_states.retain(|step, _| start_steps().any(|since| since == *step));
            if start_steps().any(|since| since == self.step) {
                self.earlier_states.insert(self.step, self.state.clone());
            }
            if Some(index) == last_step_index {
                self.tasks = next.into_iter().map(|task| compiled.load_task(task)).collect::<Result<_>>()?;
                // If a node that has run was removed since, an edit cannot route from it.
                self.routing_input = routing.and_then(|routing| compiled.load_routing_input(routing).ok());
                (self.ran, self.exits) = (nodes.clone(), exits);
            }
        }
        Ok(())
    }

    pub(in crate::graph) fn apply_edit(
        &mut self,
        compiled: &CompiledGraph<S>,
        record: &Record,
    ) -> Result<()> {
        Arc::make_mut(&mut self.state).apply(record.body.read()?);
        let (Head::Edited { reroutes: true }, Some(input)) = (&record.head, &self.routing_input) else {
            return Ok(());
        };
        let RoutingInput { carried_tasks: mut tasks, completed_tasks } = RoutingInput::clone(input);
        self.exits.clear();
        compiled.route_step(
            completed_tasks.into_iter(),
            &self.state,
            self.step,
            &mut tasks,
            &mut self.exits,
        )?;
        if !tasks.iter().map(|task| task.node).eq(self.tasks.iter().map(|task| task.node)) {
            // Otherwise the pause after the last step would be asked again, under a new prompt.
            self.ran.clear();
        }
        self.tasks = tasks;
        Ok(())
    }
}

impl<S: State> CompiledGraph<S> {
    pub(in crate::graph) fn store_task(&self, task: &Task) -> StoredTask<&str> {
        StoredTask {
            node: self.name(task.node),
            item: task.item.iter().cloned().collect(),
            via: task.get_origins().iter().map(|origin| self.name(*origin)).collect(),
            held: task.held,
            since: task.since,
        }
    }

    pub(in crate::graph) fn store_routing_input(&self, input: &RoutingInput) -> StoredRoutingInput<&str> {
        let store_completed = |CompletedTask { node, via, routes }: &CompletedTask| {
            (
                self.store_task(&Task {
                    node: *node,
                    item: None,
                    via: via.clone(),
                    held: false,
                    since: None,
                }),
                routes.clone(),
            )
        };
        StoredRoutingInput {
            carried: input.carried_tasks.iter().map(|task| self.store_task(task)).collect(),
            completed: input.completed_tasks.iter().map(store_completed).collect(),
        }
    }

    fn load_routing_input(
        &self,
        StoredRoutingInput { carried, completed }: StoredRoutingInput<String>,
    ) -> Result<Box<RoutingInput>> {
        let load_completed = |(task, routes)| {
            self.load_task(task).map(|Task { node, via, .. }| CompletedTask { node, via, routes })
        };
        Ok(Box::new(RoutingInput {
            carried_tasks: carried.into_iter().map(|task| self.load_task(task)).collect::<Result<_>>()?,
            completed_tasks: completed.into_iter().map(load_completed).collect::<Result<_>>()?,
        }))
    }

    fn load_task(&self, StoredTask { node, mut item, via, held, since }: StoredTask<String>) -> Result<Task> {
        let find_id = |name: &String| if name == START { Ok(START_ID) } else { self.id(name) };
        // A node that fanned out has run already, and may have been removed since.
        let via = (!via.is_empty()).then(|| via.iter().filter_map(|name| find_id(name).ok()).collect());
        Ok(Task { node: find_id(&node)?, item: item.pop(), via, held, since })
    }
}
