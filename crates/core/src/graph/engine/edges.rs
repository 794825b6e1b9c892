//! Node ids, and the edges that leave a node.

use std::collections::BTreeSet;

use crate::Result;

pub(in crate::graph) type NodeId = u32;
pub(in crate::graph) const START_ID: NodeId = NodeId::MAX - 1;
pub(in crate::graph) const END_ID: NodeId = NodeId::MAX;

/// Calls back with the index of each of its branch's targets that is to be taken.
pub(in crate::graph) type BranchSelector<S> =
    Box<dyn Fn(&S, &mut dyn FnMut(usize)) -> Result<()> + Send + Sync>;

/// The edges, branches, routes and exits that leave a node.
pub(in crate::graph) struct OutEdges<S> {
    pub(in crate::graph) edges: Vec<NodeId>,
    pub(in crate::graph) branches: Vec<(BranchSelector<S>, Vec<NodeId>)>,
    pub(in crate::graph) routes: BTreeSet<NodeId>,
    pub(in crate::graph) exits: Vec<String>,
}

impl<S> Default for OutEdges<S> {
    fn default() -> Self {
        Self { edges: Vec::new(), branches: Vec::new(), routes: BTreeSet::new(), exits: Vec::new() }
    }
}

impl<S> OutEdges<S> {
    pub(in crate::graph) fn list_targets(&self) -> impl Iterator<Item = NodeId> {
        let branches = self.branches.iter().flat_map(|(_, targets)| targets);
        self.edges.iter().chain(branches).chain(&self.routes).copied()
    }

    pub(in crate::graph) fn has_edges(&self) -> bool {
        !self.edges.is_empty() || !self.branches.is_empty()
    }
}
