//! Stored threads as recorded conversations.

use consort_agent::Report;
use consort_agent::inspect::{ThreadFilter, list_threads};
use consort_core::store::Checkpointer;
use consort_core::{History, RunError, Status};

use crate::run::{is_infrastructure_failure, is_trial_thread};
use crate::{EvalError, Scenario, Trial, digest};

/// Which stored threads to grade. Running threads, graphs' threads and the trials of evaluations are never selected.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ThreadSelection {
    /// The filters of `threads list`.
    pub filter: ThreadFilter,
    /// The maximum number of threads. They are chosen by a hash of their ids, so a second run chooses the same.
    pub sample_size: Option<usize>,
}

impl ThreadSelection {
    /// One scenario for each selected thread, named after it. It is an error if there is none.
    pub async fn load_scenarios(&self, store: &dyn Checkpointer) -> Result<Vec<Scenario>, EvalError> {
        let mut threads = list_threads(store, &self.filter).await.map_err(RunError::from)?;
        threads.retain(|thread| thread.status != Status::Running && !is_trial_thread(&thread.id));
        threads.sort_by_cached_key(|thread| digest(&thread.id));
        let mut scenarios = Vec::new();
        for thread in threads {
            if self.sample_size == Some(scenarios.len()) {
                break;
            }
            let history = match History::load(store, &thread.id).await {
                Err(RunError::NoSuchThread(_)) => continue,
                history => history?,
            };
            if history.runs().iter().all(|run| run.input::<consort_agent::Task>().is_ok()) {
                scenarios.push(Scenario::from_recording(thread.id, convert_history(&history)?));
            }
        }
        if scenarios.is_empty() {
            return Err(EvalError::Mismatch(
                "`threads` selects no thread in the store; check the filters, and which store is used".into(),
            ));
        }
        scenarios.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(scenarios)
    }
}

/// A run that waits or was cancelled is no fault of the team. An outage errors the trial if the conversation ends in it.
fn convert_history(history: &History) -> consort_core::Result<Trial> {
    let (mut trial, mut last_outage) = (Trial::from_history(history)?, None);
    for run in history.runs() {
        let report = Report::of_run(history.thread(), run)?;
        last_outage = report.error.clone().filter(|_| is_infrastructure_failure(&report));
        trial.faults.extend(report.error.filter(|_| last_outage.is_none()));
    }
    Ok(Trial { error: last_outage, ..trial })
}
