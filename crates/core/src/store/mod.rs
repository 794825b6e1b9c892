//! Where journals are kept.

mod error;
mod inbox;
mod memory;
mod query;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
pub use bytes::Bytes;
pub use error::StoreError;
pub use inbox::{EntryKind, ImportedThread, Inbox, InboxEntry, Notifications, PendingThread};
pub use memory::MemoryStore;
pub use query::{Query, ThreadCalls};

use crate::Status;
pub use crate::journal::IndexUpdate;

/// The range of every record.
pub const ALL: Range<usize> = 0..usize::MAX;

/// How long the threads of an owner that has stopped responding stay its own, unless its store is told otherwise.
pub const DEFAULT_LEASE_TIMEOUT: Duration = Duration::from_secs(15);

/// Limits a lease timeout to what a store's heartbeat can keep: from 100 ms to one day.
pub fn clamp_lease_timeout(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_millis(100), Duration::from_secs(86_400))
}

/// A store of journals: for each thread, a list of opaque records that only grows.
///
/// The `testing` feature has a conformance suite that checks everything promised here.
#[async_trait]
pub trait Checkpointer: Send + Sync + 'static {
    /// Makes the caller the thread's one owner, and returns its records: none, for a new thread.
    ///
    /// A thread whose owner has died must become free: at once, or when its lease expires. So must one
    /// for which this future is dropped. A damaged record does not fail the claim, or the thread could never be
    /// removed: it is returned empty, here and by [`read`](Self::read).
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError>;

    /// Those of the thread's records so far whose indices are in `range`, whoever owns it. An
    /// unknown thread has none.
    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError>;

    /// The threads that have records and pass the filter, the one whose status changed last first.
    async fn list(&self, filter: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError>;

    /// Erases what removed threads have left behind, and gives their space back.
    async fn compact(&self) -> Result<(), StoreError>;

    /// As [`compact`](Self::compact), and also does what would block other processes for too long to be routine.
    async fn vacuum(&self) -> Result<(), StoreError> {
        self.compact().await
    }

    /// The store's inbox, which a server needs. By default it has none.
    fn get_inbox(&self) -> Option<&dyn Inbox> {
        None
    }

    /// The name of the store's type, for error messages.
    fn get_type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }

    /// The threads that match `query`, with their teams, in the order of [`list`](Self::list).
    ///
    /// By default this reads every thread. To avoid that, apply an [`IndexUpdate`] in each append.
    async fn query_threads(&self, query: &Query) -> Result<Vec<ThreadInfo>, StoreError> {
        Ok(scan_threads(self, query).await?.into_iter().map(|(thread, _)| thread).collect())
    }

    /// The calls of the threads that match `query`, in any order. By default this reads every thread.
    async fn query_calls(&self, query: &Query) -> Result<Vec<ThreadCalls>, StoreError> {
        let to_calls =
            |(ThreadInfo { id, team, updated, .. }, metrics)| ThreadCalls { id, team, updated, metrics };
        Ok(scan_threads(self, query).await?.into_iter().map(to_calls).collect())
    }
}

/// Returns each matching thread with the metrics of its calls.
async fn scan_threads(
    store: &(impl Checkpointer + ?Sized),
    query: &Query,
) -> Result<Vec<(ThreadInfo, Vec<u8>)>, StoreError> {
    let (terms, mut matches) = (query.list_context_terms(), Vec::new());
    for thread in store.list(Filter { status: query.status, ..Filter::ALL }).await? {
        if query.limit == Some(matches.len()) || query.since.is_some_and(|since| thread.updated < since) {
            break;
        }
        if query.id_prefix.as_ref().is_some_and(|prefix| !thread.id.starts_with(prefix)) {
            continue;
        }
        let IndexUpdate { team, context_terms, call_metrics } =
            IndexUpdate::from_records(&store.read(&thread.id, ALL).await?);
        let context_terms = context_terms.unwrap_or_default();
        if (query.team.is_none() || query.team == team)
            && terms.iter().all(|term| context_terms.contains(term))
        {
            matches.push((ThreadInfo { team, ..thread }, call_metrics));
        }
    }
    Ok(matches)
}

