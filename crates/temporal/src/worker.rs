use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use consort_agent::{AgentHandle, Runner};
use consort_core::CancellationToken;
use consort_core::store::Checkpointer;
use consort_dispatch::DispatchError;
use consort_eval::Examiner;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::activities::Activities;
use crate::workflows::{ConsortRun, ConsortTrial, HEARTBEAT_TIMEOUT};
use crate::{Temporal, TemporalError};

/// Workflow tasks take microseconds.
const WORKFLOW_SLOTS: usize = 100;
/// A worker cannot report its shutdown to a server that is down.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Does the runs and trials on one task queue. It refuses any whose team it does not have in the same shape.
#[must_use]
pub struct Worker {
    temporal: Temporal,
    activities: Activities,
    concurrency: usize,
    grace: Duration,
    setup_error: Option<DispatchError>,
}

impl Worker {
    /// With no teams yet, doing 32 things at once.
    pub fn new(temporal: Temporal, store: impl Checkpointer) -> Self {
        let (teams, examiners, halt) = Default::default();
        let activities = Activities {
            store: Arc::new(store),
            teams,
            examiners,
            trial_directory: std::env::temp_dir(),
            halt,
            report_failure: Box::new(|_| ()),
        };
        Self { temporal, activities, concurrency: 32, grace: Duration::from_secs(3), setup_error: None }
    }

    /// Runs the threads that are sent under this name.
    pub fn team(mut self, name: &str, runner: Runner<AgentHandle>) -> Self {
        self.setup_error = self.setup_error.or(self.activities.teams.add_team(name, runner).err());
        self
    }

    /// Runs this examiner's trials.
    pub fn examiner(mut self, examiner: Examiner) -> Self {
        self.activities.examiners.push(examiner);
        self
    }

    /// Sets where trials' folders go. The path should be absolute.
    pub fn trial_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.activities.trial_directory = folder.into();
        self
    }

    /// Sets how many runs and trials it does at once.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: concurrency.max(1), ..self }
    }

    /// Sets how long its work may continue once it is told to stop. The default is three seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Tells `report` of each piece of work that it refuses or loses.
    pub fn on_trouble(mut self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.activities.report_failure = Box::new(report);
        self
    }

    /// Works until `stop`. What is unfinished after the [grace](Self::grace) is left to the other workers.
    pub async fn run(self, stop: CancellationToken) -> Result<(), TemporalError> {
        if let Some(error) = &self.setup_error {
            return Err(TemporalError::Temporal(error.to_string()));
        }
        let Temporal { client, queue, .. } = self.temporal.clone();
        let failure = |error: &(dyn std::error::Error + 'static)| self.temporal.failure(error);
        let (halt, grace) = (self.activities.halt.clone(), self.grace);
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(slots(self.concurrency));
        let options = WorkerOptions::new(queue)
            .tuner(
                tuner.local_activity_task_slot_supplier(slots(1)).nexus_task_slot_supplier(slots(1)).build(),
            )
            // Histories are tiny, and without a cache no workflow waits for the worker that had it last.
            .max_cached_workflows(0)
            // Each open poll of a frozen worker receives a task, which then has to time out.
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
            .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
            .max_heartbeat_throttle_interval(HEARTBEAT_TIMEOUT / 6)
            .register_activities(self.activities)
            .register_workflow::<ConsortRun>()
            .and_then(|options| options.register_workflow::<ConsortTrial>())
            .map_err(|error| failure(&error))?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| failure(&error))?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, client, options.build())
            .map_err(|error| failure(&error))?;
        let shut_down = worker.shutdown_handle();
        let stopping = async {
            stop.cancelled().await;
            shut_down();
            tokio::time::sleep(grace).await;
            halt.cancel();
            tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
        };
        tokio::select! {
            ran = worker.run() => ran.map_err(|error| failure(&error)),
            () = stopping => Ok(()),
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("teams", &self.activities.teams).finish_non_exhaustive()
    }
}
