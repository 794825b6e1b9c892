//! One execution of a run, from its start or resume to its next stop.

use std::pin::pin;
use std::sync::Arc;
use std::task;

use futures_util::future::Either;

use super::Program;
use crate::context::Run;
use crate::journal::{Head, Journal, Record, now_ms};
use crate::store::{EntryKind, InboxEntry};
use crate::task::{catch_panic_async, flatten_panic};
use crate::{Error, ErrorCode, Event, EventData, History, Outcome, Question, Result, RunError, Status, Work};

pub(super) enum Execution<P: Program> {
    /// The run was done already.
    AlreadyDone(P::Report),
    Ready {
        program: P,
        run: Arc<Run>,
        work: Work<P::Output>,
    },
}

/// Frees a run's thread when it is dropped, without waiting for the run's aborted tasks to go.
pub(super) struct LeaseGuard(pub(super) Arc<Run>);

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.0.journal.iter().for_each(Journal::try_release_lease);
    }
}

impl<P: Program> Execution<P> {
    pub(super) fn create_lease_guard(&self) -> Option<LeaseGuard> {
        if let Self::Ready { run, .. } = self { Some(LeaseGuard(run.clone())) } else { None }
    }

    /// Frees the thread with the run unfinished.
    pub(super) async fn release_unstarted(self) -> Result<(), RunError> {
        match &self {
            Self::Ready { run, .. } if let Some(journal) = &run.journal => Ok(journal.close().await?),
            _ => Ok(()),
        }
    }

    /// No `async fn`, which would keep a second copy of `self` for as long as the run lasts.
    pub(super) fn finish(self) -> impl Future<Output = (Status, P::Report)> {
        let lease_guard = self.create_lease_guard();
        let (program, run, work) = match self {
            Self::AlreadyDone(report) => return Either::Left(std::future::ready((Status::Done, report))),
            Self::Ready { program, run, work } => (program, run, work),
        };
        Either::Right(async move {
            let _lease_guard = lease_guard;
            let result = execute_until_cancelled(&run, work).await;
            // Boxed, so that an executing run does not hold the memory that ending it takes.
            Box::pin(close_run(program, &run, result)).await
        })
    }
}

async fn close_run<P: Program>(program: P, run: &Run, result: Result<P::Output>) -> (Status, P::Report) {
    let mut outcome = join_tasks(run, result).await;
    let (stop, wake_entries) = (create_stop_record(&outcome), create_wake_entries(outcome.questions()));
    if let Err(error) = close(run, stop, wake_entries).await {
        outcome = Outcome::Failed(error.reason().clone());
    }
    let status = outcome.status();
    run.send_event(|| Event {
        path: program.name().into_iter().map(String::from).collect(),
        ..Event::new(EventData::Done { status, stop_reason: outcome.reason().code })
    });
    let history = run.history.lock().take().map_or_else(|| History::empty(&run.thread), |history| *history);
    (status, program.report(outcome, &history))
}

/// Does the work until it ends or is cancelled, and leaves no task of it behind.
pub(super) async fn execute_work<T: Send + 'static>(run: &Run, work: Work<T>) -> Outcome<T> {
    join_tasks(run, execute_until_cancelled(run, work).await).await
}

async fn execute_until_cancelled<T: Send + 'static>(run: &Run, work: Work<T>) -> Result<T> {
    let mut set_flag = pin!(run.cancel.cancelled());
    // If the token is cancelled already, the work below is never polled.
    let _ = set_flag.as_mut().poll(&mut task::Context::from_waker(&run.cancelled.clone().into()));
    tokio::select! {
        biased;
        () = run.cancel.cancelled() => Err(Error::cancelled()),
        result = catch_panic_async(|| work) => flatten_panic(result),
    }
}

async fn join_tasks<T>(run: &Run, result: Result<T>) -> Outcome<T> {
    run.tasks.close();
    run.tasks.wait().await;
    run.resolve_outcome(result)
}

fn create_stop_record<T>(outcome: &Outcome<T>) -> Record {
    let waiting = outcome.questions().iter().map(|question| question.id.clone()).collect();
    Record::bare(Head::Stopped { at: now_ms(), status: outcome.status(), reason: outcome.reason(), waiting })
}

fn create_wake_entries(questions: &[Question]) -> Vec<InboxEntry> {
    let create_entry = |question: &Question| {
        Some(InboxEntry {
            wake_time: Some(question.get_wake_time()?),
            ..InboxEntry::new(EntryKind::Wake, &question.id, "")
        })
    };
    questions.iter().filter_map(create_entry).collect()
}

async fn close(run: &Run, stop: Record, wake_entries: Vec<InboxEntry>) -> Result<()> {
    let Some(journal) = &run.journal else { return Ok(()) };
    // Before the stop, so that no crash leaves a sleep that nothing ends.
    if let Some(inbox) = run.store.as_ref().and_then(|store| store.get_inbox()) {
        for entry in &wake_entries {
            inbox
                .insert_entry(&run.thread, entry)
                .await
                .map_err(|cause| Error::new(ErrorCode::Store, cause))?;
        }
    }
    run.record(stop, false)?;
    journal.close().await.map_err(|cause| Error::new(ErrorCode::Store, cause))
}
