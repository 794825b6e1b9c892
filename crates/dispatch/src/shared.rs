//! The state that all tasks of one dispatcher share.

use std::sync::Arc;

use consort_core::store::{ALL, Checkpointer, EntryKind, Inbox, InboxEntry, StoreError};
use consort_core::{CancellationToken, History};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use crate::events::EventBuffer;
use crate::local_thread::LocalThreads;
use crate::retry::FirstAttempts;
use crate::{DispatchError, LogRecord, Options, RecoveryStep, TeamRegistry};

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Checkpointer>,
    pub(crate) teams: Mutex<Arc<TeamRegistry>>,
    pub(crate) options: Options,
    pub(crate) threads: LocalThreads,
    pub(crate) events: EventBuffer,
    pub(crate) first_attempts: FirstAttempts,
    /// One for each run that is executing here, and for each message that is queued behind one.
    pub(crate) permits: Arc<Semaphore>,
    /// Closed when a shutdown begins.
    pub(crate) tasks: TaskTracker,
    /// Cancelled when the tasks that are left must be dropped.
    pub(crate) halt: CancellationToken,
}

impl Shared {
    pub(crate) fn new(store: Arc<dyn Checkpointer>, teams: TeamRegistry, mut options: Options) -> Self {
        options.max_runs = options.max_runs.min(Semaphore::MAX_PERMITS);
        let (threads, first_attempts, tasks, halt) = Default::default();
        let (teams, permits) = (Mutex::new(Arc::new(teams)), Arc::new(Semaphore::new(options.max_runs)));
        Self {
            store,
            teams,
            options,
            threads,
            events: EventBuffer::new(),
            first_attempts,
            permits,
            tasks,
            halt,
        }
    }

    pub(crate) fn get_inbox(&self) -> Result<&dyn Inbox, DispatchError> {
        get_inbox(&*self.store)
    }

    pub(crate) fn get_teams(&self) -> Arc<TeamRegistry> {
        self.teams.lock().clone()
    }

    pub(crate) fn acquire_permit(&self) -> Result<OwnedSemaphorePermit, DispatchError> {
        self.permits
            .clone()
            .try_acquire_owned()
            .map_err(|_| DispatchError::TooManyRuns(self.options.max_runs))
    }

    /// A shutdown waits for `work`, and then drops it.
    pub(crate) fn spawn_task<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        self.tasks.spawn(self.halt.clone().run_until_cancelled_owned(work))
    }

    /// Runs `work` to its end even if the caller is dropped, so that no request is half applied.
    pub(crate) async fn run_request<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, DispatchError>> + Send + 'static,
    ) -> Result<T, DispatchError> {
        if self.tasks.is_closed() {
            return Err(DispatchError::ShuttingDown);
        }
        let interrupted = || {
            StoreError::Backend("the server stopped before it knew whether the request was stored".into())
                .into()
        };
        self.spawn_task(work).await.ok().flatten().unwrap_or_else(|| Err(interrupted()))
    }

    pub(crate) fn log_recovery(&self, thread: &str, step: RecoveryStep, reason: Option<String>) {
        (self.options.on_log)(&LogRecord::Recovery { thread: thread.to_owned(), step, reason });
    }

    pub(crate) fn log_store_failure(&self, thread: Option<&str>, error: impl ToString) {
        (self.options.on_log)(&LogRecord::StoreFailed {
            thread: thread.map(String::from),
            error: error.to_string(),
        });
    }
}

pub(crate) fn get_inbox(store: &dyn Checkpointer) -> Result<&dyn Inbox, DispatchError> {
    store.get_inbox().ok_or_else(|| DispatchError::NoInbox(store.get_type_name()))
}

pub(crate) async fn load_history(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Option<History>, StoreError> {
    History::from_records(thread, &store.read(thread, ALL).await?)
}

/// Reads a thread without claiming it. An entry is deleted only after it is in the journal, so in this order none is missed.
pub(crate) async fn read_thread(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<(Vec<InboxEntry>, Option<History>), DispatchError> {
    Ok((list_work_entries(store, thread).await?, load_history(store, thread).await?))
}

/// The thread's entries without its notifications, which do not affect what it executes.
pub(crate) async fn list_work_entries(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Vec<InboxEntry>, DispatchError> {
    let mut entries = get_inbox(store)?.list_entries(thread).await?;
    entries.retain(|entry| entry.kind != EntryKind::Notification);
    Ok(entries)
}
