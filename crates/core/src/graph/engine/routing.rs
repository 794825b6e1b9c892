//! From the commands of one step to the tasks of the next.

use std::sync::Arc;

use super::compiled::CompiledGraph;
use super::edges::{END_ID, NodeId, OutEdges, START_ID};
use super::task::{CompletedTask, Task, get_shared_origins};
use crate::graph::command::Route;
use crate::{Command, END, Error, ErrorCode, Payload, Result, State};

/// What the tasks of one step returned. Its buffers serve every step.
pub(in crate::graph) struct StepResults<S: State> {
    pub(in crate::graph) updates: Vec<S::Update>,
    pub(in crate::graph) completed_tasks: Vec<CompletedTask>,
}

impl<S: State> StepResults<S> {
    #[inline(always)]
    pub(in crate::graph) fn push(&mut self, task: &mut Task, Command { update, routes }: Command<S>) {
        push_in_place(&mut self.updates, || update);
        push_in_place(&mut self.completed_tasks, || CompletedTask {
            node: task.node,
            via: task.via.take(),
            routes,
        });
    }
}

/// `Vec::push` builds its item on the stack and copies it, which stalls the processor in every step.
#[inline(always)]
pub(in crate::graph) fn push_in_place<T>(items: &mut Vec<T>, make: impl FnOnce() -> T) {
    items.extend(std::iter::once_with(make));
}

#[inline(always)]
fn add_task(tasks: &mut Vec<Task>, node: NodeId, item: Option<Payload>) {
    if node != END_ID {
        push_in_place(tasks, || Task { node, item, via: None, held: false, since: None });
    }
}

impl<S: State> CompiledGraph<S> {
    /// Checked as soon as a node returns, so that a bad command is never stored.
    #[inline]
    pub(in crate::graph) fn check_routes(&self, from: NodeId, routes: &[Route]) -> Result<()> {
        let out_edges = &self.node(from).out_edges;
        let problem = match routes {
            [] if out_edges.has_edges() => None,
            [] => Some("it chose no route, and has no edge to follow".to_owned()),
            routes => {
                routes.iter().find_map(|route| self.find_route_problem(out_edges, route, routes.len() == 1))
            }
        };
        problem.map_or(Ok(()), |problem| Err(Error::new(ErrorCode::Route, problem)))
    }

    /// Adds to `tasks` those that follow from `completed_tasks`, for `step`.
    #[inline(always)]
    pub(in crate::graph) fn route_step(
        &self,
        completed_tasks: impl Iterator<Item = CompletedTask>,
        state: &S,
        step: u64,
        tasks: &mut Vec<Task>,
        exits: &mut Vec<String>,
    ) -> Result<()> {
        let carried_count = tasks.len();
        for completed_task in completed_tasks {
            self.route_task(completed_task, state, tasks, exits)?;
        }
        if !exits.is_empty() {
            tasks.clear();
        }
        self.schedule_tasks(tasks, carried_count, step);
        Ok(())
    }

    /// Adds the tasks that follow from one departure to `next`, and its exits to `exits`.
    #[inline(always)]
    pub(in crate::graph) fn route_task(
        &self,
        from: CompletedTask,
        state: &S,
        next: &mut Vec<Task>,
        exits: &mut Vec<String>,
    ) -> Result<()> {
        let first = next.len();
        if from.routes.is_empty() {
            self.follow_edges(from.node, state, next)?;
        }
        for route in from.routes {
            match route {
                Route::Goto(to) => add_task(next, self.resolve_target(&to)?, None),
                Route::Send { to, items } if items.is_empty() => {
                    self.follow_edges(self.id(&to)?, state, next)?
                }
                Route::Send { to, items } => {
                    let worker = self.id(&to)?;
                    items.into_iter().for_each(|item| add_task(next, worker, Some(item)));
                }
                Route::Exit(to) => exits.push(to.into_owned()),
            }
        }
        match &mut next[first..] {
            [] => {}
            [only] => only.via = from.via,
            fanned_out => {
                // A fan-out inside a loop replaces its own earlier round.
                let outer =
                    from.via.iter().flat_map(|via| via.iter().copied()).take_while(|id| *id != from.node);
                let via: Arc<[NodeId]> = outer.chain([from.node]).collect();
                fanned_out.iter_mut().for_each(|task| task.via = Some(via.clone()));
            }
        }
        Ok(())
    }

