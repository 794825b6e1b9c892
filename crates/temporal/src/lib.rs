#![doc = include_str!("../README.md")]

mod activities;
mod client;
mod worker;
mod workflows;

pub use client::Temporal;
pub use worker::Worker;

/// Why work could not be sent to workers, or done by one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TemporalError {
    /// The thread refused it, or its store failed.
    #[error(transparent)]
    Run(#[from] consort_core::RunError),
    /// The server could not be reached, or a worker refused the work. What is stored can be resumed.
    #[error("{0}")]
    Temporal(String),
}

/// The innermost cause, because those around it only name Temporal's layers. A gRPC status is cut down to its message.
fn describe_cause(error: &(dyn std::error::Error + 'static)) -> String {
    use temporalio_client::errors::WorkflowGetResultError;
    use temporalio_client::tonic::Status;

    let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    match (cause.downcast_ref::<Status>(), cause.downcast_ref()) {
        (Some(status), _) | (_, Some(WorkflowGetResultError::Rpc(status))) => status.message().to_owned(),
        _ => cause.to_string(),
    }
}
