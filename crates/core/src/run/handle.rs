use std::fmt;
use std::sync::Arc;

use futures_util::{FutureExt, Stream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::execution::{Execution, LeaseGuard};
use super::{Program, Runner};
use crate::store::MemoryStore;
use crate::{Answer, Event, Events, RunError, Status};

/// A run in a task of its own, from [`Runner::start`]. Dropping the handle stops the run as a crash would.
pub struct RunHandle<P: Program> {
    runner: Runner<P>,
    events: Events,
    execution_task: ExecutionTask<P::Report>,
}

/// The run from its start or its last resume.
struct ExecutionTask<R> {
    task: Option<AbortOnDropHandle<R>>,
    status: watch::Receiver<Status>,
    cancel: CancellationToken,
    lease_guard: Option<LeaseGuard>,
}

impl<P: Program> Runner<P> {
    /// As [`run`](Self::run), but in a task of its own. It returns once the input is durable.
    pub async fn start(&self, input: impl Into<P::Input>) -> Result<RunHandle<P>, RunError> {
        RunHandle::start(self, Some(input.into()), Vec::new()).await
    }

    /// As [`answer`](Self::answer), but in a task of its own. It returns once the answers are durable.
    pub async fn start_answering(&self, answers: Vec<Answer>) -> Result<RunHandle<P>, RunError> {
        RunHandle::start(self, None, answers).await
    }
}

impl<P: Program> RunHandle<P> {
    /// With an input it starts a new run, and otherwise resumes with the answers.
    async fn start(
        original: &Runner<P>,
        input: Option<P::Input>,
        answers: Vec<Answer>,
    ) -> Result<Self, RunError> {
        if input.is_some() && original.store.is_some() {
            original.thread.check_task()?;
        }
        let mut runner = original.copy_on_same_thread();
        // Without a journal, a question could not be answered.
        runner.store.get_or_insert_with(|| Arc::new(MemoryStore::default()));
        let events = runner.subscribe();
        let cancel = runner.cancel.child_token();
        let running = runner.clone().cancel_on(cancel.clone());
        let execution = match input {
            Some(input) => running.prepare_run(input).await?,
            None => running.prepare_resume(answers).await?,
        };
        Ok(Self { runner, events, execution_task: ExecutionTask::spawn(execution, cancel) })
    }

    /// The run's current status.
    pub fn status(&self) -> Status {
        *self.execution_task.status.borrow()
    }

    /// The next event, or `None` when the run has stopped and all its events have been read.
    pub async fn next_event(&mut self) -> Option<Arc<Event>> {
        tokio::select! {
            biased;
            event = self.events.next() => return event,
            () = wait_until_stopped(&mut self.execution_task.status) => {}
        }
        self.events.next().now_or_never().flatten()
    }

    /// The events of [`next_event`](Self::next_event) as a stream.
    pub fn stream_events(&mut self) -> impl Stream<Item = Arc<Event>> + Unpin {
        Box::pin(futures_util::stream::unfold(self, async |handle| {
            Some((handle.next_event().await?, handle))
        }))
    }

    /// Waits for the run to stop. Gives `None` if this stop has been reported already.
    pub async fn outcome(&mut self) -> Option<P::Report> {
        let report = self.execution_task.task.as_mut()?.await;
        self.execution_task.task = None;
        report.ok()
    }

    /// Waits for the run to stop, then resumes it with these answers, as [`Runner::answer`] does.
    pub async fn answer(&mut self, answers: impl IntoIterator<Item = Answer>) -> Result<(), RunError> {
        let answers = answers.into_iter().collect();
        wait_until_stopped(&mut self.execution_task.status).await;
        let cancel = self.runner.cancel.child_token();
        let execution = self.runner.clone().cancel_on(cancel.clone()).prepare_resume(answers).await?;
        self.execution_task = ExecutionTask::spawn(execution, cancel);
        Ok(())
    }

    /// Ends the run as [`Outcome::Cancelled`](crate::Outcome::Cancelled), unless it has stopped already.
    pub fn cancel(&self) {
        self.execution_task.cancel.cancel();
    }

    /// The thread's [nonce](crate::History::nonce), unless the run was done before this handle resumed it.
    pub fn get_nonce(&self) -> Option<&str> {
        self.execution_task.lease_guard.as_ref().map(|guard| &*guard.0.nonce)
    }

    /// A runner on the same thread and store.
    pub fn runner(&self) -> &Runner<P> {
        &self.runner
    }
}

impl<R: Send + 'static> ExecutionTask<R> {
    fn spawn<P: Program<Report = R>>(execution: Execution<P>, cancel: CancellationToken) -> Self {
        let ((set_status, status), lease_guard) =
            (watch::channel(Status::Running), execution.create_lease_guard());
        let task = tokio::spawn(async move {
            let (status, report) = execution.finish().await;
            set_status.send_replace(status);
            report
        });
        Self { task: Some(AbortOnDropHandle::new(task)), status, cancel, lease_guard }
    }
}

async fn wait_until_stopped(status: &mut watch::Receiver<Status>) {
    // An error means that the task is gone, which is a stop too.
    let _ = status.wait_for(|status| *status != Status::Running).await;
}

impl<P: Program> fmt::Debug for RunHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RunHandle({}, {})", self.runner.thread_id(), self.status())
    }
}
