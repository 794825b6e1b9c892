//! One trial's conversation, from the set-up to the check of the final state.

use std::sync::Arc;

use consort_agent::{
    AgentHandle, Context, Entry, Error, Report, Result, Runner, RunnerPolicy, Task, Tool, ToolError,
    ToolQuestion, Workspace,
};
use consort_core::{Answer, ErrorCode, History, RunError, Status};
use consort_llm::Role;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::EvaluationContext;
use super::interceptor::TrialInterceptor;
use super::{is_infrastructure_failure, job};
use crate::simulator::{Utterance, speak};
use crate::{EvalError, Scenario, Trial, digest};

/// A team that asks more often than this in one turn is taken to be stuck.
const MAX_QUESTION_ROUNDS: usize = 100;

/// It is stored.
#[derive(Serialize, Deserialize)]
enum Ending {
    #[serde(rename = "over")]
    Complete { faults: Vec<String> },
    /// An interruption left a tool in doubt, or the team's thread or directory was changed from outside.
    #[serde(rename = "spoiled")]
    NeedsRestart,
}

struct Conversation {
    context: Arc<EvaluationContext>,
    scenario_index: usize,
    trial_number: u32,
    team: Runner<AgentHandle>,
    interceptor: Arc<TrialInterceptor>,
    /// The team's thread as it was before this attempt.
    stored_history: Option<History>,
    workspace: Workspace,
}

impl EvaluationContext {
    /// The trial, not yet graded.
    pub(super) async fn hold_conversation(
        self: &Arc<Self>,
        scenario_index: usize,
        trial_number: u32,
        interceptor: &Arc<TrialInterceptor>,
    ) -> Result<Trial, EvalError> {
        let fingerprints = self.compute_fingerprints(&self.suite.scenarios[scenario_index]);
        let mut attempt = 0;
        let (thread, report, history) = loop {
            attempt += 1;
            let thread = self.create_thread_id(&fingerprints, trial_number, attempt);
            let (report, history) =
                self.run_attempt(scenario_index, trial_number, &thread, interceptor).await?;
            match job::value(report.clone()) {
                Ok(Ending::NeedsRestart) => {}
                Ok(Ending::Complete { .. }) if history.is_none() => {}
                _ => break (thread, report, history),
            }
        };
        let mut trial = history.as_ref().map_or_else(|| Ok(Trial::create_empty()), Trial::from_history)?;
        trial.usage.simulator = report.usage;
        match job::value(report) {
            Ok(Ending::Complete { faults }) => trial.faults = faults,
            ending => trial.error = ending.err(),
        }
        Ok(Trial { trial: trial_number, thread, fingerprints, ..trial })
    }

    /// Returns the examiner's report, and the team's thread.
    async fn run_attempt(
        self: &Arc<Self>,
        scenario_index: usize,
        trial_number: u32,
        thread: &str,
        interceptor: &Arc<TrialInterceptor>,
    ) -> Result<(Report, Option<History>), EvalError> {
        let workspace = Workspace::new(self.workspace_directory.join(thread));
        let configure_runner = |runner: Runner<AgentHandle>| {
            let runner = runner.thread(thread).provide(workspace.clone()).intercept(interceptor.clone());
            match &self.suite.scenarios[scenario_index].context {
                Some(context) => runner.context(context.clone()),
                None => runner,
            }
        };
        let team = self.team.clone().ok_or_else(|| EvalError::Mismatch("a scenario needs a team".into()))?;
        let team = configure_runner(team).cancel_on(self.cancel.clone());
        let conversation = Arc::new(Conversation {
            context: self.clone(),
            scenario_index,
            trial_number,
            team: team.clone(),
            interceptor: interceptor.clone(),
            stored_history: job::history(&team).await?,
            workspace: workspace.clone(),
        });
        let examiner =
            configure_runner(job::runner("examiner", move |cx| conversation.clone().run_turns(cx)));
        let examiner = examiner.thread(format!("{thread}-examiner")).store(self.journal.clone());
        let report = if job::history(&examiner).await?.is_some() {
            examiner.resume().await?
        } else {
            examiner.run("Hold the conversation.").await?
        };
        // First, because a worker that has lost its trial is cancelled too.
        job::check_store(&report)?;
        if self.cancel.is_cancelled() {
            return Err(EvalError::Cancelled);
        }
        if report.status == Status::Done {
            // Only if it is empty: what a trial left there helps to explain it.
            let _ = std::fs::remove_dir(workspace.folder());
        }
        Ok((report, job::history(&team).await?))
    }
}

