//! Sending work to workers.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{AgentHandle, Report, Runner, Task};
use consort_core::{Answer, CancellationToken, History, RunError, Status};
use consort_dispatch::{BatchDelegate, WORKER_TEAM_LABEL};
use consort_eval::{Delegate, TrialId};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::{self, Code};
use temporalio_client::{
    Client, ClientOptions, Connection, TlsOptions, Url, WorkflowHandle, WorkflowIdConflictPolicy,
    WorkflowStartOptions,
};
use temporalio_common::HasWorkflowDefinition;

use crate::workflows::{ConsortRun, ConsortTrial, ThreadId};
use crate::{TemporalError, describe_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const OUTAGE_RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A workflow task takes microseconds, unless a frozen worker has received it.
const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(2);

/// A connection to a Temporal server, and one of its task queues. It is also an evaluation's [`Delegate`], and a [`BatchDelegate`].
#[derive(Clone)]
pub struct Temporal {
    pub(crate) client: Client,
    pub(crate) queue: String,
    /// With no user and no password.
    shown: String,
}

impl Temporal {
    /// Connects to `host:port` or `https://host:port`, for the task queue `consort`. The namespace, TLS and an API key come
    /// from Temporal's usual variables and configuration file.
    pub async fn connect(address: &str) -> Result<Self, TemporalError> {
        let unusable =
            |problem: &dyn fmt::Display| TemporalError::Temporal(format!("cannot use Temporal: {problem}"));
        let (mut connection, options) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|error| unusable(&error))?;
        let scheme = if connection.tls_options.is_some() { "https" } else { "http" };
        let url = Url::parse(&if address.contains("://") {
            address.to_owned()
        } else {
            format!("{scheme}://{address}")
        });
        connection.target = url
            .ok()
            .filter(|url| url.username().is_empty())
            .ok_or_else(|| unusable(&"expected an address such as 127.0.0.1:7233"))?;
        if connection.target.scheme() == "https" {
            connection.tls_options.get_or_insert_with(|| TlsOptions::builder().build());
        }
        let shown = connection.target.authority().to_owned();
        let unreachable =
            |problem: String| TemporalError::Temporal(format!("cannot reach Temporal at {shown}: {problem}"));
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(connection))
            .await
            .map_err(|_| unreachable("it does not answer".into()))?;
        let client = Client::new(connection.map_err(|error| unreachable(describe_cause(&error)))?, options)
            .map_err(|error| unusable(&error))?;
        Ok(Self { client, queue: "consort".to_owned(), shown })
    }

    /// Uses another task queue.
    #[must_use]
    pub fn task_queue(self, name: &str) -> Self {
        Self { queue: name.to_owned(), ..self }
    }

    /// As [`Runner::run`], but a worker that has `team` does the work. The run goes on if this future is dropped.
    pub async fn run(
        &self,
        team: &str,
        runner: &Runner<AgentHandle>,
        task: impl Into<Task>,
        cancel: &CancellationToken,
    ) -> Result<Report, TemporalError> {
        runner.clone().label(WORKER_TEAM_LABEL, team).submit(task).await?;
        self.wait_for_report(runner, cancel).await
    }

    /// As [`Runner::answer`], but a worker does the work. With no answers, it only waits for a run that is at work.
    pub async fn answer(
        &self,
        team: &str,
        runner: &Runner<AgentHandle>,
        answers: Vec<Answer>,
        cancel: &CancellationToken,
    ) -> Result<Report, TemporalError> {
        let is_sent = |run: &consort_core::RunLog| {
            run.status() == Status::Running && run.label(WORKER_TEAM_LABEL) == Some(team)
        };
        if !answers.is_empty() || !runner.history().await?.runs().last().is_some_and(is_sent) {
            runner.clone().label(WORKER_TEAM_LABEL, team).submit_answers(answers).await?;
        }
        self.wait_for_report(runner, cancel).await
    }

    pub(crate) fn failure(&self, error: &(dyn Error + 'static)) -> TemporalError {
        TemporalError::Temporal(format!("Temporal at {}: {}", self.shown, describe_cause(error)))
    }

    async fn start_workflow(
        &self,
        thread: &History,
    ) -> Result<
        WorkflowHandle<Client, impl HasWorkflowDefinition<Output: Send> + Send + Sync + use<>>,
        TemporalError,
    > {
        let thread = ThreadId { name: thread.thread().to_owned(), nonce: thread.nonce().to_owned() };
        let id = format!("{}/run/{}/{}", self.queue, thread.name, thread.nonce);
        self.retry_start(|| {
            let options =
                WorkflowStartOptions::new(&self.queue, &id).task_timeout(WORKFLOW_TASK_TIMEOUT).build();
            self.client.signal_with_start_workflow(
                ConsortRun::run,
                thread.clone(),
                ConsortRun::wake,
                (),
                options,
            )
        })
        .await
    }

    async fn retry_start<T, F: Future<Output = Result<T, WorkflowStartError>>>(
        &self,
        start: impl Fn() -> F,
    ) -> Result<T, TemporalError> {
        loop {
            match start().await {
                Err(WorkflowStartError::Rpc(status)) if is_outage(&status) => {
                    tokio::time::sleep(OUTAGE_RETRY_INTERVAL).await
                }
                result => return result.map_err(|error| self.failure(&error)),
            }
        }
    }

    async fn wait_for_report(
        &self,
        runner: &Runner<AgentHandle>,
        cancel: &CancellationToken,
    ) -> Result<Report, TemporalError> {
        if let Some(workflow) =
            cancel.run_until_cancelled(self.start_workflow(&runner.history().await?)).await
        {
            self.wait_for_workflow(&workflow?, cancel).await?;
        }
        let mut report = Report::of(&runner.history().await?).map_err(RunError::from)?;
        if report.status == Status::Running && cancel.is_cancelled() {
            // No worker had begun it.
            (report.status, report.stop_reason) = (Status::Cancelled, "cancelled".to_owned());
        }
        Ok(report)
    }

    async fn wait_for_workflow(
        &self,
        workflow: &WorkflowHandle<Client, impl HasWorkflowDefinition>,
        cancel: &CancellationToken,
    ) -> Result<(), TemporalError> {
        let ending = async || loop {
            match workflow.get_result(Default::default()).await {
                Ok(_) | Err(WorkflowGetResultError::Cancelled { .. }) => return Ok(()),
                Err(WorkflowGetResultError::Failed(_)) if cancel.is_cancelled() => return Ok(()),
                Err(WorkflowGetResultError::Rpc(status)) if is_outage(&status) => {
                    tokio::time::sleep(OUTAGE_RETRY_INTERVAL).await
                }
                Err(error) => return Err(self.failure(&error)),
            }
        };
        if let Some(ended) = cancel.run_until_cancelled(ending()).await {
            return ended;
        }
        // It may have just ended.
        let _ = workflow.cancel(Default::default()).await;
        if let Ok(ended) = tokio::time::timeout(CANCEL_TIMEOUT, ending()).await {
            return ended;
        }
        // Or the cancel would wait for the next worker, and end the next resume.
        let _ = workflow.terminate(Default::default()).await;
        Ok(())
    }
}

