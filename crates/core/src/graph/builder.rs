//! Describing a graph. Mistakes are collected, and [`GraphBuilder::build`] reports them together.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use serde::de::DeserializeOwned;

use super::command::Route;
use super::engine::definition::{GraphDefinition, Handler, NodeDefinition, Settings, Tolerance};
use super::engine::edges::BranchSelector;
use super::{Command, Graph, Retry};
use crate::journal::ItemType;
use crate::stored_names::path;
use crate::{BuildError, Context, Error, ErrorCode, Link, LinkKind, Payload, Result, START, Shape, State};

/// A graph being described. Nodes can be named before they are added.
#[must_use]
pub struct GraphBuilder<S: State>(GraphDefinition<S>);

impl<S: State> Graph<S> {
    /// Starts describing a graph.
    pub fn builder() -> GraphBuilder<S> {
        GraphBuilder::new()
    }
}

impl<S: State> GraphBuilder<S> {
    fn new() -> Self {
        Self(GraphDefinition {
            nodes: Vec::new(),
            links: Vec::new(),
            settings: Vec::new(),
            step_limit: 10_000,
            concurrency: usize::MAX,
            tolerance: None,
        })
    }

    /// Adds a node: an async function of the state that returns an update, a [`Command`] or `()`.
    pub fn node<F, R>(self, name: &str, run: impl Fn(Arc<S>, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<R>> + Send + 'static,
        R: Into<Command<S>> + 'static,
    {
        self.add(
            Shape::new("node", name),
            None,
            Box::new(move |_, state, cx| Box::pin(run(state, cx).map_ok(R::into))),
        )
    }

    /// Adds a node that runs once for each item [sent](Command::send) to it.
    pub fn worker<T, F, R>(
        self,
        name: &str,
        run: impl Fn(T, Arc<S>, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Clone + DeserializeOwned + Send + Sync + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
        R: Into<Command<S>> + 'static,
    {
        let handler: Handler<S> = Box::new(move |payload: Option<Payload>, state, cx| {
            match payload
                .ok_or_else(|| Error::new(ErrorCode::Route, "it was sent no item"))
                .and_then(Payload::into_item)
            {
                Ok(item) => Box::pin(run(item, state, cx).map_ok(R::into)),
                Err(error) => Box::pin(std::future::ready(Err(error))),
            }
        });
        self.add(Shape::new("worker", name), Some(ItemType::of::<T>()), handler)
    }

    /// Adds a graph with a state of its own as a node. `enter` makes its first state, and `leave`
    /// turns its last into an update.
    pub fn subgraph<C: State>(
        self,
        name: &str,
        graph: Graph<C>,
        enter: impl Fn(&S) -> C + Send + Sync + 'static,
        leave: impl Fn(C) -> S::Update + Send + Sync + 'static,
    ) -> Self {
        let (shape, exits) = (graph.shape().clone().renamed("graph", name), graph.0.exits.clone());
        let leave = Arc::new(leave);
        let handler: Handler<S> = Box::new(move |_, state, mut cx| {
            let (graph, leave, first) = (graph.clone(), leave.clone(), enter(&state));
            Box::pin(async move {
                let end = graph.0.run_steps(first, None, cx.child(path::GRAPH)).await?;
                let routes = end.exits.into_iter().map(|node| Route::Goto(node.into())).collect();
                Ok(Command { update: leave(end.state), routes })
            })
        });
        self.add(shape, None, handler).routes(name, exits)
    }

    /// Says what a node [invokes](Graph::invoke), so that drawings show it and resumes check it.
    pub fn contains(self, node: &str, inner: Shape) -> Self {
        self.set(node, move |_, shape| *shape = Shape { name: std::mem::take(&mut shape.name), ..inner })
    }

    /// Whether a node of this name has been added.
    pub fn has_node(&self, name: &str) -> bool {
        self.0.nodes.iter().any(|node| node.shape.name == name)
    }

    /// Runs `node` first. Several first nodes run at once.
    pub fn start_at(self, node: &str) -> Self {
        self.edge(START, node)
    }

    /// Runs `to` after `from`. Several edges from one node run their targets at once.
    pub fn edge(self, from: &str, to: &str) -> Self {
        self.link(from, LinkKind::Edge, [to], Vec::new(), None)
    }

    /// A conditional edge: after `from`'s step, runs the targets whose key equals `choose(&state)`.
    /// A value that equals no key fails the run.
    pub fn branch<K, N>(
        self,
        from: &str,
        choose: impl Fn(&S) -> K + Send + Sync + 'static,
        targets: impl IntoIterator<Item = (K, N)>,
    ) -> Self
    where
        K: PartialEq + Debug + Send + Sync + 'static,
        N: AsRef<str>,
    {
        let (keys, targets): (Vec<K>, Vec<N>) = targets.into_iter().unzip();
        let labels = keys.iter().map(|key| format!("{key:?}").trim_matches('"').to_owned()).collect();
        let selector: BranchSelector<S> = Box::new(move |state, take| {
            let choice = choose(state);
            match keys
                .iter()
                .enumerate()
                .filter(|(_, key)| **key == choice)
                .map(|(index, _)| take(index))
                .count()
            {
                0 => {
                    Err(Error::new(ErrorCode::Route, format_args!("its branch has no target for {choice:?}")))
                }
                _ => Ok(()),
            }
        });
        self.link(from, LinkKind::Branch, targets, labels, Some(selector))
    }

    /// Declares where `from`'s commands may [go](Command::goto) or [send](Command::send).
    pub fn routes(self, from: &str, targets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.link(from, LinkKind::Route, targets, Vec::new(), None)
    }

    /// Declares which nodes of the parent graph `from`'s commands may [exit](Command::exit) to.
    pub fn exits(self, from: &str, parent_nodes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.link(from, LinkKind::Exit, parent_nodes, Vec::new(), None)
    }

    /// Tries a node again when it fails.
    pub fn retry(self, node: &str, retry: Retry) -> Self {
        self.set(node, move |settings, _| settings.retry = Some(retry))
    }

    /// Fails each try of a node that takes longer than `limit`.
    pub fn timeout(self, node: &str, limit: Duration) -> Self {
        self.set(node, move |settings, _| settings.timeout = Some(limit))
    }

    /// Stops as waiting before each step that would run `node`, until the run is resumed.
    pub fn pause_before(self, node: &str) -> Self {
        self.set(node, |settings, _| settings.pause_before = true)
    }

    /// Stops as waiting after each step that ran `node`, until the run is resumed.
    pub fn pause_after(self, node: &str) -> Self {
        self.set(node, |settings, _| settings.pause_after = true)
    }

    /// Lets other branches take further steps while a slow node runs. Its update is applied once
    /// they can go no further, so the result still does not depend on timing.
    pub fn background(self, node: &str) -> Self {
        self.set(node, |settings, _| settings.background = true)
    }

    /// Ends a run as `step_limit` after this many steps. The default is 10,000.
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self(GraphDefinition { step_limit, ..self.0 })
    }

    /// Runs at most this many of a step's tasks at once. By default there is no limit.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self(GraphDefinition { concurrency, ..self.0 })
    }

    /// Lets a step outlive up to `max_failures` failures of these nodes. `recover` makes an update of each,
    /// given the state and the task's position in its step, and the task goes on along its edges.
    ///
    /// One more, or that of every task, fails the run with every cause, and a resume runs all that failed again.
    pub fn tolerate(
        self,
        nodes: impl IntoIterator<Item = impl AsRef<str>>,
        max_failures: usize,
        recover: impl Fn(&S, usize, &Error) -> S::Update + Send + Sync + 'static,
    ) -> Self {
        self.tolerate_with_names(nodes, max_failures, move |state, index, _, error| {
            recover(state, index, error)
        })
    }

    /// As [`tolerate`](Self::tolerate), but `recover` also gets the name of the task's node.
    pub fn tolerate_with_names(
        self,
        nodes: impl IntoIterator<Item = impl AsRef<str>>,
        max_failures: usize,
        recover: impl Fn(&S, usize, &str, &Error) -> S::Update + Send + Sync + 'static,
    ) -> Self {
        let builder = nodes
            .into_iter()
            .fold(self, |builder, node| builder.set(node.as_ref(), |settings, _| settings.tolerated = true));
        Self(GraphDefinition {
            tolerance: Some(Tolerance { max_failures, recover: Box::new(recover) }),
            ..builder.0
        })
    }

    /// Checks the wiring, and reports every mistake in it.
    pub fn build(self) -> Result<Graph<S>, BuildError> {
        super::engine::compile::compile(self.0).map(|compiled| Graph(Arc::new(compiled)))
    }

    fn add(mut self, shape: Shape, takes: Option<ItemType>, handler: Handler<S>) -> Self {
        self.0.nodes.push(NodeDefinition { shape, handler, takes });
        self
    }

    fn set(mut self, node: &str, setting: impl FnOnce(&mut Settings, &mut Shape) + Send + 'static) -> Self {
        self.0.settings.push((node.to_owned(), Box::new(setting)));
        self
    }

    fn link(
        mut self,
        from: &str,
        kind: LinkKind,
        to: impl IntoIterator<Item = impl AsRef<str>>,
        labels: Vec<String>,
        selector: Option<BranchSelector<S>>,
    ) -> Self {
        let to: Vec<String> = to.into_iter().map(|name| name.as_ref().to_owned()).collect();
        if !to.is_empty() || selector.is_some() {
            self.0.links.push((Link { from: from.to_owned(), kind, to, labels }, selector));
        }
        self
    }
}

impl<S: State> Debug for GraphBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder").field("nodes", &self.0.nodes.len()).finish_non_exhaustive()
    }
}