impl Conversation {
    async fn run_turns(self: Arc<Self>, mut cx: Context) -> Result<Ending> {
        self.run_setup(&mut cx).await.map_err(|error| error.context("`setup`"))?;
        let mut exchanges = Vec::new();
        if self.has_lost_files(&mut cx)? {
            return Ok(Ending::NeedsRestart);
        }
        while let Some(Utterance { message, done }) = self.get_next_message(&exchanges, &mut cx).await? {
            let Some(report) = self.run_turn(exchanges.len(), &message).await? else {
                return Ok(Ending::NeedsRestart);
            };
            let reply_hash = digest(&report.output);
            if cx.remember("heard", || reply_hash.clone())? != reply_hash || self.has_lost_files(&mut cx)? {
                return Ok(Ending::NeedsRestart);
            }
            match report.output {
                Some(reply) if !done => exchanges.push((message, reply)),
                _ => break,
            }
        }
        let faults = self.check_final_state(&mut cx).await.map_err(|error| error.context("`check`"))?;
        Ok(Ending::Complete { faults })
    }

    /// `None` ends the conversation.
    async fn get_next_message(
        &self,
        exchanges: &[(String, String)],
        cx: &mut Context,
    ) -> Result<Option<Utterance>> {
        let (suite, scenario) = (&self.context.suite, self.get_scenario());
        let mut fixed_messages = scenario.opening.iter().chain(&scenario.messages);
        if let Some(message) = fixed_messages.nth(exchanges.len()) {
            return Ok(Some(Utterance { message: message.clone(), done: false }));
        }
        let Some(user) =
            suite.user.as_ref().filter(|_| scenario.is_simulated() && exchanges.len() < suite.max_turns)
        else {
            return Ok(None);
        };
        let utterance =
            self.run_unless_cancelled(speak(&*user.1, scenario, &suite.goals, exchanges, cx)).await;
        Ok(Some(utterance.map_err(|error| error.context("the simulated user"))?)
            .filter(|utterance| !utterance.message.trim().is_empty()))
    }

    /// Has the team answer, as it would in production. `None` means that the trial must restart.
    async fn run_turn(&self, run_index: usize, message: &str) -> Result<Option<Report>> {
        let stored_run = self.stored_history.as_ref().and_then(|history| history.runs().get(run_index));
        let mut report = match stored_run {
            None => self
                .team
                .clone()
                .after_runs(run_index)
                .run(self.create_task(run_index, message))
                .await
                .map_err(convert_run_error)?,
            Some(run) if run.input::<Task>()?.text() != message || run.status() == Status::Abandoned => {
                return Ok(None);
            }
            Some(run) => Report::of_run(self.team.thread_id(), run)?,
        };
        // A scenario's answer to `in_doubt` is meant for a tool's timeout, and not for an interruption of the trial.
        let mut expects_doubt = self.get_scenario().expects_doubt();
        if stored_run.is_some()
            && (is_infrastructure_failure(&report)
                || matches!(report.status, Status::Running | Status::Cancelled))
        {
            (report, expects_doubt) = (self.team.resume().await.map_err(convert_run_error)?, false);
        }
        for _ in 0..MAX_QUESTION_ROUNDS {
            if let Some(failure) = self.interceptor.get_failure() {
                return Err(Error::new(
                    failure.code(),
                    report
                        .error
                        .filter(|_| report.stop_reason == failure.code())
                        .unwrap_or_else(|| failure.to_string()),
                ));
            }
            let is_in_doubt = report
                .waiting
                .iter()
                .any(|open| ToolQuestion::from_kind(&open.question.kind) == Some(ToolQuestion::InDoubt));
            if is_in_doubt && stored_run.is_some() && !expects_doubt {
                return Ok(None);
            }
            let answers = report.waiting.iter().map(|open| {
                match self.get_scenario().find_answer(&open.question) {
                    Some(answer) => Some(Answer::to(&open.question.id, answer.clone())),
                    // A trial does not wait for a timer.
                    None => open.question.is_timer().then(|| Answer::wake(&open.question.id)),
                }
            });
            let Some(answers) = answers.collect::<Option<Vec<_>>>().filter(|answers| !answers.is_empty())
            else {
                break;
            };
            report = match self.team.answer(answers).await {
                Err(RunError::BadAnswer(problem)) => {
                    return Err(Error::msg(problem).context("the scenario's `answers`"));
                }
                report => report.map_err(convert_run_error)?,
            };
        }
        if is_infrastructure_failure(&report) || report.status == Status::Cancelled {
            return Err(Error::new(
                &report.stop_reason,
                report.error.as_ref().unwrap_or(&report.stop_reason),
            ));
        }
        Ok(Some(report))
    }

