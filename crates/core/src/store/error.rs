/// Why a store could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Someone else owns the thread.
    #[error("thread `{0}` is busy: another run owns it; wait for that run, or stop it")]
    Busy(String),
    /// The writer no longer owns the thread.
    #[error("thread `{0}` was taken over by another owner, so this run can no longer write to it")]
    Stale(String),
    /// The thread has been moved to another store.
    #[error(
        "thread `{0}` has been moved to another store; use it there, or repeat the move if that was interrupted"
    )]
    Moved(String),
    /// A record is damaged or missing.
    #[error(
        "record {index} of thread `{thread}` is corrupt ({cause}); restore it from a backup, or remove the thread"
    )]
    Corrupt {
        /// The thread. No other is affected.
        thread: String,
        /// The record's position, from 0.
        index: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// It was written by a later release.
    #[error("{what} is in format {found}, but this Consort reads up to format {known}; upgrade Consort")]
    NewerFormat {
        /// The store or the thread.
        what: String,
        /// Its format.
        found: u32,
        /// The latest format known here.
        known: u32,
    },
    /// The disk, the network or the database failed.
    #[error("{0}")]
    Backend(String),
}
