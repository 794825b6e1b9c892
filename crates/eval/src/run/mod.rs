//! Running a suite's trials at once, durably.

mod budget;
mod context;
mod conversation;
mod grading;
mod interceptor;
pub(crate) mod job;
mod plan;
mod queue_time;
mod remote;
mod teams;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use consort_agent::{AgentHandle, Error, Runner};
use consort_core::store::{Checkpointer, MemoryStore};
use consort_core::{CancellationToken, threads};
use tokio::task::JoinSet;

use self::budget::SharedBudget;
pub(crate) use self::context::is_trial_thread;
use self::context::{EvaluationContext, compute_team_fingerprint};
pub(crate) use self::interceptor::is_infrastructure_failure;
use self::plan::{Plan, SavedState};
pub use self::remote::{Delegate, Examiner, TrialId};
pub use self::teams::evaluate_teams;
use crate::folder::ResultsDirectory;
use crate::{Cassette, Change, EvalError, Results, ResultsFolder, RunInfo, Suite, Trial};

/// One suite against one team.
///
/// Each trial is an ordinary thread of the team's runner, with one run for each of the user's
/// messages. The simulated user's and the judge's calls are journalled apart from it.
#[must_use]
pub struct Evaluation {
    context: EvaluationContext,
    directory: Option<ResultsDirectory>,
    info: RunInfo,
    is_rejudge: bool,
    observer: Box<dyn FnMut(Progress<'_>) + Send>,
}

/// News of an evaluation: once at its start, and then as each trial ends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How many trials have ended since the start.
    pub done: usize,
    /// How many are to be run.
    pub total: usize,
    /// How many saved ones are used as they are.
    pub reused: usize,
    /// The trial that has just ended.
    pub trial: Option<&'a Trial>,
}

impl Evaluation {
    /// The runner's store, budget and other settings hold for every trial.
    pub fn new(suite: Suite, team: Runner<AgentHandle>) -> Self {
        Self::create(suite, Some(team))
    }

    /// For a suite that has only recorded conversations.
    pub fn without_team(suite: Suite) -> Self {
        Self::create(suite, None)
    }

    /// Keeps its progress in `folder`. If the evaluation there has work left, this one resumes it, and
    /// repeats no finished call. Otherwise it runs anew, and is compared with that one.
    ///
    /// `journal` keeps the examiners' calls. `version` must change
    /// whenever the team's behaviour could: trials of another version are not reused.
    pub fn resuming(
        mut self,
        folder: &ResultsFolder,
        journal: impl Checkpointer,
        version: &str,
    ) -> Result<Self, EvalError> {
        self.context.team_fingerprint = compute_team_fingerprint(self.context.team.as_ref(), version);
        self.context.journal = Arc::new(journal);
        (self.context.id, self.context.start_time) = folder.directory.read_identity()?;
        Ok(Self { directory: Some(folder.directory.clone()), ..self })
    }

    /// Sets the team's name in the results.
    pub fn named(mut self, name: &str) -> Self {
        self.context.team_name = name.to_owned();
        self
    }

    /// Sets [`RunInfo::suite`] and [`RunInfo::store_options`].
    pub fn describe_source(mut self, suite_name: &str, store_options: &str) -> Self {
        (self.info.suite, self.info.store_options) = (suite_name.to_owned(), store_options.to_owned());
        self
    }

    /// Records or replays its calls.
    pub fn with_cassette(mut self, cassette: Cassette) -> Self {
        self.context.cassette = Some(cassette);
        self
    }

    /// Makes [`run`](Self::run) and [`evaluate_teams`] do what [`rejudge`](Self::rejudge) does.
    pub fn with_rejudge(self, is_rejudge: bool) -> Self {
        Self { is_rejudge, ..self }
    }

    /// Ends with [`EvalError::Cancelled`] once `token` is cancelled, and its tools have been stopped.
    pub fn cancel_on(mut self, token: CancellationToken) -> Self {
        self.context.cancel = token;
        self
    }

