//! What Temporal runs. An activity costs about a tenth of a second, so one does a whole run or trial.

#![expect(unreachable_pub, reason = "the macros make public items")]

use std::time::Duration;

use consort_eval::TrialId;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, SyncWorkflowContext, WorkflowContext, WorkflowResult,
};

use crate::activities::Activities;

/// After this long without a heartbeat, Temporal offers an activity to another worker. That one waits until the
/// thread's lease is free, so a false alarm interrupts nothing, and a short timeout costs little.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);
/// With the false alarms, and the shutdowns of workers.
const MAX_ATTEMPTS: u32 = 25;
/// Temporal wants some bound. Budgets are the real one.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// The nonce keeps a worker on another store from running its own thread of that name.
#[derive(Clone, Serialize, Deserialize)]
pub struct ThreadId {
    pub(crate) name: String,
    pub(crate) nonce: String,
}

/// Continues a thread until its run stops. An answer starts a new workflow, so none is open while a run waits.
#[workflow]
#[derive(Default)]
pub struct ConsortRun {
    is_signalled: bool,
}

#[workflow_methods]
impl ConsortRun {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, thread: ThreadId) -> WorkflowResult<()> {
        loop {
            ctx.state_mut(|state| state.is_signalled = false);
            ctx.execute_activity(Activities::advance_thread, thread.clone(), create_options()).await?;
            if !ctx.state(|state| state.is_signalled) {
                return Ok(());
            }
        }
    }

    /// The journal has a new run or an answer.
    #[signal]
    pub fn wake(&mut self, _: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.is_signalled = true;
    }
}

#[workflow]
#[derive(Default)]
pub struct ConsortTrial;

#[workflow_methods]
impl ConsortTrial {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, trial: TrialId) -> WorkflowResult<()> {
        Ok(ctx.execute_activity(Activities::run_trial, trial, create_options()).await?)
    }
}

fn create_options() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(YEAR)
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(
            RetryPolicy::builder()
                .initial_interval(Duration::from_millis(200))
                .maximum_interval(HEARTBEAT_TIMEOUT)
                .maximum_attempts(MAX_ATTEMPTS)
                .build(),
        )
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        // Or the worker that happened to get the workflow would keep the work, however busy it is.
        .do_not_eagerly_execute(true)
        .build()
}
