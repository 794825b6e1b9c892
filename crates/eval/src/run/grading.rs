//! From a conversation to its grade.

use std::sync::Arc;

use consort_agent::{Context, Report, Result, RunnerPolicy};
use consort_core::Status;
use consort_llm::Usage;
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::context::EvaluationContext;
use super::interceptor::TrialInterceptor;
use super::job;
use crate::expect::Check;
use crate::{CheckOutcome, CheckResult, EvalError, Exchange, Grade, Scenario, Trial, Verdict, digest};

impl EvaluationContext {
    /// A trial that the judge could not grade is not scored, even if it missed a check. Otherwise an
    /// outage of the judge would drop the passes and keep the failures.
    pub(super) async fn grade_trial(
        self: &Arc<Self>,
        scenario_index: usize,
        mut trial: Trial,
        interceptor: &Arc<TrialInterceptor>,
    ) -> Result<Trial, EvalError> {
        let scenario = &self.suite.scenarios[scenario_index];
        let current = self.compute_fingerprints(scenario);
        (trial.fingerprints.judge, trial.fingerprints.checks) = (current.judge, current.checks);
        (trial.verdicts, trial.usage.judge) = (Vec::new(), Usage::NONE);
        let judge = self.suite.find_judge(scenario).filter(|_| trial.error.is_none());
        let (mut rubric_verdicts, mut obstacle) =
            (Vec::new(), trial.error.clone().map(|error| (Grade::Errored, error)));
        if judge.is_some() {
            let report = self.run_judge(scenario_index, &trial, interceptor).await?;
            trial.usage.judge = report.usage;
            match job::value::<Vec<Verdict>>(report) {
                Ok(verdicts) => {
                    obstacle = self
                        .find_invalid_verdict(scenario, &verdicts)
                        .map(|verdict| (Grade::Unscored, format!("judge: {}", verdict.reasoning)));
                    trial.verdicts = verdicts;
                    rubric_verdicts.extend(trial.verdicts.drain(..self.suite.list_rubrics(scenario).count()));
                }
                Err(error) => obstacle = Some((Grade::Errored, error)),
            }
        }
        let (checks, check_failures) = self.apply_checks(scenario, &trial, rubric_verdicts);
        let mut reasons = Vec::from_iter(obstacle.as_ref().map(|(_, reason)| reason.clone()));
        if trial.error.is_none() {
            // A recorded thread may wait for a person, so its failed runs are in `faults`.
            let live_exchanges = trial.transcript.iter().filter(|_| scenario.recording.is_none());
            reasons.extend(live_exchanges.filter_map(|exchange| exchange.stopped.clone()));
            reasons.extend(check_failures.into_iter().chain(trial.faults.clone()));
            reasons.extend(
                judge
                    .zip(trial.verdict())
                    .into_iter()
                    .flat_map(|(judge, verdict)| judge.list_failures(verdict)),
            );
        }
        let grade = if reasons.is_empty() { Grade::Passed } else { Grade::Failed };
        Ok(Trial { status: obstacle.map_or(grade, |(grade, _)| grade), reasons, checks, ..trial })
    }

    /// Returns every check's result, and a reason for each one that failed.
    fn apply_checks(
        &self,
        scenario: &Scenario,
        trial: &Trial,
        rubric_verdicts: Vec<Verdict>,
    ) -> (Vec<CheckResult>, Vec<String>) {
        let (mut results, mut failures, mut rubric_verdicts) =
            (Vec::new(), Vec::new(), rubric_verdicts.into_iter());
        let get_outcome = |is_passed: bool| match (&trial.error, is_passed) {
            (Some(_), _) => CheckOutcome::NotRun,
            (None, true) => CheckOutcome::Passed,
            (None, false) => CheckOutcome::Failed,
        };
        for check in self.suite.list_checks(scenario) {
            let (outcome, detail) = if let Check::Rubric(sentence) = check {
                let verdict = rubric_verdicts.next().unwrap_or_default();
                if verdict.goal_completion == Some(0) {
                    failures.push(format!("the judge found that this rubric is not met: {sentence}"));
                }
                let outcome = verdict
                    .goal_completion
                    .map_or(CheckOutcome::NotRun, |completion| get_outcome(completion == 1));
                (outcome, verdict.raw.or(Some(verdict.reasoning)).filter(|text| !text.is_empty()))
            } else {
                let failure = if trial.error.is_none() { check.find_failure(trial) } else { None };
                failures.extend(failure.clone());
                (get_outcome(failure.is_none()), failure)
            };
            results.push(CheckResult { check: check.to_string(), outcome, detail });
        }
        if self.suite.list_state_checks(scenario).next().is_some() {
            results.push(CheckResult {
                check: "check".into(),
                outcome: get_outcome(trial.faults.is_empty()),
                detail: trial.faults.first().cloned(),
            });
        }
        for message in scenario.messages.iter().skip(trial.turns) {
            results.push(CheckResult {
                check: format!("message: {message}"),
                outcome: CheckOutcome::NotRun,
                detail: None,
            });
        }
        (results, failures)
    }

