//! What a graph's builder declares about its nodes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::edges::{BranchSelector, OutEdges};
use crate::journal::ItemType;
use crate::{Command, Context, Error, Link, Payload, Result, Retry, Shape, State};

pub(in crate::graph) type Handler<S> =
    Box<dyn Fn(Option<Payload>, Arc<S>, Context) -> BoxFuture<'static, Result<Command<S>>> + Send + Sync>;

pub(in crate::graph) struct Node<S: State> {
    pub(in crate::graph) handler: Handler<S>,
    /// What it must be sent, if it is a worker.
    pub(in crate::graph) takes: Option<ItemType>,
    pub(in crate::graph) out_edges: OutEdges<S>,
    pub(in crate::graph) settings: Settings,
}

#[derive(Default)]
pub(in crate::graph) struct Settings {
    pub(in crate::graph) retry: Option<Retry>,
    pub(in crate::graph) timeout: Option<Duration>,
    pub(in crate::graph) pause_before: bool,
    pub(in crate::graph) pause_after: bool,
    pub(in crate::graph) background: bool,
    pub(in crate::graph) tolerated: bool,
}

/// How many failures one step may tolerate, and what becomes of each.
pub(in crate::graph) struct Tolerance<S: State> {
    pub(in crate::graph) max_failures: usize,
    pub(in crate::graph) recover: Box<Recover<S>>,
}

type Recover<S> = dyn Fn(&S, usize, &str, &Error) -> <S as State>::Update + Send + Sync;

pub(in crate::graph) struct GraphDefinition<S: State> {
    pub(in crate::graph) nodes: Vec<NodeDefinition<S>>,
    pub(in crate::graph) links: Vec<(Link, Option<BranchSelector<S>>)>,
    pub(in crate::graph) settings: Vec<(String, Setting)>,
    pub(in crate::graph) step_limit: u64,
    pub(in crate::graph) concurrency: usize,
    pub(in crate::graph) tolerance: Option<Tolerance<S>>,
}

pub(in crate::graph) struct NodeDefinition<S: State> {
    pub(in crate::graph) shape: Shape,
    pub(in crate::graph) handler: Handler<S>,
    pub(in crate::graph) takes: Option<ItemType>,
}

pub(in crate::graph) type Setting = Box<dyn FnOnce(&mut Settings, &mut Shape) + Send>;
