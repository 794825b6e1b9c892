//! An evaluation's results, and the reports made of them.

mod html;
mod junit;
mod ranking;
mod trial_data;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub(crate) use self::html::write_html;
pub(crate) use self::junit::write_junit;
pub use self::ranking::Ranking;
use crate::{Comparison, Gate, Grade, Scores, Summary, Trial};

/// Every trial of an evaluation, and their figures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// By scenario, as the suite lists them.
    pub trials: Vec<Trial>,
    /// How often each scenario passed.
    pub scores: Scores,
    /// The figures.
    pub summary: Summary,
    /// What was evaluated, and when.
    pub info: RunInfo,
    /// The difference from the evaluation that its folder held before.
    pub change: Option<Change>,
}

/// What was evaluated, and when. It is stored as `evaluation.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunInfo {
    /// The suite's name.
    pub suite: String,
    /// The team's name.
    pub team: String,
    /// When the last trial ended, in RFC 3339.
    pub finished_at: Option<String>,
    /// The id of the simulated user's model.
    pub user_model: Option<String>,
    /// The id of the judge's model.
    pub judge_model: Option<String>,
    /// Whether some of the suite's scenarios were left out.
    pub is_partial: bool,
    /// The suite's gate.
    pub gate: Option<Gate>,
    /// What `consort threads show ID` needs after it to find the store, such as ` --db trials.db`.
    pub store_options: String,
}

/// An evaluation against the previous one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What the previous one evaluated, and when.
    pub previous: RunInfo,
    /// With the previous one as A, over the scenarios that have not been edited. `None` if there are none.
    pub comparison: Option<Comparison>,
}

impl Change {
    pub(crate) fn compute(previous: &Results, current: &Results) -> Self {
        Self {
            previous: previous.info.clone(),
            comparison: Comparison::compare_unchanged(previous, current).ok(),
        }
    }
}

impl Results {
    /// Works out the figures of these trials.
    pub fn new(trials: Vec<Trial>) -> Self {
        let mut scores = Scores::default();
        trials.iter().for_each(|trial| scores.add(&trial.scenario, trial.status));
        let info = RunInfo {
            team: trials.first().map(|trial| trial.team.clone()).unwrap_or_default(),
            ..RunInfo::default()
        };
        Self { summary: Summary::of(&scores, &trials), scores, trials, info, change: None }
    }

    /// Results of bare grades, which have no trials.
    pub fn from_scores(scores: Scores) -> Self {
        Self {
            summary: Summary::of_scores(&scores),
            scores,
            trials: Vec::new(),
            info: RunInfo::default(),
            change: None,
        }
    }

    /// Why they miss the suite's gate, if they do. A required scenario or a cassette miss counts even with no gate.
    pub fn find_gate_miss(&self) -> Option<String> {
        Gate::find_miss(self.info.gate, &self.summary)
    }

    /// One page that needs no other file and no network.
    pub fn write_html(&self, title: &str, to: impl Write) -> io::Result<()> {
        write_html(title, &[self], to)
    }

    /// JUnit XML, with a test case for each trial and one for the gate. Errored and unscored trials are errors.
    pub fn write_junit(&self, title: &str, to: impl Write) -> io::Result<()> {
        write_junit(title, &[self], to)
    }

    pub(crate) fn has_gate(&self) -> bool {
        self.info.gate.is_some() || self.trials.iter().any(|trial| trial.required || trial.missed_cassette)
    }

    /// One line for each trial that did not pass, with its reasons. It suits an assertion.
    pub fn failures(&self) -> Vec<String> {
        let unpassed = self.trials.iter().filter(|trial| trial.status != Grade::Passed);
        unpassed
            .map(|trial| {
                format!("{} #{} {}: {}", trial.scenario, trial.trial, trial.status, trial.reasons.join("; "))
            })
            .collect()
    }
}