    /// Merges the tasks that meet at a node, and settles which wait and which start in the
    /// background at `step`. `carried` of them, at the front, were there before this step.
    #[inline(always)]
    pub(in crate::graph) fn schedule_tasks(&self, tasks: &mut Vec<Task>, carried: usize, step: u64) {
        if tasks.len() > 1 {
            self.merge_arrivals(tasks);
        }
        if let [only] = &mut tasks[..] {
            (only.via, only.held) = (None, false);
            return;
        }
        self.schedule_several_tasks(tasks, carried, step);
    }

    fn schedule_several_tasks(&self, tasks: &mut [Task], carried: usize, step: u64) {
        self.topology.mark_waiting_tasks(tasks, carried);
        for (index, task) in (0..).zip(tasks) {
            if !task.held && self.node(task.node).settings.background {
                task.since.get_or_insert((step, index));
            }
        }
    }

    fn merge_arrivals(&self, tasks: &mut Vec<Task>) {
        let mut waiting_at = vec![None::<usize>; self.nodes.len()];
        for task in std::mem::take(tasks) {
            let mergeable = task.item.is_none() && task.since.is_none();
            match &mut waiting_at[task.node as usize] {
                Some(index) if mergeable => {
                    let first = &mut tasks[*index];
                    let shared = get_shared_origins(task.get_origins(), first.get_origins());
                    if shared.len() < first.get_origins().len() {
                        first.via = Some(shared.into());
                    }
                }
                slot => {
                    if mergeable {
                        *slot = Some(tasks.len());
                    }
                    tasks.push(task);
                }
            }
        }
    }

    #[inline]
    fn follow_edges(&self, from: NodeId, state: &S, next: &mut Vec<Task>) -> Result<()> {
        let out_edges = if from == START_ID { &self.start } else { &self.node(from).out_edges };
        out_edges.edges.iter().for_each(|to| add_task(next, *to, None));
        for (choose, targets) in &out_edges.branches {
            choose(state, &mut |index| add_task(next, targets[index], None))
                .map_err(|error| error.context(self.name(from)))?;
        }
        Ok(())
    }

    fn resolve_target(&self, name: &str) -> Result<NodeId> {
        if name == END { Ok(END_ID) } else { self.id(name) }
    }

    fn find_route_problem(&self, out_edges: &OutEdges<S>, route: &Route, alone: bool) -> Option<String> {
        let (to, items) = match route {
            Route::Exit(to) if out_edges.exits.iter().any(|exit| exit == to) => return None,
            Route::Exit(to) => {
                return Some(format!("its command exits to `{to}`, which `exits` does not declare"));
            }
            Route::Goto(to) => (to, None),
            Route::Send { to, items } => (to, Some(items)),
        };
        let Some(id) = self.resolve_target(to).ok().filter(|id| out_edges.routes.contains(id)) else {
            return Some(format!("its command goes to `{to}`, which `routes` does not declare"));
        };
        match (self.nodes.get(id as usize).and_then(|node| node.takes), items) {
            (None, None) => None,
            (None, Some(_)) => Some(format!("`{to}` is not a worker, so it cannot be sent items")),
            (Some(_), None) => Some(format!("`{to}` is a worker, so it must be sent items")),
            (Some(_), Some(items)) if items.is_empty() => (alone && !self.node(id).out_edges.has_edges())
                .then(|| {
                    format!("it sent nothing to `{to}`, which has no edge to go on along; add `and_goto`")
                }),
            (Some(expected), Some(items)) => (items[0].item_type().filter(|sent| sent.id != expected.id))
                .map(|sent| format!("it sent `{}` to `{to}`, which takes `{}`", sent.name, expected.name)),
        }
    }
}
