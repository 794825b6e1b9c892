use std::fmt;
use std::sync::Arc;

use super::engine::compiled::CompiledGraph;
use crate::stored_names::path;
use crate::{Context, Result, Shape, State};

/// Nodes and the edges between them, checked and ready to run. It is cheap to clone.
///
/// A run goes in steps. A step's nodes run at once on the same state, their updates are applied in
/// the order in which they were routed to, and the step is durable before the next begins. A node
/// that several branches lead to is a join: it runs once, when no branch can still arrive.
pub struct Graph<S: State>(pub(super) Arc<CompiledGraph<S>>);

impl<S: State> Graph<S> {
    /// Its structure, to any depth.
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// Runs the graph as part of a larger run, and returns its final state.
    ///
    /// Its steps go to that run's journal, so a resumed run continues where the graph stopped.
    /// `state` is not stored: the caller must supply the same one again.
    pub async fn invoke(&self, state: S, cx: &mut Context) -> Result<S> {
        self.0.run_steps(state, None, cx.child(path::GRAPH)).await?.without_exit()
    }

    /// As [`invoke`](Self::invoke), but begins at `node`.
    pub async fn invoke_at(&self, node: &str, state: S, cx: &mut Context) -> Result<S> {
        self.0.run_steps(state, Some(self.0.id(node)?), cx.child(path::GRAPH)).await?.without_exit()
    }
}

impl<S: State> Clone for Graph<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: State> fmt::Debug for Graph<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Graph").field(&self.0.names).finish()
    }
}
