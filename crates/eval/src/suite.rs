//! Scenarios, and how they are examined.

use std::collections::HashSet;
use std::sync::Arc;

use consort_agent::{AgentHandle, Budget, BuildError, Runner, Tool};
use consort_llm::ChatModel;

use crate::expect::{Check, Labelled};
use crate::format::format_list;
use crate::{
    EvalError, Evaluation, Expect, Fingerprints, Gate, Judge, Mock, Results, Scenario, Trial, digest,
    simulator,
};

/// All their transcripts are held in memory.
pub(crate) const MAX_TRIALS: usize = 1_000_000;
const MAX_LISTED_NAMES: usize = 10;

/// Scenarios, with the simulated user and the judge who examine an agent in them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Suite {
    pub(crate) scenarios: Vec<Scenario>,
    pub(crate) user: Option<Labelled<dyn ChatModel>>,
    pub(crate) judge: Option<Judge>,
    pub(crate) setup: Option<Labelled<dyn Tool>>,
    pub(crate) trials: u32,
    pub(crate) max_turns: usize,
    pub(crate) judge_every: Option<usize>,
    pub(crate) concurrency: usize,
    pub(crate) goals: Vec<String>,
    pub(crate) expect: Expect,
    pub(crate) mocks: Vec<Mock>,
    pub(crate) budget: Option<Budget>,
    pub(crate) gate: Option<Gate>,
    pub(crate) is_partial: bool,
    settings: [String; 2],
}

impl Suite {
    /// Three trials of each scenario, of up to ten turns, eight at once, with no judge.
    pub fn new(scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        let (user, judge, setup, judge_every, settings, goals, expect, mocks, budget, gate) =
            Default::default();
        Self {
            scenarios: scenarios.into_iter().collect(),
            user,
            judge,
            setup,
            trials: 3,
            max_turns: 10,
            judge_every,
            concurrency: 8,
            goals,
            expect,
            mocks,
            budget,
            gate,
            is_partial: false,
            settings,
        }
    }

    /// Adds scenarios.
    pub fn add_scenarios(mut self, scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        self.scenarios.extend(scenarios);
        self
    }

    /// Keeps only the scenarios with these names. It is an error if one is unknown.
    pub fn select_scenarios(mut self, names: &[String]) -> Result<Self, EvalError> {
        if let Some(name) =
            names.iter().find(|name| self.scenarios.iter().all(|scenario| scenario.name != **name))
        {
            let known_names = format_list(self.scenarios.iter().take(MAX_LISTED_NAMES).map(Scenario::name));
            return Err(EvalError::Mismatch(format!(
                "the suite has no scenario `{name}`; its first are {known_names}"
            )));
        }
        self.is_partial |=
            self.scenarios.extract_if(.., |scenario| !names.contains(&scenario.name)).count() > 0;
        Ok(self)
    }

    /// Adds a goal that the judge requires of every conversation.
    pub fn goal(mut self, goal: &str) -> Self {
        self.goals.push(goal.to_owned());
        self
    }

    /// Sets the checks of every conversation, besides its own.
    pub fn expect(self, expect: Expect) -> Self {
        Self { expect, ..self }
    }

    /// Adds a mock for every scenario.
    pub fn mock(mut self, mock: Mock) -> Self {
        self.mocks.push(mock);
        self
    }

