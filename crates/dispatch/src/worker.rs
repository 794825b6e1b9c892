//! Applies a thread's inbox, one step at a time, each under the thread's lease.
//!
//! Whoever has held the lease reads the inbox again after releasing it, so a worker that finds its thread busy can simply stop.
//! Whatever a crash or a store error leaves is found by `recovery`.

use std::sync::Arc;

use consort_core::store::{EntryKind, InboxEntry};
use consort_core::{Error, Status, threads};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;

use crate::claim::ClaimedThread;
use crate::events::EventSource;
use crate::execution::{Execution, Resumption, prepare_run};
use crate::local_thread::{LocalThread, Notice};
use crate::next_action::MAX_ATTEMPTS;
use crate::notification::{schedule_notification, spawn_delivery};
use crate::plan::{Step, plan_step};
use crate::shared::{Shared, list_work_entries};
use crate::{DispatchError, Message, NextAction, RecoveryStep};

pub(crate) struct Worker {
    shared: Arc<Shared>,
    thread: Arc<LocalThread>,
    /// A run that must be ended as failed, by the thread's transition count.
    failure: Option<(usize, Error)>,
}

enum StepResult {
    Executing(Execution),
    /// The lease has been released, and more may be due.
    Changed,
    Finished,
}

pub(crate) fn spawn_worker(shared: &Arc<Shared>, thread: Arc<LocalThread>, execution: Option<Execution>) {
    let worker = Worker::new(shared.clone(), thread);
    shared.spawn_task(async move {
        let (shared, thread) = (worker.shared.clone(), worker.thread.id.clone());
        if let Err(error) = worker.run(execution).await {
            shared.log_store_failure(Some(&thread), error);
        }
    });
}

/// Ends an admission: releases any claim, and makes sure that a worker sees the inbox. `permit` is that of a new entry.
pub(crate) async fn hand_over_thread(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    claimed: Option<ClaimedThread>,
    permit: Option<OwnedSemaphorePermit>,
) {
    if let Some(claimed) = claimed
        && let Err(error) = claimed.release().await
    {
        shared.log_store_failure(Some(&thread.id), error);
    }
    let mut state = thread.state.lock();
    if state.execution.is_some() {
        state.queued_permits.extend(permit);
    } else {
        spawn_worker(shared, thread.clone(), None);
    }
}

impl Worker {
    pub(crate) fn new(shared: Arc<Shared>, thread: Arc<LocalThread>) -> Self {
        Self { shared, thread, failure: None }
    }

    pub(crate) async fn run(mut self, execution: Option<Execution>) -> Result<(), DispatchError> {
        let result = self.run_steps(execution).await;
        if !self.thread.is_executing() {
            self.thread.state.lock().queued_permits.clear();
            self.thread.notify_waiters(None, &Notice::Changed);
        }
        result
    }

    async fn run_steps(&mut self, execution: Option<Execution>) -> Result<(), DispatchError> {
        let mut result = execution.map_or(StepResult::Changed, StepResult::Executing);
        loop {
            let has_more = match result {
                StepResult::Executing(execution) => {
                    execution.run_to_stop(&self.shared).await && !self.list_entries().await?.is_empty()
                }
                StepResult::Changed => true,
                StepResult::Finished => false,
            };
            if !has_more || self.shared.tasks.is_closed() {
                return Ok(());
            }
            // Boxed, so that an executing run does not hold the memory that planning takes.
            result = Box::pin(self.take_step()).await?;
        }
    }

    async fn take_step(&mut self) -> Result<StepResult, DispatchError> {
        let Some(claimed) = ClaimedThread::try_claim(&self.shared.store, &self.thread.id).await? else {
            return Ok(StepResult::Finished);
        };
        let transition_count = claimed.count_transitions();
        if let Some((_, error)) = self.failure.take().filter(|(count, _)| *count == transition_count) {
            return self.stop_run(claimed, Some(error)).await;
        }
        let mut entries = self.list_entries().await?;
        loop {
            let (entry, resumption) =
                match plan_step(claimed.history.as_ref(), &entries, &self.shared.get_teams())? {
                    Step::Delete(index) => {
                        self.delete_entry(&entries.remove(index)).await?;
                        continue;
                    }
                    Step::Drop(index, error) => {
                        self.drop_message(&entries.remove(index), error).await?;
                        continue;
                    }
                    Step::Idle | Step::Skip(_) => {
                        claimed.release().await?;
                        return Ok(if self.list_entries().await? == entries {
                            StepResult::Finished
                        } else {
                            StepResult::Changed
                        });
                    }
                    Step::Cancel => return self.stop_run(claimed, None).await,
                    Step::Fail => {
                        return self.stop_run(claimed, Some(NextAction::create_crash_error())).await;
                    }
                    Step::Start(index, message) => {
                        return self.start_message(claimed, &entries[index], *message).await;
                    }
                    Step::Answer(index, answers) => {
                        let entry = &entries[index];
                        let message_id = (entry.kind == EntryKind::Answer).then(|| entry.key.clone());
                        (Some(entry), Resumption { answers, message_id, traceparent: None })
                    }
                    Step::Recover => {
                        self.shared.log_recovery(&self.thread.id, RecoveryStep::Resumed, None);
                        (None, Resumption::default())
                    }
                };
            let result =
                Execution::resume(&self.shared, &self.thread, claimed, resumption, self.take_permit()).await;
            return match result {
                Ok(execution) => Ok(self.finish_entry(entry, execution)),
                Err(error) if error.is_transient() => Err(error),
                // A deploy may have removed what the run needs.
                Err(error) => {
                    self.failure = Some((transition_count, Error::new("unresumable", error)));
                    Ok(StepResult::Changed)
                }
            };
        }
    }

