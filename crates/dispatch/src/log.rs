use consort_core::Status;
use serde::Serialize;

/// Something that an operator should be able to see. It has no text of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogRecord {
    /// A run has stopped. The figures are since its start or its latest resume.
    RunStopped {
        /// The thread's id.
        thread: String,
        /// The team's name.
        team: String,
        /// How it stopped.
        status: Status,
        /// The condition, limit or kind of error that stopped it.
        stop_reason: String,
        /// How long it executed.
        seconds: f64,
        /// The input and output tokens of its model calls, if all are known.
        tokens: Option<u64>,
        /// Their cost in US dollars, if it is known for all.
        usd: Option<f64>,
    },
    /// Work that was left in the store has been dealt with.
    Recovery {
        /// The thread's id.
        thread: String,
        /// What was done.
        step: RecoveryStep,
        /// Why, unless it simply continued.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The [notifier](crate::Notifier) failed.
    NotificationFailed {
        /// The thread's id.
        thread: String,
        /// The attempt's number, from 1.
        attempt: u32,
        /// Whether another attempt follows.
        will_retry: bool,
        /// The notifier's error.
        error: String,
    },
    /// The store failed. The work is tried again.
    StoreFailed {
        /// The thread's id, if it concerns one.
        #[serde(skip_serializing_if = "Option::is_none")]
        thread: Option<String>,
        /// The store's error.
        error: String,
    },
}

/// What a [`LogRecord::Recovery`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecoveryStep {
    /// An interrupted run was resumed.
    Resumed,
    /// An interrupted run was ended by a stored cancel.
    Cancelled,
    /// A run cannot be resumed, and was ended as failed.
    Failed,
    /// A queued message was refused by its thread, and deleted.
    Dropped,
    /// The thread cannot be executed by this process, and is left as it is.
    Skipped,
}