    /// Limits the calls, tokens and cost of the whole evaluation, with the simulated user and the judge.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Sets what the results must reach. See [`Results::find_gate_miss`].
    pub fn gate(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Sets the model that plays the user. Cases, fixed messages and recorded conversations need none.
    pub fn user(self, model: impl ChatModel) -> Self {
        Self { user: Some(Labelled(model.id().to_owned(), Arc::new(model))), ..self }
    }

    /// Has the end of each conversation judged.
    pub fn judge(self, judge: Judge) -> Self {
        Self { judge: Some(judge), ..self }
    }

    /// Also has the conversation judged as it stood after every so many turns. That decides nothing.
    pub fn judge_every(self, turns: usize) -> Self {
        Self { judge_every: Some(turns), ..self }
    }

    /// Describes the settings of the user's and the judge's models, so that results are neither
    /// reused nor compared once they change.
    pub fn model_settings(self, user: String, judge: String) -> Self {
        Self { settings: [user, judge], ..self }
    }

    /// Calls this tool before each trial, in the trial's empty [`Workspace`](consort_agent::Workspace).
    /// A saved trial is not reused once its description changes.
    pub fn setup(self, setup: impl Tool) -> Self {
        Self { setup: Some(Labelled::tool(setup)), ..self }
    }

    /// Sets how often each scenario is tried. A recorded conversation is always one trial.
    pub fn trials(self, trials: u32) -> Self {
        Self { trials, ..self }
    }

    /// Sets how many messages a simulated user may send.
    pub fn max_turns(self, max_turns: usize) -> Self {
        Self { max_turns, ..self }
    }

    /// Sets how many trials run at once.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Runs every trial, and stores nothing. An [`Evaluation`] can store, resume and show progress.
    pub async fn evaluate(&self, agent: impl Into<AgentHandle>) -> Result<Results, EvalError> {
        Evaluation::new(self.clone(), Runner::new(agent.into())).run().await
    }

    /// Runs one trial of the first scenario.
    pub async fn session(&self, agent: impl Into<AgentHandle>) -> Result<Trial, EvalError> {
        let first =
            Self { scenarios: self.scenarios.iter().take(1).cloned().collect(), trials: 1, ..self.clone() };
        Ok(first.evaluate(agent).await?.trials.swap_remove(0))
    }

    /// Reports every mistake in it.
    pub fn check(&self) -> Result<(), BuildError> {
        let mut problems = self.expect.list_problems();
        let mut names = HashSet::new();
        for scenario in &self.scenarios {
            problems.extend(scenario.problems());
            if !names.insert(&scenario.name) {
                problems.push(format!("two scenarios are called `{}`", scenario.name));
            }
        }
        // Only the first, because a large data set has the same problem in every row.
        problems.extend(
            self.scenarios
                .iter()
                .find_map(|scenario| Some(format!("`{}` {}", scenario.name, self.find_conflict(scenario)?))),
        );
        problems.extend(self.judge.iter().flat_map(Judge::problems));
        let limits = [
            ("trials", self.trials as usize),
            ("max_turns", self.max_turns),
            ("concurrency", self.concurrency),
            ("judge_every", self.judge_every.unwrap_or(1)),
        ];
        problems
            .extend(limits.iter().filter(|(_, limit)| *limit == 0).map(|(name, _)| format!("`{name}` is 0")));
        if self.scenarios.is_empty() {
            problems.push("there is no scenario, case, transcript or thread".into());
        }
        if self.scenarios.iter().map(|scenario| u64::from(self.count_trials(scenario))).sum::<u64>()
            > MAX_TRIALS as u64
        {
            problems.push(format!("there are more than {MAX_TRIALS} trials; split the suite"));
        }
        if self.user.is_none() && self.scenarios.iter().any(Scenario::is_simulated) {
            problems.push("scenarios need a model to play the user".into());
        }
        BuildError::check(problems)
    }

    /// How many scenarios have no check and no judge, and so pass on any reply.
    pub fn unchecked_count(&self) -> usize {
        self.scenarios.iter().filter(|scenario| self.is_unchecked(scenario)).count()
    }

    /// Whether it has a goal or a rubric, which only a judge can grade.
    pub fn needs_judge(&self) -> bool {
        let has_rubric = self.expect.checks.iter().any(|check| matches!(check, Check::Rubric(_)));
        has_rubric
            || !self.goals.is_empty()
            || self
                .scenarios
                .iter()
                .any(|scenario| !scenario.goals.is_empty() || self.list_rubrics(scenario).next().is_some())
    }

    /// Whether a team must run, because not all of its conversations are recorded.
    pub fn needs_team(&self) -> bool {
        self.scenarios.iter().any(|scenario| scenario.recording.is_none())
    }

    pub(crate) fn count_trials(&self, scenario: &Scenario) -> u32 {
        if scenario.recording.is_some() { 1 } else { self.trials }
    }

    pub(crate) fn list_goals<'a>(&'a self, scenario: &'a Scenario) -> impl Iterator<Item = &'a String> {
        scenario.goals.iter().chain(&self.goals).filter(|goal| !goal.trim().is_empty())
    }

    pub(crate) fn list_checks<'a>(&'a self, scenario: &'a Scenario) -> impl Iterator<Item = &'a Check> {
        scenario.expect.checks.iter().chain(&self.expect.checks)
    }

    pub(crate) fn list_rubrics<'a>(&'a self, scenario: &'a Scenario) -> impl Iterator<Item = &'a str> {
        self.list_checks(scenario)
            .filter_map(|check| if let Check::Rubric(sentence) = check { Some(&**sentence) } else { None })
    }

    pub(crate) fn list_state_checks<'a>(
        &'a self,
        scenario: &'a Scenario,
    ) -> impl Iterator<Item = &'a dyn Tool> {
        [&scenario.expect, &self.expect]
            .into_iter()
            .filter_map(|expect| Some(&*expect.final_state.as_ref()?.1))
    }

    /// Whether the judge scores its goals and the criteria.
    pub(crate) fn has_verdict(&self, scenario: &Scenario) -> bool {
        self.judge.as_ref().is_some_and(|judge| {
            self.list_goals(scenario).next().is_some() || judge.has_own_criteria && !scenario.is_case
        })
    }

    /// The judge, if it has a verdict to give or a rubric to grade.
    pub(crate) fn find_judge(&self, scenario: &Scenario) -> Option<&Judge> {
        self.judge
            .as_ref()
            .filter(|_| self.has_verdict(scenario) || self.list_rubrics(scenario).next().is_some())
    }

    /// A suite that uses none of the later settings has the fingerprints of format 1.
    pub(crate) fn compute_fingerprints(&self, team: &str, scenario: &Scenario) -> Fingerprints {
        let [user_settings, judge_settings] = &self.settings;
        let mut fingerprints = Fingerprints {
            checks: digest(&self.list_checks(scenario).collect::<Vec<_>>()),
            ..Fingerprints::default()
        };
        if scenario.recording.is_some() {
            fingerprints.scenario = digest(scenario);
        } else {
            (fingerprints.team, fingerprints.scenario) = (team.to_owned(), digest(&(scenario, &self.setup)));
            if !self.mocks.is_empty() || self.expect.final_state.is_some() {
                fingerprints.scenario = digest(&(&fingerprints.scenario, &self.mocks, &self.expect));
            }
        }
        if scenario.is_simulated() {
            fingerprints.simulator = digest(&(&self.user, user_settings, simulator::RULES, self.max_turns));
            if scenario.goals.is_empty() {
                fingerprints.simulator = digest(&(&fingerprints.simulator, &self.goals));
            }
        }
        if let Some(judge) = self.find_judge(scenario) {
            fingerprints.judge = digest(&(judge.fingerprint(), judge_settings, self.judge_every));
            let statements: Vec<_> =
                self.goals.iter().map(String::as_str).chain(self.list_rubrics(scenario)).collect();
            if !statements.is_empty() {
                fingerprints.judge = digest(&(&fingerprints.judge, self.goals.len(), statements));
            }
        }
        fingerprints
    }

    fn is_unchecked(&self, scenario: &Scenario) -> bool {
        scenario.expect.is_empty() && self.expect.is_empty() && !self.has_verdict(scenario)
    }

    /// What `scenario` cannot do with this suite's settings. The text follows its name.
    fn find_conflict(&self, scenario: &Scenario) -> Option<String> {
        if scenario.is_simulated() && self.list_goals(scenario).next().is_none() {
            return Some("needs a goal, or fixed `messages`".into());
        }
        if self.judge.is_none() && self.list_rubrics(scenario).next().is_some() {
            return Some("has a `rubric`, which needs a judge".into());
        }
        if !scenario.is_simulated() && self.is_unchecked(scenario) {
            return Some("has no check and no judged goal, so it would pass on any reply; add `expect`, or `goals` and a judge".into());
        }
        let recording = scenario.recording.as_ref()?;
        if self.list_state_checks(scenario).next().is_some() {
            return Some("has already happened, so a `check` command has no state to examine".into());
        }
        let check = self
            .list_checks(scenario)
            .find(|check| check.needs_thread() && recording.trial.thread.is_empty())?;
        Some(format!("is a transcript, which has no agents and no usage, so `{check}` cannot be checked"))
    }
}
