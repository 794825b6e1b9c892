use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::{Bytes, StoreError};
use crate::Status;

/// Work that has been accepted for threads, and is not yet in their journals. Any process may write
/// to it, whoever owns the thread. An entry is identified by its thread, its kind and its key.
///
/// A store with an inbox must also refuse to [claim](super::Checkpointer::claim) a thread that has an
/// [`EntryKind::Moved`], and implement [`Lease::import`](super::Lease::import). A failed append that a
/// read does not show must be safe to repeat.
#[async_trait]
pub trait Inbox: Send + Sync {
    /// Adds `entry` after the thread's others, durably, unless it is there already. Any other kind
    /// fails with [`StoreError::Moved`] if the thread has an [`EntryKind::Moved`].
    async fn insert_entry(&self, thread: &str, entry: &InboxEntry) -> Result<(), StoreError>;

    /// The thread's entries, in the order of their insertion.
    async fn list_entries(&self, thread: &str) -> Result<Vec<InboxEntry>, StoreError>;

    /// Increments the entry's `attempt_count`, and returns it. `None` if the entry has been deleted.
    async fn count_attempt(&self, thread: &str, entry: &InboxEntry) -> Result<Option<u32>, StoreError>;

    /// Deletes the entry unless its `attempt_count` is above `max_attempt_count`. Returns whether it did.
    async fn delete_entry(
        &self,
        thread: &str,
        entry: &InboxEntry,
        max_attempt_count: u32,
    ) -> Result<bool, StoreError>;

    /// One item for each running thread with no live owner, and one for each entry that is due: a cancel,
    /// or else an entry whose thread has no live owner and whose `wake_time` has passed. A message for a
    /// waiting thread is not due, and nor is an [`EntryKind::Moved`].
    ///
    /// Servers call this every second, so it must not read the threads that are idle.
    async fn list_pending_threads(&self) -> Result<Vec<PendingThread>, StoreError>;

    /// Sends `payload` to the subscribers in all processes. Delivery is in order, but not guaranteed.
    async fn publish(&self, payload: &str) -> Result<(), StoreError>;

    /// Receives what is published from now on.
    async fn subscribe(&self) -> Result<Notifications, StoreError>;
}

/// The receiving side of [`Inbox::publish`].
pub type Notifications = broadcast::Receiver<Arc<str>>;

/// One item of accepted work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InboxEntry {
    /// What it asks for.
    pub kind: EntryKind,
    /// Makes its insertion idempotent.
    pub key: String,
    /// Opaque to the store.
    pub body: Bytes,
    /// When it becomes due, in whole milliseconds. `None` means at once.
    pub wake_time: Option<SystemTime>,
    /// How often a process has begun to apply it.
    pub attempt_count: u32,
}

/// What an [`InboxEntry`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryKind {
    /// A new run. Its key is the message's id.
    Message,
    /// Answers to open questions.
    Answer,
    /// A resume with no answer. Its key is the thread's [transition count](crate::History::count_transitions).
    Resume,
    /// The cancellation of a run. Its key is the thread's transition count.
    Cancel,
    /// The end of a sleep. Its key is the id of the sleep's question.
    Wake,
    /// A report to another system of the stop that follows a transition count. Its key is that count, a dot and the attempt's number.
    Notification,
    /// Nothing more: the thread is in another store.
    Moved,
}

/// A reason to look at a thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PendingThread {
    /// The thread's id.
    pub id: String,
    /// Differs for another reason: the entry's sequence number, or when the status was set.
    pub version: i64,
}

/// A thread that is being moved, for [`Lease::import`](super::Lease::import).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportedThread {
    /// All its records.
    pub records: Vec<Bytes>,
    /// Its status, if it has records.
    pub status: Option<Status>,
    /// When that was set.
    pub updated: SystemTime,
    /// Its inbox.
    pub entries: Vec<InboxEntry>,
}

impl InboxEntry {
    /// An entry that is due at once.
    pub fn new(kind: EntryKind, key: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { kind, key: key.into(), body: body.into(), wake_time: None, attempt_count: 0 }
    }

    /// Whether its `wake_time` has passed.
    pub fn is_due(&self) -> bool {
        self.wake_time.is_none_or(|time| time <= SystemTime::now())
    }
}

impl std::fmt::Display for EntryKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for EntryKind {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .map_err(|error| StoreError::Backend(format!("an inbox entry cannot be read: {error}")))
    }
}