    fn create_task(&self, run_index: usize, message: &str) -> Task {
        let history = self.get_scenario().history.iter().filter(|_| run_index == 0).cloned();
        let entries = history.map(|message| match message.role {
            Role::Assistant => Entry::said(self.team.program().name(), message),
            _ => Entry::User(message),
        });
        Task::from(message).after(entries.collect())
    }

    /// As it has if another machine began the trial.
    fn has_lost_files(&self, cx: &mut Context) -> Result<bool> {
        let has_files =
            std::fs::read_dir(self.workspace.folder()).is_ok_and(|mut files| files.next().is_some());
        Ok(cx.remember("files", || has_files)? && !has_files)
    }

    async fn run_setup(&self, cx: &mut Context) -> Result<()> {
        let directory = self.workspace.folder();
        if let Some(setup) = &self.context.suite.setup {
            let command_context = cx.child("setup");
            let run_command = async || {
                // An earlier set-up may have been cut short.
                if directory.exists() {
                    std::fs::remove_dir_all(directory)?;
                }
                std::fs::create_dir_all(directory)?;
                self.run_command("setup", &*setup.1, command_context)
                    .await?
                    .map_or(Ok(()), |problem| Err(Error::msg(problem)))
            };
            cx.effect("set up", &(), run_command).await?;
        }
        Ok(std::fs::create_dir_all(directory)?)
    }

    async fn check_final_state(&self, cx: &mut Context) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        for check in self.context.suite.list_state_checks(self.get_scenario()).collect::<Vec<_>>() {
            let command_context = cx.child("check");
            let problem =
                cx.effect("checked", &(), || self.run_command("check", check, command_context)).await?;
            faults.extend(problem.map(|problem| format!("the check of the final state failed: {problem}")));
        }
        Ok(faults)
    }

    /// What the command found wrong. It is an error if the command could not say.
    async fn run_command(&self, name: &str, command: &dyn Tool, cx: Context) -> Result<Option<String>> {
        let arguments = json!({"scenario": self.get_scenario().name, "trial": self.trial_number, "thread": self.team.thread_id()});
        self.run_unless_cancelled(async {
            match self.interceptor.run_command(name, command, arguments, cx).await {
                Ok(_) => Ok(None),
                Err(ToolError::Failed(error)) if error.is_halt() => Err(error),
                Err(ToolError::Failed(error)) => Ok(Some(error.to_string())),
                Err(other) => Err(Error::msg(format_args!("{other:?}"))),
            }
        })
        .await
    }

    /// The examiner's own run is not cancelled, because it must outlive the team's, which is.
    async fn run_unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.context
            .cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(Error::msg("it was cancelled")))
    }

    fn get_scenario(&self) -> &Scenario {
        &self.context.suite.scenarios[self.scenario_index]
    }
}

fn convert_run_error(error: RunError) -> Error {
    let is_store_failure = matches!(error, RunError::Store(_) | RunError::Overtaken(_));
    Error::new(if is_store_failure { ErrorCode::Store } else { ErrorCode::Unspecified }, error)
}
