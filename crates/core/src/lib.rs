#![doc = include_str!("../README.md")]

mod context;
mod error;
mod event;
mod graph;
mod journal;
mod outcome;
mod question;
mod run;
mod shape;
mod status;
pub mod store;
mod stored_names;
mod task;
#[cfg(feature = "testing")]
pub mod testing;
pub mod threads;
pub mod trace;

pub use consort_macros::State;
pub use context::{Attempt, Context, Reporter, Selected};
pub use error::{BuildError, Error, ErrorCode, Halt, Reason, Result, RunError};
pub use event::{Event, EventData, Events, MessageId, NodeUpdate, TurnId};
pub use graph::{Change, Command, Graph, GraphBuilder, GraphProgress, Retry, State};
pub use journal::{
    AnsweredQuestion, CallKind, CallMetrics, ForkOrigin, History, Lifetime, Note, Past, Payload, RunLog, Step,
};
pub use outcome::{NotDone, Outcome};
pub use question::{Answer, Question, Responder};
pub use run::{Divergence, Program, Providable, RunHandle, Runner, replay};
/// The version of `serde` that states and effects are stored with.
pub use serde;
pub use shape::{Link, LinkKind, Shape};
pub use status::Status;
pub use stored_names::{END, START};
pub use task::{Race, TaskGroup, Work};
pub use tokio_util::sync::CancellationToken;
