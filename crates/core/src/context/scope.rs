//! A context's position in its run. A graph's tasks share one frame and compute their paths only on
//! demand, so a step that records nothing allocates nothing for its context.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Extensions, Run};
use crate::journal::path::format_task_path;
use crate::journal::{Body, CallMetrics, Head, Record};
use crate::{Error, Event, EventData, Result, TurnId};

#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) frame: Arc<Frame>,
    pub(crate) task: Option<TaskId>,
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) run: Arc<Run>,
    pub(crate) path: String,
    /// Sorts as the work was declared, however it was timed.
    pub(crate) order: Vec<u64>,
    pub(crate) names: Arc<[String]>,
    pub(crate) extensions: Extensions,
    /// The node names of the innermost graph, if this is inside one.
    pub(crate) nodes: Option<Arc<[String]>>,
    /// The innermost node that this is inside.
    pub(crate) node: Option<Arc<str>>,
    /// The prefix of `path` that names the innermost agent call or node execution. 0 outside any.
    pub(crate) turn_path_length: usize,
    /// This code may run again in this process, so what it records must be found again.
    pub(crate) may_repeat: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TaskId {
    pub(crate) step: u64,
    pub(crate) index: u32,
    pub(crate) node: u32,
}

impl Frame {
    pub(crate) fn task_path(&self, task: TaskId) -> String {
        format_task_path(&self.path, task.step, task.index, self.node_name(task))
    }

    /// A task's result is valid only if nothing inside the task has halted.
    pub(crate) fn check<T>(&self, task: TaskId, result: Result<T>) -> Result<T> {
        result
            .and_then(|value| self.run.check_can_proceed(|| self.task_path(task)).map(|()| value))
            .map_err(|error| self.attribute_error(task, error))
    }

    /// The halt that stopped a task, or else its failure under its name.
    #[cold]
    pub(crate) fn attribute_error(&self, task: TaskId, error: Error) -> Error {
        let (path, name) = (self.task_path(task), self.node_name(task));
        if let Some(halt) = self.run.find_halt_inside(&path) {
            return halt;
        }
        if error.is_halt() {
            return self.run.record_halt(&path, error);
        }
        self.send_event(Some(task), || EventData::NodeFailed {
            node: name.to_owned(),
            error: error.to_string(),
        });
        error.context(name)
    }

    #[inline]
    pub(crate) fn send_event(&self, task: Option<TaskId>, create_data: impl FnOnce() -> EventData) {
        self.run.send_event(|| self.create_event(task, create_data()));
    }

    pub(super) fn create_event(&self, task: Option<TaskId>, data: EventData) -> Event {
        let (node, turn_path) = match task {
            Some(task) => (Some(self.node_name(task).into()), Cow::Owned(self.task_path(task))),
            None => (self.node.clone(), Cow::Borrowed(&self.path[..self.turn_path_length])),
        };
        let turn_id = (!turn_path.is_empty()).then(|| TurnId(self.run.hash_path(&turn_path)));
        Event { path: self.names.clone(), node, turn_id, ..Event::new(data) }
    }

    pub(crate) fn node_name(&self, task: TaskId) -> &str {
        self.nodes.as_ref().map_or("", |nodes| &nodes[task.node as usize])
    }

    /// Whether a record made here would be of any use.
    pub(crate) fn records(&self) -> bool {
        self.may_repeat || self.run.has_journal()
    }

    /// Whether code that ran here before may have left records.
    pub(crate) fn may_find_records(&self) -> bool {
        self.may_repeat || self.run.is_resumed()
    }

    /// Queues the record that `create_head` begins, and returns `value` as a resume will read it.
    pub(crate) fn record_value<T: Serialize + DeserializeOwned>(
        &self,
        create_head: impl FnOnce() -> Head,
        value: T,
    ) -> Result<T> {
        if !self.records() {
            return Ok(value);
        }
        let (body, value) = Body::encode_and_decode(&value)?;
        self.run.record(Record::new(create_head(), body), self.may_repeat).map(|()| value)
    }

    /// Queues a record for the next commit. `make` is not called if nothing would keep it.
    pub(crate) fn record(&self, make: impl FnOnce() -> Result<Record>) -> Result<()> {
        if self.records() { self.run.record(make()?, self.may_repeat) } else { Ok(()) }
    }
}

impl Scope {
    pub(crate) fn root(run: Arc<Run>, extensions: Extensions) -> Self {
        let (path, order, names) = Default::default();
        Self::of(Frame {
            run,
            path,
            order,
            names,
            extensions,
            nodes: None,
            node: None,
            turn_path_length: 0,
            may_repeat: false,
        })
    }

    pub(crate) fn of(frame: Frame) -> Self {
        Self { frame: Arc::new(frame), task: None }
    }

    /// A frame for this scope alone.
    pub(crate) fn to_frame(&self) -> Frame {
        let mut frame = Frame::clone(&self.frame);
        if let Some(task) = self.task {
            (frame.path, frame.order) = (self.frame.task_path(task), self.order());
            (frame.node, frame.turn_path_length) =
                (Some(self.frame.node_name(task).into()), frame.path.len());
        }
        frame
    }

    pub(crate) fn path(&self) -> Cow<'_, str> {
        self.task.map_or(Cow::Borrowed(&self.frame.path), |task| self.frame.task_path(task).into())
    }

    pub(crate) fn order(&self) -> Vec<u64> {
        let task = self.task.iter().flat_map(|task| [task.step, task.index.into()]);
        self.frame.order.iter().copied().chain(task).collect()
    }

    /// To be called before doing something new here. See [`Run::check_can_proceed`].
    pub(crate) fn check_can_proceed(&self) -> Result<()> {
        self.frame.run.check_cancel()?;
        self.frame.run.check_can_proceed(|| self.path().into_owned())
    }

    /// Halts this scope and all around it.
    pub(crate) fn record_halt(&self, halt: Error) -> Error {
        self.frame.run.record_halt(&self.path(), halt)
    }

    pub(crate) fn send_event(&self, create_data: impl FnOnce() -> EventData) {
        self.frame.send_event(self.task, create_data);
    }

    pub(super) fn note(
        &self,
        path: Option<String>,
        order: Vec<u64>,
        kind: &str,
        metrics: Option<&CallMetrics>,
        note: &impl Serialize,
    ) -> Result<()> {
        self.frame.record(|| {
            let call = metrics.map(CallMetrics::encode).transpose()?.map(Into::into);
            let head =
                Head::Note { path, kind: kind.to_owned(), names: self.frame.names.to_vec(), order, call };
            Ok(Record::new(head, Body::of(note)?))
        })
    }
}
