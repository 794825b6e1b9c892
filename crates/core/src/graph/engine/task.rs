use std::sync::Arc;

use thin_vec::ThinVec;

use super::edges::NodeId;
use crate::Payload;
use crate::context::TaskId;
use crate::graph::command::Route;

/// A node that is due to run.
#[derive(Clone)]
pub(in crate::graph) struct Task {
    pub(in crate::graph) node: NodeId,
    pub(in crate::graph) item: Option<Payload>,
    /// The nodes that fanned out before this task, outermost first.
    pub(in crate::graph) via: Option<Arc<[NodeId]>>,
    /// It is waiting for other branches.
    pub(in crate::graph) held: bool,
    /// For a background task: the step at which it started, and its index then.
    pub(in crate::graph) since: Option<(u64, u32)>,
}

impl Task {
    pub(in crate::graph) fn get_origins(&self) -> &[NodeId] {
        self.via.as_deref().unwrap_or_default()
    }

    pub(in crate::graph) fn id(&self, step: u64, index: usize) -> TaskId {
        let (step, index) = self.since.unwrap_or((step, index as u32));
        TaskId { step, index, node: self.node }
    }
}

pub(in crate::graph) fn get_shared_origins<'a>(one: &'a [NodeId], other: &[NodeId]) -> &'a [NodeId] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}

/// A task that has run, after its update has been taken from its command.
#[derive(Clone)]
pub(in crate::graph) struct CompletedTask {
    pub(in crate::graph) node: NodeId,
    pub(in crate::graph) via: Option<Arc<[NodeId]>>,
    pub(in crate::graph) routes: ThinVec<Route>,
}
