//! Moving a thread to another store.

use std::time::SystemTime;

use super::removal::{delete_thread, list_entries};
use super::{check_id, info};
use crate::store::{Checkpointer, Claim, EntryKind, ImportedThread, InboxEntry, StoreError};
use crate::{History, RunError, RunLog};

/// Moves a thread to another store, with its id, its age, its idempotency keys and its inbox.
///
/// The source is marked first, and from then on refuses the id. So at most one copy can run,
/// and a move that was interrupted can be repeated.
pub async fn transfer(from: &dyn Checkpointer, to: &dyn Checkpointer, thread: &str) -> Result<(), RunError> {
    check_id(thread)?;
    let (source_lease, records) = from.claim(thread, Claim::IncludingMoved).await?;
    let status = History::decode(thread, &records)?.runs().last().map(RunLog::status);
    let source_entries = list_entries(from, thread).await?;
    if records.is_empty() && !source_entries.iter().any(|entry| entry.kind == EntryKind::Message) {
        return Err(RunError::NoSuchThread(thread.to_owned()));
    }
    let (mut target_lease, target_records) = to.claim(thread, Claim::IncludingMoved).await?;
    let is_copied = !target_records.is_empty();
    if is_copied && (records.is_empty() || !target_records.starts_with(&records)) {
        return Err(RunError::ThreadExists(thread.to_owned()));
    }
    // The remains of an interrupted move in the other direction, which must be repeated first.
    if is_copied && list_entries(to, thread).await?.iter().any(|entry| entry.kind == EntryKind::Moved) {
        return Err(StoreError::Moved(thread.to_owned()).into());
    }
    if let Some(inbox) = from.get_inbox() {
        inbox.insert_entry(thread, &InboxEntry::new(EntryKind::Moved, "", "")).await?;
    }
    // Listed again, now that no more can arrive.
    let mut entries = list_entries(from, thread).await?;
    entries.retain(|entry| entry.kind != EntryKind::Moved);
    if !is_copied {
        let updated = if records.is_empty() { SystemTime::now() } else { info(from, thread).await?.updated };
        target_lease.import(ImportedThread { records, status, updated, entries: entries.clone() }).await?;
    }
    target_lease.release().await?;
    Ok(delete_thread(from, thread, source_lease, &entries).await?)
}
