use consort_core::RunError;
use consort_core::store::StoreError;

/// Why a request was refused, or why its outcome is not known.
///
/// After a [`StoreError::Backend`] the request may have been stored, so repeat a message with the same key. After any other
/// error from [`submit`](crate::Dispatcher::submit), it has not been.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DispatchError {
    /// The thread refused it, or the store failed.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The store, whose type is named, cannot hold accepted work.
    #[error("the store `{0}` has no inbox, so it cannot be served; implement `Checkpointer::get_inbox`")]
    NoInbox(&'static str),
    /// No team has this name.
    #[error("there is no team `{name}`; there is: {}", known.join(", "))]
    UnknownTeam {
        /// The name that was given.
        name: String,
        /// The names of the teams.
        known: Vec<String>,
    },
    /// A team of this name has been added already.
    #[error("two teams are called `{0}`; rename one")]
    DuplicateTeam(String),
    /// The thread with this id belongs to another team.
    #[error("thread `{0}` belongs to another team")]
    OtherTeam(String),
    /// The idempotency key has been used for another message.
    #[error("this Idempotency-Key was used for another message")]
    KeyReused,
    /// [`Options::max_runs`](crate::Options::max_runs) has been reached.
    #[error("the server has {0} runs already; try again soon")]
    TooManyRuns(usize),
    /// [`Options::max_queued`](crate::Options::max_queued) has been reached.
    #[error("{0} messages wait for this thread already")]
    QueueFull(usize),
    /// A request was meant for an earlier version of the thread.
    #[error("thread `{0}` has changed since it was read; read it again")]
    ThreadChanged(String),
    /// The thread with this id has no run to cancel.
    #[error("thread `{0}` has no run that a server is executing")]
    NotRunning(String),
    /// The message with this id is not in the queue.
    #[error("message `{0}` is not queued: it has started, or it was withdrawn or removed")]
    NotQueued(String),
    /// The message with this id has left the queue without running, or its thread has been removed.
    #[error("message `{0}` was withdrawn from the queue, or its thread was removed")]
    Withdrawn(String),
    /// The dispatcher is shutting down.
    #[error(
        "the server is shutting down; what it had accepted continues on another server, or when it starts again"
    )]
    ShuttingDown,
}

impl DispatchError {
    /// Whether the store failed, so that the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Run(RunError::Store(StoreError::Backend(_) | StoreError::Busy(_) | StoreError::Stale(_)))
        )
    }
}

impl From<StoreError> for DispatchError {
    fn from(error: StoreError) -> Self {
        Self::Run(error.into())
    }
}

impl From<consort_core::Error> for DispatchError {
    fn from(error: consort_core::Error) -> Self {
        Self::Run(error.into())
    }
}
