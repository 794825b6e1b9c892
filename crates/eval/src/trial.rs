//! What is kept of one trial. These types are stored in `results.jsonl`, so their field names are a format.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use consort_agent::inspect::{list_model_calls_with_requests, list_model_ids};
use consort_agent::{Activity, OpenQuestion, Report, Task, ToolUse, Turn};
use consort_core::{History, Result, RunLog, Status};
use consort_llm::{ErrorKind, Usage};
use serde::{Deserialize, Serialize};

use crate::Verdict;

/// The kind of note that has seconds for which a run did nothing but wait in this process's queues.
pub(crate) const QUEUE_TIME_NOTE: &str = "queued";

/// One conversation in one scenario, and how it was graded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The team's name.
    pub team: String,
    /// The scenario's name.
    pub scenario: String,
    /// Its number among the scenario's trials, from 1.
    pub trial: u32,
    /// How it came out.
    pub status: Grade,
    /// Why it did not pass.
    pub reasons: Vec<String>,
    /// The team's thread, which can be shown, replayed and forked like any other. A transcript has none.
    pub thread: String,
    /// How many messages the user sent.
    pub turns: usize,
    /// How long the team was at work, without the simulated user, the judge and this process's queues.
    pub seconds: f64,
    /// What each side's model calls used.
    pub usage: Spending,
    /// The conversation.
    #[serde(default)]
    pub transcript: Arc<[Exchange]>,
    /// The interim verdicts, and last the one on the whole conversation.
    pub verdicts: Vec<Verdict>,
    /// What broke before the conversation was over, through no fault of the team.
    pub error: Option<String>,
    /// What the team did wrong that the transcript does not show: a failed check of the final state.
    pub faults: Vec<String>,
    /// What it was run with.
    pub fingerprints: Fingerprints,
    /// The scenario's persona.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub persona: String,
    /// The scenario's goals, and then the suite's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goals: Vec<String>,
    /// Each check, and each fixed message that was not sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    /// The ids of the models that the team called.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub models: BTreeSet<String>,
    /// Whether a transcript is labelled as passing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<bool>,
    /// Whether the gate is missed unless it passes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// Whether it errored because its cassette lacks a call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missed_cassette: bool,
}

/// One check of one trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check, as a suite file spells it.
    pub check: String,
    /// How it came out.
    pub outcome: CheckOutcome,
    /// Why it failed, or the judge's reasons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum CheckOutcome {
    Passed,
    Failed,
    NotRun,
}

/// How a trial came out. Only the first two count in any mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grade {
    /// A check or the goal was missed, or the team hit a limit or gave invalid output.
    Failed,
    /// A provider, a tool, the set-up, the simulated user or the judge was unavailable.
    Errored,
    /// The judge gave no valid verdict in three tries.
    Unscored,
    /// Every check held and, where judged, the goal was completed.
    Passed,
}

/// One message from the user, and all that the team did about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Exchange {
    /// The user's message.
    pub user: String,
    /// What the agents said and did on the way to the reply.
    pub activity: Vec<Activity>,
    /// What the user was told.
    pub reply: Option<String>,
    /// For each agent whose words are the reply, the names from the top team down to it.
    pub answered_by: Vec<Vec<String>>,
    /// Why there is no reply.
    pub stopped: Option<String>,
    /// What the model last wrote, if the run failed because that was invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_reply: Option<String>,
}

/// A trial's usage, by who called the models.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spending {
    /// The agents under test.
    pub team: Usage,
    /// The simulated user.
    pub simulator: Usage,
    /// The judge.
    pub judge: Usage,
}

/// Hashes that change when what they stand for does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fingerprints {
    /// The team.
    pub team: String,
    /// The scenario, with the set-up and the check of the final state.
    pub scenario: String,
    /// Its other checks.
    pub checks: String,
    /// The simulated user's model, prompt and limit on turns.
    pub simulator: String,
    /// The judge's model, prompt and criteria.
    pub judge: String,
}

