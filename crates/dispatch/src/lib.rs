#![doc = include_str!("../README.md")]

mod admission;
mod batch;
mod claim;
mod control;
mod dispatcher;
mod error;
mod events;
mod execution;
mod local_thread;
mod log;
mod message;
mod next_action;
mod options;
mod plan;
mod queue;
mod recovery;
mod registry;
mod retry;
mod shared;
mod stored_names;
mod ticket;
mod worker;

pub use batch::{Batch, BatchDelegate, BatchError, BatchProgress, BatchRow};
pub use control::Control;
pub use dispatcher::Dispatcher;
pub use error::DispatchError;
pub use events::{NumberedEvent, Subscription};
pub use log::{LogRecord, RecoveryStep};
pub use message::Message;
pub use next_action::{NextAction, Request, decide_next_action, is_dispatched};
pub use options::Options;
pub use queue::{QueuedMessage, list_queued_answers, list_queued_messages, withdraw_message};
pub use registry::{Team, TeamRegistry};
pub use stored_names::WORKER_TEAM_LABEL;
pub use ticket::{Progress, Ticket};
