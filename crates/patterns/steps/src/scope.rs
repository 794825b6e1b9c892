//! The results of steps, and the view of them that a step's functions get.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use consort_agent::{Failure, Transcript};
use consort_core::{Error, Result, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a step gave.
// It is stored, so its field names are a format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepResult {
    /// The answer, the tool's output, or the person's reply. With `for_each`, all items' texts, joined.
    pub text: String,
    /// `text` parsed, if the agent has a schema or the tool returned JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// With `for_each`: each item's result, in the order of the items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<StepResult>>,
}

/// What the functions of a [`Step`](crate::Step) can read. They run again on a resume, so they must depend on nothing else.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scope<'a> {
    /// The text of the user's latest message.
    pub task: &'a str,
    /// The thread's context.
    pub context: &'a Value,
    /// When the step began. It is recorded.
    pub now: SystemTime,
    /// Each finished step's latest result.
    pub steps: BTreeMap<&'a str, &'a StepResult>,
    /// The text of the steps that led here. For the first step, that of the stage before this team, if there is one.
    pub previous: String,
    /// The current item of a step with `for_each`.
    pub item: Option<&'a Value>,
}

impl<'a> Scope<'a> {
    /// The latest result of `step`, if it has run.
    pub fn find_result(&self, step: &str) -> Option<&'a StepResult> {
        self.steps.get(step).copied()
    }

    /// As [`find_result`](Self::find_result), but a step that has not run is an error.
    pub fn get_result(&self, step: &str) -> Result<&'a StepResult> {
        self.find_result(step).ok_or_else(|| Error::msg(format_args!("the step `{step}` has not run")))
    }
}

#[derive(State, Clone, Default)]
pub(crate) struct GraphState {
    #[state(fixed)]
    pub(crate) given: Transcript,
    #[state(fixed)]
    pub(crate) task: Arc<str>,
    #[state(append)]
    pub(crate) finished: Vec<FinishedStep>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FinishedStep {
    pub(crate) name: String,
    /// The steps that it led to.
    pub(crate) next: Vec<String>,
    pub(crate) outcome: Outcome,
}

/// The result of a step or an item, with what the team's reply needs of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) result: StepResult,
    pub(crate) token_count: u64,
    pub(crate) failures: Vec<Failure>,
    pub(crate) is_private: bool,
}

impl GraphState {
    /// The steps that have led to `step` since it last ran.
    pub(crate) fn list_predecessors(&self, step: &str) -> Vec<&FinishedStep> {
        let leads_here = |finished: &&FinishedStep| finished.next.iter().any(|next| next == step);
        let last_run_index = self.finished.iter().rposition(|finished| finished.name == step).unwrap_or(0);
        let recent: Vec<_> = self.finished[last_run_index..].iter().filter(leads_here).collect();
        // One that ran concurrently with `step` may be listed before it.
        if recent.is_empty() { Vec::from_iter(self.finished.iter().rfind(leads_here)) } else { recent }
    }

    pub(crate) fn create_scope<'a>(&'a self, step: &str, context: &'a Value, now: SystemTime) -> Scope<'a> {
        let texts: Vec<_> =
            self.list_predecessors(step).into_iter().map(|finished| &*finished.outcome.result.text).collect();
        let previous = if self.finished.is_empty() {
            self.given.previous_output().unwrap_or_default()
        } else {
            texts.join("\n\n")
        };
        let steps =
            self.finished.iter().map(|finished| (&*finished.name, &finished.outcome.result)).collect();
        Scope { task: &self.task, context, now, steps, previous, item: None }
    }
}

impl From<StepResult> for Outcome {
    fn from(result: StepResult) -> Self {
        Self { result, ..Self::default() }
    }
}