impl Trial {
    /// An ungraded trial with no conversation.
    pub(crate) fn create_empty() -> Self {
        Self {
            team: String::new(),
            scenario: String::new(),
            trial: 1,
            status: Grade::Errored,
            reasons: Vec::new(),
            thread: String::new(),
            turns: 0,
            seconds: 0.0,
            usage: Spending { team: Usage::NONE, simulator: Usage::NONE, judge: Usage::NONE },
            transcript: Arc::default(),
            verdicts: Vec::new(),
            error: None,
            faults: Vec::new(),
            fingerprints: Fingerprints::default(),
            persona: String::new(),
            goals: Vec::new(),
            checks: Vec::new(),
            models: BTreeSet::new(),
            label: None,
            required: false,
            missed_cassette: false,
        }
    }

    /// An ungraded trial with the conversation, the usage and the time of a thread.
    pub(crate) fn from_history(history: &History) -> Result<Self> {
        let (mut trial, mut transcript) = (Self::create_empty(), Vec::new());
        for run in history.runs() {
            let report = Report::of_run(history.thread(), run)?;
            let queue_time =
                run.notes(QUEUE_TIME_NOTE).iter().map(|note| note.read::<f64>()).sum::<Result<f64>>()?;
            trial.seconds +=
                run.active_time().saturating_sub(Duration::try_from_secs_f64(queue_time)?).as_secs_f64();
            trial.usage.team += report.usage;
            let invalid_reply = if report.has_error_code(ErrorKind::BadOutput) {
                find_last_reply(history, transcript.len() + 1)?
            } else {
                None
            };
            transcript.push(Exchange { invalid_reply, ..Exchange::of(run, report)? });
        }
        Ok(Self {
            thread: history.thread().to_owned(),
            turns: transcript.len(),
            transcript: transcript.into(),
            models: list_model_ids(history),
            ..trial
        })
    }

    pub(crate) fn list_replies(&self) -> impl Iterator<Item = &str> {
        self.transcript.iter().filter_map(|exchange| exchange.reply.as_deref())
    }

    /// The verdict on the whole conversation, if the judge gave a valid one.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdicts.last().filter(|verdict| verdict.goal_completion.is_some())
    }

    /// Every tool call, at any depth of the team.
    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.activity().filter_map(|done| if let Activity::Tool(call) = done { Some(call) } else { None })
    }

    pub(crate) fn activity(&self) -> impl Iterator<Item = &Activity> {
        self.transcript.iter().flat_map(|exchange| &exchange.activity)
    }
}

impl Grade {
    /// Whether it says something about the team.
    pub fn is_scored(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

impl Exchange {
    fn of(run: &RunLog, report: Report) -> Result<Self> {
        let mut activity = Activity::of(run)?;
        activity.pop_if(
            |last| matches!(last, Activity::Said { text, .. } if Some(&*text) == report.output.as_ref()),
        );
        let describe_question = |open: &OpenQuestion| {
            format!("`{}` asked for `{}`: {}", open.agent, open.question.kind, open.question.prompt)
        };
        let stopped = match (report.status, &report.waiting[..]) {
            (Status::Done, _) => None,
            (_, []) => report.error.or(Some(report.stop_reason)),
            (_, questions) => Some(format!(
                "at least one open question has no answer: {}",
                Vec::from_iter(questions.iter().map(describe_question)).join(" ")
            )),
        };
        let answered_by = report.output.as_ref().map(|reply| authors(reply, &report.turns));
        Ok(Self {
            user: run.input::<Task>()?.text(),
            activity,
            reply: report.output,
            answered_by: answered_by.unwrap_or_default(),
            stopped,
            invalid_reply: None,
        })
    }
}

fn find_last_reply(history: &History, run_number: usize) -> Result<Option<String>> {
    let calls = list_model_calls_with_requests(history, ..0)?.collect::<Result<Vec<_>>>()?;
    Ok(calls
        .into_iter()
        .filter(|call| call.run == run_number)
        .filter_map(|call| call.reply)
        .next_back()
        .map(|reply| reply.text()))
}

/// The agent who wrote the reply, or else those whose answers were joined into it.
fn authors(reply: &str, turns: &[Turn]) -> Vec<Vec<String>> {
    let quoted = turns.iter().filter(|turn| !turn.text.trim().is_empty() && reply.contains(&turn.text));
    match quoted.clone().rfind(|turn| turn.text == reply) {
        Some(author) => vec![author.path.clone()],
        None => quoted.map(|turn| turn.path.clone()).collect(),
    }
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
