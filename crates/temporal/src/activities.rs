//! What a worker does. Heartbeats show only that it is alive. Its progress is in the journal, and the store's leases decide who may work.

#![expect(unreachable_pub, reason = "the macros make public items")]

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use consort_core::store::{Checkpointer, Claim, StoreError};
use consort_core::{CancellationToken, ErrorCode, History, RunError, Status, threads};
use consort_dispatch::{
    DispatchError, NextAction, Request, TeamRegistry, WORKER_TEAM_LABEL, decide_next_action,
};
use consort_eval::{EvalError, Examiner, TrialId};
use temporalio_client::{UntypedWorkflow, WorkflowExecutionStatus};
use temporalio_common::error::ApplicationFailure;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::workflows::{HEARTBEAT_TIMEOUT, ThreadId};

const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(250);
const CANCEL_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Activities {
    pub(crate) store: Arc<dyn Checkpointer>,
    pub(crate) teams: TeamRegistry,
    pub(crate) examiners: Vec<Examiner>,
    pub(crate) trial_directory: PathBuf,
    /// Cancelled when the work that is left must be dropped.
    pub(crate) halt: CancellationToken,
    pub(crate) report_failure: Box<dyn Fn(&str) + Send + Sync>,
}

enum AttemptError {
    /// No other attempt would succeed.
    Permanent(String),
    Transient(String),
    /// Another worker has the lease.
    Busy,
    Cancelled,
}

#[activities]
impl Activities {
    #[activity]
    pub async fn advance_thread(
        self: Arc<Self>,
        ctx: ActivityContext,
        thread: ThreadId,
    ) -> Result<Status, ActivityError> {
        self.supervise_work(&ctx, &thread.name, |cancel| self.resume_thread(&thread, cancel)).await
    }

    #[activity]
    pub async fn run_trial(
        self: Arc<Self>,
        ctx: ActivityContext,
        trial: TrialId,
    ) -> Result<(), ActivityError> {
        self.supervise_work(&ctx, &trial.to_string(), |cancel| self.examine_trial(&trial, cancel)).await
    }
}

impl Activities {
    async fn resume_thread(
        &self,
        ThreadId { name: thread, nonce }: &ThreadId,
        cancel: CancellationToken,
    ) -> Result<Status, AttemptError> {
        if threads::info(&*self.store, thread).await?.busy {
            return Err(AttemptError::Busy);
        }
        let history = History::load(&*self.store, thread).await?;
        let run = history
            .runs()
            .last()
            .filter(|_| history.nonce() == nonce)
            .ok_or_else(|| RunError::NoSuchThread(thread.to_owned()))?;
        match decide_next_action(Some(&history), Request::Recover)? {
            NextAction::Resume => {}
            NextAction::Fail => {
                return Ok(threads::fail_run(&*self.store, thread, NextAction::create_crash_error())
                    .await
                    .map(|_| Status::Failed)?);
            }
            _ => return Ok(run.status()),
        }
        let name = run.label(WORKER_TEAM_LABEL).unwrap_or_default();
        let team = self
            .teams
            .get_team(name)
            .map_err(|_| AttemptError::Permanent(format!("the worker has no team `{name}`")))?;
        let report =
            team.runner.clone().thread(thread).store(self.store.clone()).cancel_on(cancel).resume().await?;
        match report.status {
            Status::Cancelled => Err(AttemptError::Cancelled),
            _ if report.has_error_code(ErrorCode::Store) => {
                Err(AttemptError::Transient(report.error.unwrap_or_default()))
            }
            status => Ok(status),
        }
    }

