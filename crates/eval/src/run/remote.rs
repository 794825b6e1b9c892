//! Trials that are run by other processes. Only ids go to those: the rest is in the store that all share.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use consort_agent::{AgentHandle, Report, Runner};
use consort_core::store::Checkpointer;
use consort_core::{CancellationToken, History};
use serde::{Deserialize, Serialize};

use super::context::{EvaluationContext, TrialTask, compute_team_fingerprint};
use super::{Evaluation, job};
use crate::{EvalError, Suite, Trial, digest};

/// The others set the pace, so this only bounds how many trials wait for them.
const MAX_DELEGATED_TRIALS: usize = 256;

/// Names one trial of one evaluation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrialId {
    evaluation: String,
    /// Of the team, the scenario and the examiners together.
    fingerprint: String,
    number: u32,
}

/// Gets trials to an [`Examiner`] in some other process.
#[async_trait]
pub trait Delegate: Send + Sync + 'static {
    /// Returns once the trial has been run, or has stopped because of `cancel`.
    async fn run(&self, trial: &TrialId, cancel: &CancellationToken) -> Result<(), String>;
}

/// Runs single trials of one suite and team, for an evaluation in another process.
pub struct Examiner {
    context: EvaluationContext,
    scenarios: HashMap<String, usize>,
}

impl Evaluation {
    /// Has its trials run elsewhere. Its team's store and its journal must be the one store that the examiners there use.
    pub fn delegating(mut self, delegate: impl Delegate) -> Self {
        self.context.delegate = Some(Arc::new(delegate));
        self
    }
}

impl Examiner {
    /// `version` is what the evaluation gives [`Evaluation::resuming`].
    pub fn new(suite: Suite, team: Runner<AgentHandle>, version: &str) -> Self {
        let mut context = Evaluation::new(suite, team).context;
        context.team_fingerprint = compute_team_fingerprint(context.team.as_ref(), version);
        let scenarios = (0..context.suite.scenarios.len())
            .map(|index| (context.create_trial_id(index, 0).fingerprint, index))
            .collect();
        Self { context, scenarios }
    }

    /// Whether it has the trial's very team, scenario and examiners.
    pub fn knows(&self, trial: &TrialId) -> bool {
        self.scenarios.contains_key(&trial.fingerprint)
    }

    /// Runs the trial or goes on with it, in a directory of its own under `directory`, and stores the result.
    pub async fn run(
        &self,
        trial: &TrialId,
        store: Arc<dyn Checkpointer>,
        directory: &Path,
        cancel: CancellationToken,
    ) -> Result<(), EvalError> {
        let scenario = *self
            .scenarios
            .get(&trial.fingerprint)
            .ok_or_else(|| EvalError::Mismatch("the trial is of another suite or team".into()))?;
        let mut context = EvaluationContext {
            id: trial.evaluation.clone(),
            journal: store.clone(),
            workspace_directory: directory.to_owned(),
            cancel,
            ..self.context.clone()
        };
        context.team = context.team.map(|team| team.store(store.clone()));
        let result = Arc::new(context)
            .run_trial(TrialTask { scenario_index: scenario, trial_number: trial.number, saved: None })
            .await?;
        let recorder = job::runner("result", move |_| std::future::ready(Ok(result.clone())));
        Ok(job::check_store(&recorder.store(store).thread(trial.to_string()).run("Keep the result.").await?)?)
    }
}

impl EvaluationContext {
    pub(super) fn get_concurrency(&self) -> usize {
        self.suite.concurrency.max(self.delegate.as_ref().map_or(0, |_| MAX_DELEGATED_TRIALS))
    }

    pub(super) async fn delegate_trial(
        &self,
        delegate: &dyn Delegate,
        scenario: usize,
        number: u32,
    ) -> Result<Trial, EvalError> {
        let id = self.create_trial_id(scenario, number);
        let result = delegate.run(&id, &self.cancel).await;
        if self.cancel.is_cancelled() {
            return Err(EvalError::Cancelled);
        }
        result.map_err(EvalError::Delegated)?;
        let history = History::load(&*self.journal, &id.to_string()).await;
        let history = history.map_err(|error| {
            EvalError::Delegated(format!("a worker's result cannot be read; do all use one store? {error}"))
        })?;
        job::value(Report::of(&history)?).map_err(EvalError::Delegated)
    }

    fn create_trial_id(&self, scenario: usize, number: u32) -> TrialId {
        let fingerprint = digest(&self.compute_fingerprints(&self.suite.scenarios[scenario]));
        TrialId { evaluation: self.id.clone(), fingerprint, number }
    }
}

/// Unique, and the id of the thread that holds its result.
impl fmt::Display for TrialId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "eval-{}-result", digest(self))
    }
}

impl fmt::Debug for Examiner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Examiner").field("team", &self.context.team_name).finish_non_exhaustive()
    }
}
