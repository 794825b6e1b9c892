//! Decides which tasks must wait for other branches of their fan-out.
//!
//! A task waits while another live task can reach its node without going round through a node
//! that fanned out to them both: a task that arrives by that path belongs to the next round of a loop.

use std::collections::{HashMap, HashSet};

use super::definition::Node;
use super::edges::{END_ID, NodeId, OutEdges, START_ID};
use super::task::{Task, get_shared_origins};
use crate::State;

pub(in crate::graph) struct Topology {
    first: Vec<NodeId>,
    after: Vec<Vec<NodeId>>,
    before: Vec<Vec<NodeId>>,
    choices: Vec<Choices>,
    /// Whether branches can meet at each node.
    meets: Vec<bool>,
}

/// The out-edges of a node, by how they are followed. An exit is a route to the end.
struct Choices {
    edges: Vec<NodeId>,
    branches: Vec<Vec<NodeId>>,
    routes: Vec<NodeId>,
}

impl Choices {
    fn of<S>(out_edges: &OutEdges<S>) -> Self {
        let branches = out_edges.branches.iter().map(|(_, targets)| targets.clone()).collect();
        let routes =
            out_edges.routes.iter().copied().chain(out_edges.exits.first().map(|_| END_ID)).collect();
        Self { edges: out_edges.edges.clone(), branches, routes }
    }

    /// Whether the node can continue to `allowed` nodes alone.
    fn can_stay_within(&self, allowed: impl Fn(&NodeId) -> bool) -> bool {
        let by_edges = self.edges.len() + self.branches.len() > 0
            && self.edges.iter().all(&allowed)
            && self.branches.iter().all(|targets| targets.iter().any(&allowed));
        by_edges || self.routes.iter().any(&allowed)
    }
}

impl Topology {
    pub(in crate::graph) fn new<S: State>(start: &OutEdges<S>, nodes: &[Node<S>]) -> Self {
        let list_targets = |out_edges: &OutEdges<S>| {
            let mut targets: Vec<_> = out_edges.list_targets().filter(|to| *to != END_ID).collect();
            targets.sort_unstable();
            targets.dedup();
            targets
        };
        let first = list_targets(start);
        let after: Vec<_> = nodes.iter().map(|node| list_targets(&node.out_edges)).collect();
        let mut before = vec![Vec::new(); nodes.len()];
        for (from, targets) in (0..).zip(&after) {
            targets.iter().for_each(|to| before[*to as usize].push(from));
        }
        let meets = (0..).zip(&before).map(|(id, before): (NodeId, &Vec<NodeId>)| {
            before.len() + usize::from(first.contains(&id)) > 1
                || before.iter().any(|from| nodes[*from as usize].takes.is_some())
        });
        Self {
            meets: meets.collect(),
            choices: nodes.iter().map(|node| Choices::of(&node.out_edges)).collect(),
            first,
            after,
            before,
        }
    }

    /// Marks the tasks that must wait. `carried` of them, at the front, were there before this step.
    pub(in crate::graph) fn mark_waiting_tasks(&self, tasks: &mut [Task], carried: usize) {
        let live: HashSet<(NodeId, &[NodeId])> =
            tasks.iter().map(|task| (task.node, task.get_origins())).collect();
        let can_wait =
            |task: &Task| task.item.is_none() && task.since.is_none() && self.meets[task.node as usize];
        let held: Vec<_> = tasks.iter().map(|task| can_wait(task) && self.must_wait(task, &live)).collect();
        // Tasks in one cycle can all be waiting for each other. Then the newest are released.
        let is_deadlocked = held.iter().all(|held| *held);
        let first_released_index = if carried < tasks.len() { carried } else { 0 };
        for (index, (task, held)) in tasks.iter_mut().zip(held).enumerate() {
            task.held = held && !(is_deadlocked && index >= first_released_index);
        }
    }

    /// The nodes that one or more edges lead to from `from`, not going through `avoided`.
    pub(in crate::graph) fn find_reachable_from(&self, from: NodeId, avoided: &[NodeId]) -> Vec<bool> {
        find_reachable(&self.after, self.get_successors(from).to_vec(), |node| !avoided.contains(&node))
    }

    /// The nodes that lead to any of `targets`, using only nodes that are `open`.
    pub(in crate::graph) fn find_nodes_reaching(
        &self,
        targets: &[NodeId],
        open: impl Fn(NodeId) -> bool,
    ) -> Vec<bool> {
        find_reachable(
            &self.before,
            targets.iter().flat_map(|to| &self.before[*to as usize]).copied().collect(),
            open,
        )
    }

    fn must_wait(&self, task: &Task, live: &HashSet<(NodeId, &[NodeId])>) -> bool {
        let mut arriving = HashMap::new();
        live.iter().filter(|(node, _)| *node != task.node).any(|(node, origins)| {
            let shared = get_shared_origins(task.get_origins(), origins);
            arriving.entry(shared.len()).or_insert_with(|| self.find_arriving_nodes(task.node, shared))
                [*node as usize]
        })
    }

    fn find_arriving_nodes(&self, node: NodeId, origins: &[NodeId]) -> Vec<bool> {
        let may = self.find_nodes_reaching(&[node], |other| !origins.contains(&other));
        if !origins.last().is_some_and(|origin| self.get_successors(*origin).contains(&node)) {
            return may;
        }
        // A node that the fan-out itself starts does not wait for what only might loop back to it.
        let downstream = self.find_reachable_from(node, origins);
        let from_upstream = self
            .find_nodes_reaching(&[node], |other| !origins.contains(&other) && !downstream[other as usize]);
        let can_avoid = self.find_nodes_avoiding(node, origins);
        (0..may.len()).map(|other| from_upstream[other] || may[other] && !can_avoid[other]).collect()
    }

    /// The nodes that can come to the end of this round without ever coming to `node`.
    fn find_nodes_avoiding(&self, node: NodeId, origins: &[NodeId]) -> Vec<bool> {
        let mut avoids = vec![false; self.choices.len()];
        let mut pending: Vec<_> = (0..avoids.len() as NodeId).collect();
        while let Some(other) = pending.pop() {
            let is_clear =
                |to: &NodeId| *to != node && (*to == END_ID || origins.contains(to) || avoids[*to as usize]);
            if !avoids[other as usize] && self.choices[other as usize].can_stay_within(is_clear) {
                avoids[other as usize] = true;
                pending.extend(&self.before[other as usize]);
            }
        }
        avoids
    }

    fn get_successors(&self, node: NodeId) -> &[NodeId] {
        if node == START_ID { &self.first } else { &self.after[node as usize] }
    }
}

fn find_reachable(
    neighbours: &[Vec<NodeId>],
    mut pending: Vec<NodeId>,
    open: impl Fn(NodeId) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; neighbours.len()];
    while let Some(node) = pending.pop() {
        if open(node) && !std::mem::replace(&mut reached[node as usize], true) {
            pending.extend(&neighbours[node as usize]);
        }
    }
    reached
}
