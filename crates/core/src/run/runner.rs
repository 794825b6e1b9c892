use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Program;
use super::thread_binding::ThreadBinding;
use crate::context::Extensions;
use crate::journal::Labels;
use crate::store::{Checkpointer, MemoryStore};
use crate::{Events, History, RunError, Status, threads};

/// Runs a [`Program`] on one thread. It is cheap to clone, and to point at another thread.
///
/// To serve many users, call `runner.clone().thread(id)` for each conversation. A runner that was given
/// no thread id does not share its conversation: each clone gets a new thread, and a message from a
/// second task is refused as [`RunError::SharedRunner`].
///
/// Dropping one of its futures stops the run as a crash would: the thread is freed, and can be resumed.
#[derive(Clone)]
pub struct Runner<P> {
    pub(super) program: P,
    pub(super) store: Option<Arc<dyn Checkpointer>>,
    pub(super) thread: ThreadBinding,
    pub(super) context: Option<Value>,
    pub(super) labels: Labels,
    pub(super) runs_before: Option<usize>,
    pub(super) defers_start: bool,
    pub(super) extensions: Extensions,
    pub(super) event_backlog: usize,
    pub(super) cancel: CancellationToken,
}

/// Holds for every type that [`Runner::provide`] accepts. A crate implements it a second time, with its
/// own `Marker`, for a type that would have no effect there. The call is then ambiguous, and does not compile.
pub trait Providable<Marker, T> {}

impl<T> Providable<(), T> for () {}

impl<P: Program> Runner<P> {
    /// How many events a subscriber may fall behind by, unless [`event_backlog`](Self::event_backlog) says otherwise.
    pub const EVENT_BACKLOG: usize = 4096;

    /// A runner on a new thread, which stores nothing that outlives it.
    pub fn new(program: P) -> Self {
        Self {
            program,
            store: P::REPORTS_FROM_HISTORY.then(|| Arc::new(MemoryStore::default()) as _),
            thread: ThreadBinding::generate(),
            context: None,
            labels: Labels::new(),
            runs_before: None,
            defers_start: false,
            extensions: Extensions::default(),
            event_backlog: Self::EVENT_BACKLOG,
            cancel: CancellationToken::new(),
        }
    }

    /// Keeps the thread in `store`.
    #[must_use]
    pub fn store(mut self, store: impl Checkpointer) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// Works on the thread with this id, which need not exist yet.
    #[must_use]
    pub fn thread(mut self, id: impl Into<String>) -> Self {
        self.thread.set_id(id.into());
        self
    }

    /// Says who and what the thread is about. It is fixed by the thread's first run.
    #[must_use]
    pub fn context(mut self, context: Value) -> Self {
        self.context = Some(context);
        self
    }

    /// Stores a remark with each run, for [`RunLog::label`](crate::RunLog::label).
    #[must_use]
    pub fn label(mut self, key: &str, value: impl Into<String>) -> Self {
        self.labels.insert(key.to_owned(), value.into());
        self
    }

    /// Gives every context a dependency, for [`Context::extension`](crate::Context::extension).
    #[must_use]
    pub fn provide<T: Send + Sync + 'static, Marker>(mut self, extension: T) -> Self
    where
        (): Providable<Marker, T>,
    {
        self.extensions.insert(extension);
        self
    }

    /// What [`provide`](Self::provide) has been given of this type.
    pub fn get_extension<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.extensions.get()
    }

    /// Ends runs as [`Outcome::Cancelled`](crate::Outcome::Cancelled) once `token` is cancelled.
    #[must_use]
    pub fn cancel_on(mut self, token: CancellationToken) -> Self {
        self.cancel = token;
        self
    }

    /// Sets how many events later subscribers and [handles](crate::RunHandle) may fall behind by.
    #[must_use]
    pub fn event_backlog(self, event_backlog: usize) -> Self {
        Self { event_backlog, ..self }
    }

    /// The events of this runner's later runs. The stream follows one thread, so it has no events
    /// of a clone that is pointed at another.
    pub fn subscribe(&mut self) -> Events {
        self.subscribe_with_backlog(self.event_backlog)
    }

    /// As [`subscribe`](Self::subscribe), with a backlog of its own.
    pub fn subscribe_with_backlog(&mut self, backlog: usize) -> Events {
        self.thread.subscribe(backlog)
    }

    /// The thread's id.
    pub fn thread_id(&self) -> &str {
        &self.thread.id
    }

    /// What [`label`](Self::label) has been given.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// What it runs.
    pub fn program(&self) -> &P {
        &self.program
    }

    /// Stores the start of a new run with its first commit, and not before it executes. Use it where the caller
    /// submits the input again after a crash. No [action](crate::Context::action) runs before that commit.
    #[must_use]
    pub fn defer_start_commit(mut self) -> Self {
        self.defers_start = true;
        self
    }

    /// Refuses a new run as [`RunError::Overtaken`] unless the thread has exactly this many so far.
    #[must_use]
    pub fn after_runs(mut self, runs: usize) -> Self {
        self.runs_before = Some(runs);
        self
    }

    /// The status of the latest run, without reading the thread.
    pub async fn status(&self) -> Result<Status, RunError> {
        threads::info(self.stored()?, &self.thread.id).await.map(|thread| thread.status)
    }

    /// The thread so far.
    pub async fn history(&self) -> Result<History, RunError> {
        History::load(self.stored()?, &self.thread.id).await
    }

    pub(crate) fn stored(&self) -> Result<&dyn Checkpointer, RunError> {
        self.store.as_deref().ok_or(RunError::NoStore)
    }

    /// Unlike `clone`, this keeps a generated thread id.
    pub(super) fn copy_on_same_thread(&self) -> Self {
        Self { thread: self.thread.copy_with_same_id(), ..self.clone() }
    }
}

impl<P> fmt::Debug for Runner<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("thread", &self.thread.id).finish_non_exhaustive()
    }
}
