//! The trait of events, and those that come built in.

use std::any::TypeId;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// What steps take and return. Its type is the wiring, and `#[derive(Event)]` writes this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "add `#[derive(Event, Clone, Serialize, Deserialize)]` to it"
)]
pub trait Event: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its name in the journal, in drawings and in errors. No two in one workflow may share one.
    const NAME: &'static str;
}

/// A start event that says nothing. Any event can be a workflow's start.
#[derive(crate::Event, Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Start;

/// The start event of a workflow that is an agent: the text of the user's latest message.
#[derive(crate::Event, Clone, Debug, Serialize, Deserialize)]
pub struct UserMessage(pub String);

/// Ends the workflow with this result, and cancels its other steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stop<T = ()>(pub T);

/// The [guard](crate::WorkflowBuilder::guard) accepted the user's message, for this reason.
#[derive(crate::Event, Clone, Debug, Serialize, Deserialize)]
pub struct Accepted(pub String);

/// The [guard](crate::WorkflowBuilder::guard) rejected the user's message. This explains why, to the user.
#[derive(crate::Event, Clone, Debug, Serialize, Deserialize)]
pub struct Rejected(pub String);

/// One of two. Returned, it branches; taken, either fires the step. Nest it for more than two.
#[derive(Clone, Copy, Debug)]
pub enum Either<A, B> {
    /// The first.
    Left(A),
    /// The second.
    Right(B),
}

pub(crate) const STOP: &str = "Stop";

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Event for Stop<T> {
    const NAME: &'static str = STOP;
}

impl From<&str> for UserMessage {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// An event's type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Kind {
    pub(crate) name: &'static str,
    pub(crate) id: TypeId,
    pub(crate) rust_name: &'static str,
}

impl Kind {
    pub(crate) fn of<E: Event>() -> Self {
        Self { name: E::NAME, id: TypeId::of::<E>(), rust_name: std::any::type_name::<E>() }
    }
}
