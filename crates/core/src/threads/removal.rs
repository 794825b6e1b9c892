//! Deleting threads.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;

use crate::store::{Checkpointer, Claim, EntryKind, Filter, InboxEntry, Lease, StoreError};
use crate::{History, RunError};

/// So that many share one sync of the disk.
const REMOVAL_BATCH_SIZE: usize = 256;

/// Deletes threads with their inboxes, erases their text and gives the space back. If one is unknown or
/// busy, none is deleted. A corrupt thread can be removed too, and removing a moved one frees its id.
pub async fn remove(store: &dyn Checkpointer, threads: &[impl AsRef<str>]) -> Result<(), RunError> {
    let mut claimed = Vec::new();
    for thread in threads.iter().map(AsRef::as_ref).collect::<BTreeSet<_>>() {
        let (lease, records) = store.claim(thread, Claim::IncludingMoved).await?;
        let entries = list_entries(store, thread).await?;
        if records.is_empty() && entries.is_empty() {
            return Err(RunError::NoSuchThread(thread.to_owned()));
        }
        claimed.push((thread, lease, entries));
    }
    for (thread, lease, mut entries) in claimed {
        // Deleted last, or an interruption could leave a moved thread's records free to run.
        let markers: Vec<_> = entries.extract_if(.., |entry| entry.kind == EntryKind::Moved).collect();
        delete_thread(store, thread, lease, &entries).await?;
        delete_entries(store, thread, &markers).await?;
    }
    Ok(store.compact().await?)
}

/// [Removes](remove) every thread whose latest run finished more than `age` ago, and returns their
/// ids. A thread that could still be resumed, or that has a queued message, is kept.
pub async fn prune(store: &dyn Checkpointer, age: Duration) -> Result<Vec<String>, RunError> {
    let is_old = |time: SystemTime| time.elapsed().unwrap_or_default() >= age;
    let remove_if_old = |thread: String| async move {
        let (lease, records) = match store.claim(&thread, Claim::IfFree).await {
            Err(StoreError::Busy(_) | StoreError::Moved(_)) => return Ok::<_, StoreError>(None),
            claimed => claimed?,
        };
        // Checked again under the lease, because a run may have started and ended since the listing.
        let history = History::decode(&thread, &records).ok();
        let latest_run = history.as_ref().and_then(|history| history.runs().last());
        let is_due = latest_run
            .is_some_and(|run| run.status().is_finished() && run.get_stop_time().is_some_and(is_old));
        drop(history);
        if !is_due {
            return Ok(None);
        }
        let entries = list_entries(store, &thread).await?;
        if entries.iter().any(|entry| entry.kind == EntryKind::Message) {
            return Ok(None);
        }
        delete_thread(store, &thread, lease, &entries).await?;
        Ok(Some(thread))
    };
    let (mut threads, mut removed) = (store.list(Filter::ALL).await?, Vec::new());
    threads.retain(|thread| thread.status.is_finished() && is_old(thread.updated));
    for batch in threads.chunks(REMOVAL_BATCH_SIZE) {
        removed.extend(
            try_join_all(batch.iter().map(|thread| remove_if_old(thread.id.clone())))
                .await?
                .into_iter()
                .flatten(),
        );
    }
    store.compact().await?;
    Ok(removed)
}

pub(super) async fn list_entries(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Vec<InboxEntry>, StoreError> {
    match store.get_inbox() {
        Some(inbox) => inbox.list_entries(thread).await,
        None => Ok(Vec::new()),
    }
}

/// A message that arrives after `entries` were listed begins a new thread, as one after the removal would.
pub(super) async fn delete_thread(
    store: &dyn Checkpointer,
    thread: &str,
    lease: Box<dyn Lease>,
    entries: &[InboxEntry],
) -> Result<(), StoreError> {
    delete_entries(store, thread, entries).await?;
    lease.remove().await
}

async fn delete_entries(
    store: &dyn Checkpointer,
    thread: &str,
    entries: &[InboxEntry],
) -> Result<(), StoreError> {
    let Some(inbox) = store.get_inbox() else { return Ok(()) };
    try_join_all(entries.iter().map(|entry| inbox.delete_entry(thread, entry, u32::MAX))).await.map(drop)
}