#[async_trait]
impl Delegate for Temporal {
    async fn run(&self, trial: &TrialId, cancel: &CancellationToken) -> Result<(), String> {
        let start_workflow = self.retry_start(|| {
            let options = WorkflowStartOptions::new(&self.queue, format!("{}/{trial}", self.queue))
                .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting);
            self.client.start_workflow(
                ConsortTrial::run,
                trial.clone(),
                options.task_timeout(WORKFLOW_TASK_TIMEOUT).build(),
            )
        });
        let Some(workflow) = cancel.run_until_cancelled(start_workflow).await else { return Ok(()) };
        self.wait_for_workflow(&workflow.map_err(|error| error.to_string())?, cancel)
            .await
            .map_err(|error| error.to_string())
    }
}

#[async_trait]
impl BatchDelegate for Temporal {
    async fn run_or_resume(
        &self,
        team: &str,
        runner: &Runner<AgentHandle>,
        task: Task,
        cancel: &CancellationToken,
    ) -> Result<Report, String> {
        let result = match self.run(team, runner, task, cancel).await {
            Err(TemporalError::Run(RunError::Overtaken(_))) => {
                self.answer(team, runner, Vec::new(), cancel).await
            }
            result => result,
        };
        result.map_err(|error| error.to_string())
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").field("server", &self.shown).field("queue", &self.queue).finish()
    }
}

fn is_outage(status: &tonic::Status) -> bool {
    [Code::Unavailable, Code::Unknown, Code::Cancelled, Code::DeadlineExceeded, Code::ResourceExhausted]
        .contains(&status.code())
}