    async fn examine_trial(&self, trial: &TrialId, cancel: CancellationToken) -> Result<(), AttemptError> {
        let unknown = "the worker does not have this suite and team; their files, the files that their commands name, and the models' addresses must be the same there";
        let examiner = self
            .examiners
            .iter()
            .find(|examiner| examiner.knows(trial))
            .ok_or_else(|| AttemptError::Permanent(unknown.into()))?;
        // A trial has several threads, so the lease of one more, which never has a record, stands for all of it.
        let _lease =
            self.store.claim(&format!("{trial}-lease"), Claim::IfFree).await.map_err(RunError::from)?;
        if threads::info(&*self.store, &trial.to_string())
            .await
            .is_ok_and(|result| result.status == Status::Done)
        {
            return Ok(());
        }
        examiner.run(trial, self.store.clone(), &self.trial_directory, cancel).await.map_err(|error| {
            match error {
                EvalError::Cancelled => AttemptError::Cancelled,
                EvalError::Store(RunError::Store(error)) => AttemptError::Transient(error.to_string()),
                error => AttemptError::Permanent(error.to_string()),
            }
        })
    }

    /// Sends heartbeats while `try_work` runs, and calls it again while another worker has the lease.
    async fn supervise_work<T, F>(
        &self,
        ctx: &ActivityContext,
        id: &str,
        try_work: impl Fn(CancellationToken) -> F,
    ) -> Result<T, ActivityError>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        let cancel = CancellationToken::new();
        let mut work = Box::pin(async {
            loop {
                match try_work(cancel.clone()).await {
                    // Once Temporal has given this attempt up, a later one does the waiting.
                    Err(AttemptError::Busy) if !ctx.is_cancelled() => {
                        tokio::time::sleep(BUSY_POLL_INTERVAL).await
                    }
                    result => return result,
                }
            }
        });
        let (mut cancel_request, mut heartbeats) =
            (Box::pin(wait_for_cancel_request(ctx)), tokio::time::interval(HEARTBEAT_TIMEOUT / 6));
        let result = loop {
            tokio::select! {
                biased;
                // Dropped as in a crash, so that it stays unfinished for the next worker.
                () = self.halt.cancelled() => break Err(AttemptError::Transient("the worker is shutting down".into())),
                result = &mut work => break result,
                () = &mut cancel_request, if !cancel.is_cancelled() => cancel.cancel(),
                _ = heartbeats.tick() => ctx.record_heartbeat(()).await?,
            }
        };
        let report_failure = |problem: String, create_failure: fn(String) -> ApplicationFailure| {
            (self.report_failure)(&format!("{id}: {problem}"));
            create_failure(problem).into()
        };
        result.map_err(|error| match error {
            AttemptError::Permanent(problem) => report_failure(problem, ApplicationFailure::non_retryable),
            AttemptError::Transient(problem) => report_failure(problem, ApplicationFailure::new),
            AttemptError::Busy => ApplicationFailure::new("another worker has the lease".to_owned()).into(),
            AttemptError::Cancelled => ActivityError::cancelled(),
        })
    }
}

/// Temporal also cancels an attempt whose heartbeats were lost, as in an outage. The work then continues, because it still has the lease.
async fn wait_for_cancel_request(ctx: &ActivityContext) {
    ctx.cancelled().await;
    let Some(workflow) = ctx.workflow_handle::<UntypedWorkflow>() else { return };
    loop {
        if let Ok(description) = workflow.describe(Default::default()).await {
            let is_requested =
                description.raw().workflow_extended_info.as_ref().is_some_and(|info| info.cancel_requested);
            if is_requested || description.status() == WorkflowExecutionStatus::Terminated {
                return;
            }
        }
        tokio::time::sleep(CANCEL_POLL_INTERVAL).await;
    }
}

impl From<RunError> for AttemptError {
    fn from(error: RunError) -> Self {
        match &error {
            RunError::Store(StoreError::Busy(_)) => Self::Busy,
            RunError::Store(StoreError::Backend(_) | StoreError::Stale(_)) => {
                Self::Transient(error.to_string())
            }
            RunError::NoSuchThread(thread) => Self::Permanent(format!(
                "thread `{thread}` is not in the worker's store; all must use one store"
            )),
            _ => {
                Self::Permanent(format!("the worker refused it, going by its own copy of the team: {error}"))
            }
        }
    }
}

impl From<DispatchError> for AttemptError {
    fn from(error: DispatchError) -> Self {
        if let DispatchError::Run(error) = error { error.into() } else { Self::Permanent(error.to_string()) }
    }
}
