use crate::store::StoreError;
use crate::{Error, Reason};

/// Why a request about a thread was refused. Nothing has run, and the thread is as it was.
///
/// What goes wrong once a run has begun is its [`Outcome`](crate::Outcome).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The store failed, or the thread is busy.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The runner was given no store.
    #[error(
        "the runner has no store, so it has kept no thread; give it one, such as `.store(MemoryStore::default())`"
    )]
    NoStore,
    /// The store has no such thread.
    #[error("there is no thread `{0}` in this store")]
    NoSuchThread(String),
    /// The id is empty or too long, or could not be given on a command line.
    #[error(
        "{0:?} cannot be a thread's id: use 1 to 256 bytes, with no control characters, no `-` in front and no space at either end"
    )]
    BadThreadId(String),
    /// A fork or an import would overwrite a thread.
    #[error("thread `{0}` already exists; choose another id")]
    ThreadExists(String),
    /// The thread has no step with this number.
    #[error("there is no step {step}: the thread has steps 1 to {last}")]
    NoSuchStep {
        /// The step asked for.
        step: usize,
        /// The thread's last step.
        last: usize,
    },
    /// A new run cannot start while the latest one has open questions.
    #[error("thread `{0}` is waiting for an answer; answer it, or abandon that run")]
    Waiting(String),
    /// The thread has other runs than the caller expected.
    #[error("thread `{0}` has been continued by someone else meanwhile")]
    Overtaken(String),
    /// The latest run was abandoned.
    #[error("the latest run of thread `{0}` was abandoned; start a new one")]
    Abandoned(String),
    /// A runner with no thread id was given messages by two tasks, which may serve different users.
    #[error(
        "this runner has no thread id, and another task has already used its conversation; call `runner.clone().thread(id)` for each conversation"
    )]
    SharedRunner,
    /// An answer has the wrong id or value.
    #[error("{0}")]
    BadAnswer(String),
    /// The context differs from the one that the thread began with.
    #[error(
        "thread `{0}` began with another context, and a thread's context cannot change; use a new thread"
    )]
    ContextChanged(String),
    /// The unfinished run needs something that the program no longer has. Each string names one change.
    #[error("the run began under another shape: {}; undo that, or abandon the run", format_changes(.0))]
    ShapeChanged(Vec<String>),
    /// The input or the stored values do not fit the program's types.
    #[error("{0}")]
    Unfit(Reason),
}

impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        Self::Unfit(error.reason().clone())
    }
}

fn format_changes(changes: &[String]) -> String {
    const MAX_LISTED_CHANGES: usize = 8;
    match changes.split_at_checked(MAX_LISTED_CHANGES) {
        Some((shown, rest)) if !rest.is_empty() => format!("{}, and {} more", shown.join(", "), rest.len()),
        _ => changes.join(", "),
    }
}