    async fn run_judge(
        self: &Arc<Self>,
        scenario_index: usize,
        trial: &Trial,
        interceptor: &Arc<TrialInterceptor>,
    ) -> Result<Report, EvalError> {
        let scenario = &self.suite.scenarios[scenario_index];
        let base_thread = if scenario.recording.is_some() {
            self.create_thread_id(&trial.fingerprints, 1, 1)
        } else {
            trial.thread.clone()
        };
        let suffix =
            digest(&(&trial.fingerprints.judge, &scenario.persona, &scenario.goals, &self.results_revision));
        let (context, transcript) = (self.clone(), trial.transcript.clone());
        let judge = job::runner("judge", move |cx| {
            context.clone().collect_verdicts(scenario_index, transcript.clone(), cx)
        });
        let judge = judge
            .thread(format!("{base_thread}-judge-{suffix}"))
            .store(self.journal.clone())
            .cancel_on(self.cancel.clone())
            .intercept(interceptor.clone());
        let stored_report = job::history(&judge).await?.as_ref().map(Report::of).transpose()?;
        let is_invalid = |report: Report| {
            job::value::<Vec<Verdict>>(report)
                .is_ok_and(|verdicts| self.find_invalid_verdict(scenario, &verdicts).is_some())
        };
        let report = if stored_report.is_none_or(is_invalid) {
            judge.run("Judge the conversation.").await?
        } else {
            judge.resume().await?
        };
        if report.status == Status::Cancelled {
            return Err(EvalError::Cancelled);
        }
        Ok(job::check_store(&report).map(|()| report)?)
    }

    /// An interim verdict decides nothing, so it may be invalid.
    fn find_invalid_verdict<'a>(&self, scenario: &Scenario, verdicts: &'a [Verdict]) -> Option<&'a Verdict> {
        let rubric_verdicts = verdicts.iter().take(self.suite.list_rubrics(scenario).count());
        rubric_verdicts.chain(verdicts.last()).find(|verdict| verdict.goal_completion.is_none())
    }

    /// One for each rubric, then the interim ones, and last the one on the whole conversation.
    async fn collect_verdicts(
        self: Arc<Self>,
        scenario_index: usize,
        transcript: Arc<[Exchange]>,
        mut cx: Context,
    ) -> Result<Vec<Verdict>> {
        let (suite, scenario, end) = (&self.suite, &self.suite.scenarios[scenario_index], transcript.len());
        let Some(judge) = &suite.judge else { return Ok(Vec::new()) };
        let (goals, mut requests) = (Vec::from_iter(suite.list_goals(scenario).cloned()), Vec::new());
        for rubric in suite.list_rubrics(scenario) {
            requests.push(judge.grade_rubric(rubric, &transcript, cx.child("rubric")).boxed());
        }
        if suite.has_verdict(scenario) {
            let interim_turns =
                suite.judge_every.into_iter().flat_map(|interval| (interval..end).step_by(interval));
            for turn in interim_turns.chain([end]) {
                requests.push(
                    judge
                        .score_conversation(&scenario.persona, &goals, &transcript[..turn], cx.child(turn))
                        .boxed(),
                );
            }
        }
        join_all(requests).await.into_iter().collect()
    }
}
