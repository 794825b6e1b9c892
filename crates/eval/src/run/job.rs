//! An examiner's work as a run of its own, so that its calls are journalled and counted.

use consort_agent::{AgentHandle, Context, Reply, Report, Result, Runner, from_fn};
use consort_core::{ErrorCode, History, RunError};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A runner whose report has the value of `work` as its data.
pub(crate) fn runner<T: Serialize, F>(
    name: &str,
    work: impl Fn(Context) -> F + Send + Sync + 'static,
) -> Runner<AgentHandle>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    Runner::new(from_fn(name, move |_, cx| {
        let work = work(cx);
        async {
            let mut reply = Reply::default();
            reply.data = Some(serde_json::to_value(work.await?)?);
            Ok(reply)
        }
    }))
}

/// The job's value, or why it has none.
pub(crate) fn value<T: DeserializeOwned>(report: Report) -> Result<T, String> {
    let data = report.data.ok_or(report.error.unwrap_or(report.stop_reason))?;
    serde_json::from_value(data).map_err(|error| error.to_string())
}

/// `None` if the thread has not begun.
pub(super) async fn history(runner: &Runner<AgentHandle>) -> Result<Option<History>, RunError> {
    match runner.history().await {
        Err(RunError::NoSuchThread(_)) => Ok(None),
        history => history.map(Some),
    }
}

/// A store that fails says nothing about the trial, and ends the evaluation.
pub(super) fn check_store(report: &Report) -> Result<(), RunError> {
    let failure = report.error.clone().filter(|_| report.has_error_code(ErrorCode::Store));
    failure.map_or(Ok(()), |problem| Err(consort_core::store::StoreError::Backend(problem).into()))
}