/// The ownership of one thread. Dropping it frees the thread, though others may not see so at once.
#[async_trait]
pub trait Lease: Send + Sync {
    /// The claimed records, if a wrapper of the store has decoded them already.
    fn take_history(&mut self) -> Option<crate::History> {
        None
    }

    /// Adds all of the records or none, and returns only once they would survive a power cut.
    /// A `status` replaces the one that [`Checkpointer::list`] shows.
    ///
    /// Ownership must be checked in the same commit, and fail with [`StoreError::Stale`].
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError>;

    /// As [`append`](Self::append), when only [`release`](Self::release) will follow. A store may do both in one commit.
    async fn append_last(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        self.append(records, status).await
    }

    /// Stores a thread that has no records here, with its age and its inbox, and deletes any
    /// [`EntryKind::Moved`] of it, all in one commit. By default only the records are stored.
    async fn import(&mut self, thread: ImportedThread) -> Result<(), StoreError> {
        if !thread.entries.is_empty() {
            return Err(StoreError::Backend(
                "the thread has queued work, and this store has no inbox".into(),
            ));
        }
        self.append(thread.records, thread.status).await
    }

    /// Frees the thread, so that anyone can claim it when this returns.
    async fn release(self: Box<Self>) -> Result<(), StoreError>;

    /// Deletes the thread's records, but not its inbox. Ownership is checked as in [`append`](Self::append).
    async fn remove(self: Box<Self>) -> Result<(), StoreError>;
}

/// What to do about a thread's present owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Claim {
    /// Fail with [`StoreError::Busy`] if it is alive.
    IfFree,
    /// Replace it, so that its next write is refused.
    TakeOver,
    /// As `IfFree`, even if the thread has been [moved](EntryKind::Moved). For moving and removing it.
    IncludingMoved,
}

/// Which threads to [list](Checkpointer::list). A store must heed every field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter<'a> {
    /// Only the thread with this id, which must be quick however many others there are.
    pub id: Option<&'a str>,
    /// Only those with this status.
    pub status: Option<Status>,
    /// No more than this many.
    pub limit: usize,
}

impl Filter<'_> {
    /// Every thread.
    pub const ALL: Self = Self { id: None, status: None, limit: usize::MAX };
}

/// A line of [`Checkpointer::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The thread's id.
    pub id: String,
    /// The status of its latest run.
    pub status: Status,
    /// When that status was set.
    pub updated: SystemTime,
    /// Whether it has a live owner.
    pub busy: bool,
    /// The team of its latest run. [`Checkpointer::list`] may leave it out.
    pub team: Option<String>,
}

impl ThreadInfo {
    /// For implementers of [`Checkpointer`].
    pub fn new(id: String, status: Status, updated: SystemTime, busy: bool) -> Self {
        Self { id, status, updated, busy, team: None }
    }
}

#[async_trait]
impl<T: Checkpointer + ?Sized> Checkpointer for Arc<T> {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        (**self).claim(thread, claim).await
    }

    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        (**self).read(thread, range).await
    }

    async fn list(&self, filter: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        (**self).list(filter).await
    }

    async fn compact(&self) -> Result<(), StoreError> {
        (**self).compact().await
    }

    async fn vacuum(&self) -> Result<(), StoreError> {
        (**self).vacuum().await
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        (**self).get_inbox()
    }

    fn get_type_name(&self) -> &'static str {
        (**self).get_type_name()
    }

    async fn query_threads(&self, query: &Query) -> Result<Vec<ThreadInfo>, StoreError> {
        (**self).query_threads(query).await
    }

    async fn query_calls(&self, query: &Query) -> Result<Vec<ThreadCalls>, StoreError> {
        (**self).query_calls(query).await
    }
}
