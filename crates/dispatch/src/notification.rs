//! Tells another system of each stop of a run, at least once.
//!
//! An entry is stored before the run executes, so that no crash can separate it from the stop. It is
//! deleted once the notifier has succeeded.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use consort_core::store::{EntryKind, InboxEntry};
use consort_core::{History, Status};

use crate::claim::ClaimedThread;
use crate::local_thread::LocalThread;
use crate::shared::{Shared, load_history};
use crate::worker::hand_over_thread;
use crate::{DispatchError, LogRecord};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
/// With these delays, about three days.
const MAX_ATTEMPTS: u32 = 84;

/// Receives each stop of a run. See [`Options::notifier`](crate::Options::notifier).
#[async_trait]
pub trait Notifier: Send + Sync + 'static {
    /// It must limit its own time. After an error it is called again, with growing delays, for three days.
    async fn notify(&self, notification: &Notification) -> Result<(), String>;
}

/// A run has stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notification {
    /// The same for each attempt to deliver this stop.
    pub id: String,
    /// The thread's id.
    pub thread: String,
    /// How the run stopped.
    pub status: Status,
    /// When it stopped.
    pub time: SystemTime,
}

/// Stores the notification of the stop that follows `transition_count`. The caller holds the thread's lease.
pub(crate) async fn schedule_notification(
    shared: &Shared,
    thread: &str,
    transition_count: usize,
) -> Result<(), DispatchError> {
    if shared.options.notifier.is_some() {
        shared.get_inbox()?.insert_entry(thread, &create_entry(transition_count, 0)).await?;
    }
    Ok(())
}

/// Delivers the thread's due notifications, beside its next run.
pub(crate) fn spawn_delivery(shared: &Arc<Shared>, thread: &Arc<LocalThread>) {
    let Some(notifier) = shared.options.notifier.clone() else { return };
    let (task_shared, thread) = (shared.clone(), thread.clone());
    shared.spawn_task(async move {
        let _guard = thread.delivery_lock.lock().await;
        if let Err(error) = deliver_notifications(&task_shared, &thread, &*notifier).await {
            task_shared.log_store_failure(Some(&thread.id), error);
        }
    });
}

async fn deliver_notifications(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    notifier: &dyn Notifier,
) -> Result<(), DispatchError> {
    let mut entries = shared.get_inbox()?.list_entries(&thread.id).await?;
    entries.retain(|entry| entry.kind == EntryKind::Notification && entry.is_due());
    let history = if entries.is_empty() { None } else { load_history(&*shared.store, &thread.id).await? };
    for entry in &entries {
        let Some((count, attempt)) = parse_key(&entry.key) else { continue };
        match history.as_ref().and_then(|history| Some((history, history.list_transitions().nth(count)?))) {
            Some((_, (Status::Running, _))) => {
                _ = shared.get_inbox()?.delete_entry(&thread.id, entry, u32::MAX).await?
            }
            Some((history, _)) if shared.get_teams().find_team(history).is_err() => {}
            Some((history, (status, time))) => {
                let notification = Notification {
                    id: format!("{}-{count}", history.nonce()),
                    thread: thread.id.to_string(),
                    status,
                    time,
                };
                attempt_delivery(shared, notifier, &notification, count, attempt).await?;
            }
            None if history.as_ref().is_some_and(|history| is_awaiting_stop(history, count)) => {}
            None => delete_orphaned_entry(shared, thread, entry, count).await?,
        }
    }
    Ok(())
}

/// The next attempt is stored first, in case this process ends. Of several processes, the one that deletes the entry sends.
async fn attempt_delivery(
    shared: &Shared,
    notifier: &dyn Notifier,
    notification: &Notification,
    count: usize,
    attempt: u32,
) -> Result<(), DispatchError> {
    let (inbox, thread, mut next_entry) =
        (shared.get_inbox()?, &notification.thread, create_entry(count, attempt + 1));
    next_entry.wake_time = Some(
        SystemTime::now()
            + FIRST_RETRY_DELAY.saturating_mul(2u32.saturating_pow(attempt)).min(MAX_RETRY_DELAY),
    );
    inbox.insert_entry(thread, &next_entry).await?;
    if !inbox.delete_entry(thread, &create_entry(count, attempt), u32::MAX).await? {
        return Ok(());
    }
    let result = notifier.notify(notification).await;
    let is_last = result.is_ok() || attempt + 1 >= MAX_ATTEMPTS;
    if let Err(error) = result {
        (shared.options.on_log)(&LogRecord::NotificationFailed {
            thread: thread.clone(),
            attempt: attempt + 1,
            will_retry: !is_last,
            error,
        });
    }
    if is_last {
        inbox.delete_entry(thread, &next_entry, u32::MAX).await?;
    }
    Ok(())
}

/// Deletes the entry of an execution that never started. The lease shows that none is starting now.
async fn delete_orphaned_entry(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    entry: &InboxEntry,
    count: usize,
) -> Result<(), DispatchError> {
    let _guard = thread.admission_lock.lock().await;
    let Some(claimed) = ClaimedThread::try_claim(&shared.store, &thread.id).await? else { return Ok(()) };
    if claimed.count_transitions() <= count
        && !claimed.history.as_ref().is_some_and(|history| is_awaiting_stop(history, count))
    {
        shared.get_inbox()?.delete_entry(&thread.id, entry, u32::MAX).await?;
    }
    hand_over_thread(shared, thread, Some(claimed), None).await;
    Ok(())
}

fn is_awaiting_stop(history: &History, count: usize) -> bool {
    history.count_transitions() == count
        && history.runs().last().is_some_and(|run| run.status() == Status::Running)
}

fn create_entry(transition_count: usize, attempt: u32) -> InboxEntry {
    InboxEntry::new(EntryKind::Notification, format!("{transition_count}.{attempt}"), "")
}

fn parse_key(key: &str) -> Option<(usize, u32)> {
    let (transition_count, attempt) = key.split_once('.')?;
    Some((transition_count.parse().ok()?, attempt.parse::<u32>().ok()?.min(MAX_ATTEMPTS)))
}