    async fn start_message(
        &mut self,
        claimed: ClaimedThread,
        entry: &InboxEntry,
        message: Message,
    ) -> Result<StepResult, DispatchError> {
        // From here on the message cannot be withdrawn.
        let Some(attempt_count) = self.shared.get_inbox()?.count_attempt(&self.thread.id, entry).await?
        else {
            return Ok(claimed.release().await.map(|()| StepResult::Changed)?);
        };
        if attempt_count as usize > MAX_ATTEMPTS {
            // The run is stored without being executed, so that its failure can be seen.
            self.failure = Some((claimed.count_transitions() + 1, NextAction::create_crash_error()));
            let (runner, task) = prepare_run(&self.shared.get_teams(), &self.thread.id, claimed, message)?;
            runner.submit(task).await?;
            return Ok(StepResult::Changed);
        }
        match Execution::start(&self.shared, &self.thread, claimed, message, self.take_permit()).await {
            Ok(execution) => Ok(self.finish_entry(Some(entry), execution)),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => self.drop_message(entry, error).await.map(|()| StepResult::Changed),
        }
    }

    /// Deletes `entry` beside the run. If that fails, a later step finds that it has been applied.
    fn finish_entry(&self, entry: Option<&InboxEntry>, execution: Execution) -> StepResult {
        if let Some(entry) = entry.cloned() {
            let worker = Self::new(self.shared.clone(), self.thread.clone());
            self.shared.spawn_task(async move { worker.delete_entry(&entry).await });
        }
        StepResult::Executing(execution)
    }

    /// As failed with `error`, or else as cancelled.
    async fn stop_run(
        &self,
        claimed: ClaimedThread,
        error: Option<Error>,
    ) -> Result<StepResult, DispatchError> {
        schedule_notification(&self.shared, &self.thread.id, claimed.count_transitions()).await?;
        let (store, thread, reason) =
            (claimed.into_store(), &self.thread.id, error.as_ref().map(Error::to_string));
        let (history, step, status) = match error {
            Some(error) => {
                (threads::fail_run(&store, thread, error).await?, RecoveryStep::Failed, Status::Failed)
            }
            None => (threads::cancel_run(&store, thread).await?, RecoveryStep::Cancelled, Status::Cancelled),
        };
        self.shared.log_recovery(thread, step, reason);
        spawn_delivery(&self.shared, &self.thread);
        self.shared.events.push_marker(
            &EventSource::new(thread, history.nonce()),
            "stopped",
            json!({"status": status}),
        );
        Ok(StepResult::Changed)
    }

    async fn drop_message(&self, entry: &InboxEntry, error: DispatchError) -> Result<(), DispatchError> {
        self.delete_entry(entry).await?;
        self.shared.log_recovery(
            &self.thread.id,
            RecoveryStep::Dropped,
            Some(format!("message {}: {error}", entry.key)),
        );
        self.thread.notify_waiters(Some(&entry.key), &Notice::Ended(Box::new(Err(error))));
        Ok(())
    }

    /// Accepted work runs even if there is none.
    fn take_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.thread.state.lock().queued_permits.pop().or_else(|| self.shared.acquire_permit().ok())
    }

    async fn list_entries(&self) -> Result<Vec<InboxEntry>, DispatchError> {
        list_work_entries(&*self.shared.store, &self.thread.id).await
    }

    async fn delete_entry(&self, entry: &InboxEntry) -> Result<(), DispatchError> {
        Ok(self.shared.get_inbox()?.delete_entry(&self.thread.id, entry, u32::MAX).await.map(drop)?)
    }
}
