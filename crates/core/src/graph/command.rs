//! What a node returns: an update, and perhaps where to go next.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use crate::{Payload, State};

/// An update to the state, together with the nodes to run next.
///
/// Targets must be declared with [`routes`](crate::GraphBuilder::routes). A command that names any
/// replaces its node's edges for that step; one that names none follows them.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
#[must_use]
pub struct Command<S: State> {
    pub(super) update: S::Update,
    /// One word wide, because a command is moved several times in every step.
    pub(super) routes: ThinVec<Route>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Route {
    Goto(Cow<'static, str>),
    Send { to: Cow<'static, str>, items: Vec<Payload> },
    Exit(Cow<'static, str>),
}

impl<S: State> Command<S> {
    /// Updates the state, and follows the node's edges.
    pub fn new(update: S::Update) -> Self {
        Self { update, routes: ThinVec::new() }
    }

    /// Runs `node` next, or ends this branch if that is [`END`](crate::END).
    pub fn goto(node: impl Into<Cow<'static, str>>) -> Self {
        Self::new(S::update()).and_goto(node)
    }

    /// Runs a [`worker`](crate::GraphBuilder::worker) once for each item, all in the next step.
    /// With no items, the run goes straight on along the worker's edges.
    pub fn send<T>(worker: impl Into<Cow<'static, str>>, items: impl IntoIterator<Item = T>) -> Self
    where
        T: Serialize + Send + Sync + 'static,
    {
        Self::new(S::update()).and_send(worker, items)
    }

    /// Ends this subgraph after the current step, and goes to a node of its parent. Declare it with
    /// [`exits`](crate::GraphBuilder::exits).
    pub fn exit(parent_node: impl Into<Cow<'static, str>>) -> Self {
        Self { update: S::update(), routes: thin_vec::thin_vec![Route::Exit(parent_node.into())] }
    }

    /// Also runs `node`.
    pub fn and_goto(mut self, node: impl Into<Cow<'static, str>>) -> Self {
        self.routes.push(Route::Goto(node.into()));
        self
    }

    /// Also [sends](Self::send) these items.
    pub fn and_send<T>(
        mut self,
        worker: impl Into<Cow<'static, str>>,
        items: impl IntoIterator<Item = T>,
    ) -> Self
    where
        T: Serialize + Send + Sync + 'static,
    {
        let items = items.into_iter().map(Payload::new).collect();
        self.routes.push(Route::Send { to: worker.into(), items });
        self
    }

    /// Sets the update.
    pub fn update(mut self, update: S::Update) -> Self {
        self.update = update;
        self
    }
}

impl<S: State> From<()> for Command<S> {
    fn from((): ()) -> Self {
        Self::new(S::update())
    }
}

impl<S: State> fmt::Debug for Command<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("routes", &self.routes).finish_non_exhaustive()
    }
}
