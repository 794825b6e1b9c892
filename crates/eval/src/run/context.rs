//! What all trials of one evaluation share, and the steps of one trial.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use consort_agent::{AgentHandle, Runner};
use consort_core::CancellationToken;
use consort_core::store::Checkpointer;

use super::Delegate;
use super::budget::SharedBudget;
use super::interceptor::TrialInterceptor;
use crate::{Cassette, EvalError, Fingerprints, Scenario, Suite, Trial, digest};

const THREAD_PREFIX: &str = "eval-";

#[derive(Clone)]
pub(super) struct EvaluationContext {
    pub(super) suite: Arc<Suite>,
    /// `None` if only recorded conversations can be graded.
    pub(super) team: Option<Runner<AgentHandle>>,
    pub(super) team_name: String,
    pub(super) team_fingerprint: String,
    /// Sets its threads apart from those of other evaluations.
    pub(super) id: String,
    /// When it began, before any resume.
    pub(super) start_time: SystemTime,
    /// Set when saved conversations are judged again. It changes with each save, so that the judge is asked anew.
    pub(super) results_revision: Option<String>,
    /// For the calls of the simulated user and the judge.
    pub(super) journal: Arc<dyn Checkpointer>,
    /// Where the trials' directories go.
    pub(super) workspace_directory: PathBuf,
    pub(super) cancel: CancellationToken,
    pub(super) delegate: Option<Arc<dyn Delegate>>,
    pub(super) cassette: Option<Cassette>,
    pub(super) budget: Option<Arc<SharedBudget>>,
}

/// A trial to be run or, if its conversation is saved, to be graded.
pub(super) struct TrialTask {
    pub(super) scenario_index: usize,
    pub(super) trial_number: u32,
    pub(super) saved: Option<Box<Trial>>,
}

impl EvaluationContext {
    pub(super) async fn run_trial(self: Arc<Self>, task: TrialTask) -> Result<Trial, EvalError> {
        let TrialTask { scenario_index, trial_number, saved } = task;
        let scenario = &self.suite.scenarios[scenario_index];
        if let Some(delegate) =
            self.delegate.as_ref().filter(|_| self.results_revision.is_none() && scenario.recording.is_none())
        {
            return Ok(self.describe_trial(
                scenario,
                self.delegate_trial(&**delegate, scenario_index, trial_number).await?,
            ));
        }
        let is_stateful =
            self.suite.setup.is_some() || self.suite.list_state_checks(scenario).next().is_some();
        let tape = self
            .cassette
            .as_ref()
            .map(|cassette| cassette.open_tape(&scenario.name, trial_number, self.start_time, is_stateful));
        let interceptor = Arc::new(TrialInterceptor::new(self.clone(), scenario_index, tape.transpose()?));
        let trial = match (&scenario.recording, saved) {
            (Some(recording), _) => {
                Trial { fingerprints: self.compute_fingerprints(scenario), ..recording.trial.clone() }
            }
            (None, Some(trial)) => *trial,
            (None, None) => self.hold_conversation(scenario_index, trial_number, &interceptor).await?,
        };
        let trial =
            self.grade_trial(scenario_index, self.describe_trial(scenario, trial), &interceptor).await?;
        if let Some(tape) = interceptor.tape.as_ref().filter(|_| trial.status.is_scored()) {
            tape.save_changes()?;
        }
        Ok(Trial { missed_cassette: interceptor.has_missed_cassette(), ..trial })
    }

    /// Sets what a trial repeats of its scenario and its team.
    pub(super) fn describe_trial(&self, scenario: &Scenario, trial: Trial) -> Trial {
        Trial {
            team: self.team_name.clone(),
            scenario: scenario.name.clone(),
            persona: scenario.persona.clone(),
            goals: self.suite.list_goals(scenario).cloned().collect(),
            required: scenario.is_required,
            transcript: scenario
                .recording
                .as_ref()
                .map_or(trial.transcript, |recording| recording.trial.transcript.clone()),
            ..trial
        }
    }

    pub(super) fn compute_fingerprints(&self, scenario: &Scenario) -> Fingerprints {
        self.suite.compute_fingerprints(&self.team_fingerprint, scenario)
    }

    pub(super) fn create_thread_id(
        &self,
        fingerprints: &Fingerprints,
        trial_number: u32,
        attempt: u32,
    ) -> String {
        format!("{THREAD_PREFIX}{}", digest(&(&self.id, fingerprints, trial_number, attempt)))
    }
}

/// Whether an evaluation has created the thread with this id.
pub(crate) fn is_trial_thread(id: &str) -> bool {
    let hash = id.strip_prefix(THREAD_PREFIX).and_then(|rest| rest.split('-').next());
    hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub(super) fn compute_team_fingerprint(team: Option<&Runner<AgentHandle>>, version: &str) -> String {
    digest(&(team.map(|team| team.program().shape()), version))
}
