//! A graph that has been checked, with its nodes numbered.

use std::collections::HashMap;
use std::sync::Arc;

use super::definition::{Node, Tolerance};
use super::edges::{NodeId, OutEdges, START_ID};
use super::joins::Topology;
use crate::{END, Error, ErrorCode, Result, START, Shape, State};

pub(in crate::graph) struct CompiledGraph<S: State> {
    pub(in crate::graph) nodes: Vec<Node<S>>,
    pub(in crate::graph) names: Arc<[String]>,
    pub(in crate::graph) ids: HashMap<String, NodeId>,
    pub(in crate::graph) start: OutEdges<S>,
    /// The nodes of the parent graph that this one may exit to.
    pub(in crate::graph) exits: Vec<String>,
    pub(in crate::graph) topology: Topology,
    pub(in crate::graph) shape: Shape,
    pub(in crate::graph) step_limit: u64,
    pub(in crate::graph) concurrency: usize,
    pub(in crate::graph) tolerance: Option<Tolerance<S>>,
    pub(in crate::graph) pauses: bool,
}

impl<S: State> CompiledGraph<S> {
    pub(in crate::graph) fn id(&self, name: &str) -> Result<NodeId> {
        self.ids
            .get(name)
            .copied()
            .ok_or_else(|| Error::new(ErrorCode::Route, format_args!("there is no node `{name}`")))
    }

    pub(in crate::graph) fn name(&self, id: NodeId) -> &str {
        self.names.get(id as usize).map_or(if id == START_ID { START } else { END }, String::as_str)
    }

    pub(in crate::graph) fn node(&self, id: NodeId) -> &Node<S> {
        &self.nodes[id as usize]
    }
}
