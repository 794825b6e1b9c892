//! Decides which saved trials are reused, and which trials must run.

use std::collections::HashMap;

use super::context::{EvaluationContext, TrialTask};
use crate::{EvalError, Trial};

/// Each trial with the index of its scenario.
pub(super) type IndexedTrials = Vec<(usize, Trial)>;

#[derive(Default)]
pub(super) struct Plan {
    pub(super) tasks: Vec<TrialTask>,
    pub(super) reused: IndexedTrials,
}

/// How saved results relate to an evaluation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SavedState {
    /// They have trials of another team or suite, which a resume would overwrite.
    Unrelated,
    Finished,
    HasWorkLeft,
}

impl EvaluationContext {
    pub(super) fn classify_saved(&self, saved: &[Trial], is_interrupted: bool) -> SavedState {
        let scenarios: HashMap<_, _> =
            self.suite.scenarios.iter().map(|scenario| (&scenario.name, scenario)).collect();
        let mut has_work_left = is_interrupted;
        for trial in saved {
            let Some(scenario) = scenarios.get(&trial.scenario) else { return SavedState::Unrelated };
            let is_recorded = scenario.recording.is_some();
            if trial.trial > self.suite.count_trials(scenario)
                || !is_recorded && trial.fingerprints.team != self.team_fingerprint
            {
                return SavedState::Unrelated;
            }
            // An outage in a recorded conversation cannot be tried again.
            has_work_left |= !(trial.status.is_scored() || is_recorded && trial.error.is_some());
        }
        if has_work_left { SavedState::HasWorkLeft } else { SavedState::Finished }
    }

    /// Also checks every file of the cassette, so that a malformed one costs no model call.
    pub(super) fn plan_run(&self, saved: Vec<Trial>) -> Result<Plan, EvalError> {
        let (mut saved, mut plan) = (index_trials(saved), Plan::default());
        for (scenario_index, scenario) in self.suite.scenarios.iter().enumerate() {
            let fingerprints = (!saved.is_empty()).then(|| self.compute_fingerprints(scenario));
            for trial_number in 1..=self.suite.count_trials(scenario) {
                let has_file = self
                    .cassette
                    .as_ref()
                    .map(|cassette| cassette.check_file(&scenario.name, trial_number))
                    .transpose()?;
                // A file is recorded or replayed whole.
                let is_usable = |trial: &Trial| {
                    Some(&trial.fingerprints) == fingerprints.as_ref()
                        && trial.error.is_none()
                        && has_file.is_none_or(|has_file| has_file && trial.status.is_scored())
                };
                match saved.remove(&(scenario.name.clone(), trial_number)).filter(is_usable) {
                    Some(trial) if trial.status.is_scored() => {
                        plan.reused.push((scenario_index, self.describe_trial(scenario, trial)))
                    }
                    saved => plan.tasks.push(TrialTask {
                        scenario_index,
                        trial_number,
                        saved: saved.map(Box::new),
                    }),
                }
            }
        }
        Ok(plan)
    }

    pub(super) fn plan_rejudge(&self, saved: Vec<Trial>) -> Result<Plan, EvalError> {
        let (mut saved, mut plan, team_name) = (index_trials(saved), Plan::default(), &self.team_name);
        for (scenario_index, scenario) in self.suite.scenarios.iter().enumerate() {
            let (name, current) = (&scenario.name, self.compute_fingerprints(scenario));
            for trial_number in 1..=self.suite.count_trials(scenario) {
                let problem = match saved.remove(&(name.clone(), trial_number)) {
                    None => format!("trial {trial_number} of `{name}` is not among the saved results"),
                    Some(trial) if trial.team != *team_name && trial.fingerprints.team != current.team => {
                        format!("the saved results are those of {}", trial.team)
                    }
                    Some(trial) if trial.fingerprints.scenario != current.scenario => {
                        format!("the scenario `{name}`, its `check`, its `mocks` or `setup` has changed")
                    }
                    saved => {
                        plan.tasks.push(TrialTask {
                            scenario_index,
                            trial_number,
                            saved: saved.map(Box::new),
                        });
                        continue;
                    }
                };
                return Err(EvalError::Mismatch(format!(
                    "cannot judge {team_name} again: {problem}; evaluate it anew"
                )));
            }
        }
        match saved.keys().min() {
            Some((name, number)) => Err(EvalError::Mismatch(format!(
                "trial {number} of `{name}` is saved but is not in the suite, and would be lost"
            ))),
            None => Ok(plan),
        }
    }
}

fn index_trials(trials: Vec<Trial>) -> HashMap<(String, u32), Trial> {
    trials.into_iter().map(|trial| ((trial.scenario.clone(), trial.trial), trial)).collect()
}
