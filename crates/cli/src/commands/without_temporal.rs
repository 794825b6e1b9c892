//! Stands for `temporal.rs` in a build without that feature.

use consort_agent::{AgentHandle, Report, Runner};
use consort_dispatch::Batch;
use consort_eval::Evaluation;

use super::run::Action;
use crate::arguments::{StoreOptions, Temporal, Worker};
use crate::failure::{Exit, Failure};

pub(super) async fn work(_: Worker, _: &StoreOptions) -> Exit {
    Err(not_built())
}

pub(super) async fn send(
    _: &Temporal,
    _: &str,
    _: &Runner<AgentHandle>,
    _: Action,
) -> Result<Report, Failure> {
    Err(not_built())
}

pub(super) async fn delegate(options: &Temporal, evaluation: Evaluation) -> Result<Evaluation, Failure> {
    options.temporal.as_ref().map_or(Ok(evaluation), |_| Err(not_built()))
}

pub(super) async fn delegate_batch(options: &Temporal, batch: Batch, _: &str) -> Result<Batch, Failure> {
    options.temporal.as_ref().map_or(Ok(batch), |_| Err(not_built()))
}

fn not_built() -> Failure {
    Failure::usage("this build cannot use Temporal; install it with `--features temporal`")
}
