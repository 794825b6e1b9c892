use consort_core::store::{Checkpointer, Query, StoreError};
use consort_core::{History, RunError, Shape};
use serde::Serialize;

/// The result of [`check_deploy`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeployCheck {
    /// The number of unfinished threads that were checked.
    pub checked: usize,
    /// Those that could not be resumed.
    pub unresumable: Vec<UnresumableThread>,
}

/// An unfinished thread that a program could not resume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnresumableThread {
    /// Its id.
    pub thread: String,
    /// The error that a resume would give.
    pub reason: String,
}

/// Checks whether a program with `shape` could resume the unfinished threads that `query` selects. It writes nothing.
pub async fn check_deploy(
    store: &dyn Checkpointer,
    query: &Query,
    shape: &Shape,
) -> Result<DeployCheck, StoreError> {
    let mut check = DeployCheck::default();
    for thread in store.query_threads(query).await?.into_iter().filter(|thread| !thread.status.is_finished())
    {
        let check_history = |history: History| match history.runs().last() {
            Some(run) if !run.status().is_finished() => run.check_shape(shape),
            _ => Ok(()),
        };
        match History::load(store, &thread.id).await.and_then(check_history) {
            Ok(()) | Err(RunError::NoSuchThread(_)) => {}
            Err(RunError::Store(error @ StoreError::Backend(_))) => return Err(error),
            Err(error) => {
                check.unresumable.push(UnresumableThread { thread: thread.id, reason: error.to_string() })
            }
        }
        check.checked += 1;
    }
    Ok(check)
}