    /// Tells `observer` how it is going.
    pub fn observe(self, observer: impl FnMut(Progress<'_>) + Send + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Runs the trials. Give the results to [`ResultsFolder::save`], or the evaluation counts as interrupted.
    pub async fn run(mut self) -> Result<Results, EvalError> {
        let resumes = self.inspect_saved()? == SavedState::HasWorkLeft;
        let plan = self.create_plan(resumes)?;
        self.prepare_directory(resumes)?;
        let budget = self.open_budget(self.directory.as_ref(), resumes)?;
        self.execute_plan(plan, budget).await
    }

    /// Checks and judges the saved conversations again, and runs no team. It refuses unless they are
    /// the conversations of this suite and team: only the judge and the checks may have changed.
    pub async fn rejudge(self) -> Result<Results, EvalError> {
        self.with_rejudge(true).run().await
    }

    fn create(suite: Suite, team: Option<Runner<AgentHandle>>) -> Self {
        let info = RunInfo {
            user_model: suite.user.as_ref().map(|user| user.0.clone()),
            judge_model: suite.judge.as_ref().map(|judge| judge.id().to_owned()),
            gate: suite.gate,
            is_partial: suite.is_partial,
            ..RunInfo::default()
        };
        let context = EvaluationContext {
            suite: suite.into(),
            team_name: team.as_ref().map_or("recorded", |team| team.program().name()).to_owned(),
            team_fingerprint: compute_team_fingerprint(team.as_ref(), ""),
            team,
            id: threads::new_id(),
            start_time: SystemTime::now(),
            results_revision: None,
            journal: Arc::new(MemoryStore::default()),
            workspace_directory: Default::default(),
            cancel: CancellationToken::new(),
            delegate: None,
            cassette: None,
            budget: None,
        };
        Self { context, directory: None, info, is_rejudge: false, observer: Box::new(|_| ()) }
    }

    fn inspect_saved(&self) -> Result<SavedState, EvalError> {
        let Some(directory) = &self.directory else { return Ok(SavedState::Unrelated) };
        Ok(self.context.classify_saved(&directory.read_saved_trials(false)?, directory.is_unfinished()))
    }

    fn create_plan(&self, resumes: bool) -> Result<Plan, EvalError> {
        let EvaluationContext { suite, team, delegate, cassette, .. } = &self.context;
        suite.check()?;
        let conflicts = [
            (team.is_none() && suite.needs_team(), "the suite has scenarios or cases, which need a team"),
            (
                delegate.is_some() && suite.budget.is_some(),
                "workers cannot share the suite's `budget`; remove it, or run the trials here",
            ),
            (delegate.is_some() && cassette.is_some(), "workers cannot use a cassette; run the trials here"),
            (
                self.is_rejudge && cassette.is_some(),
                "a cassette holds whole trials, so it cannot be used to judge again",
            ),
        ];
        if let Some((_, problem)) = conflicts.iter().find(|(is_conflict, _)| *is_conflict) {
            return Err(EvalError::Mismatch((*problem).into()));
        }
        let saved = match &self.directory {
            Some(directory) if resumes || self.is_rejudge => {
                directory.read_saved_trials(suite.needs_team())?
            }
            _ => Vec::new(),
        };
        if self.is_rejudge { self.context.plan_rejudge(saved) } else { self.context.plan_run(saved) }
    }

    fn prepare_directory(&mut self, resumes: bool) -> Result<(), EvalError> {
        let Some(directory) = &self.directory else { return Ok(()) };
        if self.is_rejudge {
            self.context.results_revision = Some(directory.get_results_revision());
        }
        directory.begin_evaluation(resumes || self.is_rejudge)?;
        (self.context.id, self.context.start_time) = directory.read_identity()?;
        if self.context.cassette.is_some() {
            // A resumed thread would skip calls, which its file would then lack.
            self.context.id = threads::new_id();
        }
        Ok(())
    }

    fn open_budget(
        &self,
        directory: Option<&ResultsDirectory>,
        resumes: bool,
    ) -> Result<Option<Arc<SharedBudget>>, EvalError> {
        let log_path = directory.map(|directory| directory.prepare_spending_log(resumes)).transpose()?;
        self.context
            .suite
            .budget
            .map(|budget| SharedBudget::open(budget, log_path.as_deref()).map(Arc::new))
            .transpose()
    }

    async fn execute_plan(self, plan: Plan, budget: Option<Arc<SharedBudget>>) -> Result<Results, EvalError> {
        let Self { mut context, directory, mut info, observer, .. } = self;
        let temporary_directory;
        context.workspace_directory = match &directory {
            Some(directory) => directory.get_workspace_directory(),
            None => {
                temporary_directory =
                    tempfile::tempdir().map_err(|error| EvalError::file(&std::env::temp_dir(), error))?;
                temporary_directory.path().to_owned()
            }
        };
        (context.cancel, context.budget) = (context.cancel.child_token(), budget);
        info.team.clone_from(&context.team_name);
        let trials = run_tasks(Arc::new(context), plan, observer).await?;
        info.finished_at = Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
        let mut results = Results { info, ..Results::new(trials) };
        let previous = directory.map(|directory| directory.read_previous_results()).transpose()?.flatten();
        results.change = previous.map(|previous| Change::compute(&previous, &results));
        Ok(results)
    }
}

async fn run_tasks(
    context: Arc<EvaluationContext>,
    plan: Plan,
    mut observer: Box<dyn FnMut(Progress<'_>) + Send>,
) -> Result<Vec<Trial>, EvalError> {
    let Plan { tasks, reused: mut trials } = plan;
    let progress = Progress { done: 0, total: tasks.len(), reused: trials.len(), trial: None };
    observer(progress);
    let get_stop_reason = || context.budget.as_ref()?.get_stop_reason();
    let (mut tasks, mut running, mut first_error) = (tasks.into_iter(), JoinSet::new(), None);
    loop {
        // Trials in flight are not cancelled by the budget, because their calls have been paid for.
        let free_slots = if first_error.is_none() && get_stop_reason().is_none() {
            context.get_concurrency() - running.len()
        } else {
            0
        };
        for task in tasks.by_ref().take(free_slots) {
            let (scenario_index, trial) = (task.scenario_index, context.clone().run_trial(task));
            running.spawn(async move { Ok((scenario_index, trial.await?)) });
        }
        let Some(result) = running.join_next().await else { break };
        match result.unwrap_or_else(|panic| Err(Error::from(panic).into())) {
            Ok((scenario_index, trial)) => {
                observer(Progress {
                    done: trials.len() + 1 - progress.reused,
                    trial: Some(&trial),
                    ..progress
                });
                trials.push((scenario_index, trial));
            }
            Err(error) => {
                // The other trials are awaited, so that their tools end before the caller does.
                context.cancel.cancel();
                first_error.get_or_insert(error);
            }
        }
        if context.cancel.is_cancelled() {
            first_error.get_or_insert(EvalError::Cancelled);
        }
    }
    if let Some(reason) = get_stop_reason().cloned() {
        let scored_count = trials.iter().filter(|(_, trial)| trial.status.is_scored()).count();
        first_error.get_or_insert(EvalError::BudgetSpent {
            reason,
            scored_count,
            trial_count: progress.total + progress.reused,
        });
    }
    trials.sort_unstable_by_key(|(scenario_index, trial)| (*scenario_index, trial.trial));
    first_error.map_or_else(|| Ok(trials.into_iter().map(|(_, trial)| trial).collect()), Err)
}

impl fmt::Debug for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation").field("id", &self.context.id).finish_non_exhaustive()
    }
}
