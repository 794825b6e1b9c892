//! Format 1 kept each queued message as the input of a thread of its own.

use serde::Deserialize;

use super::info;
use crate::store::{Checkpointer, Claim, EntryKind, InboxEntry, Query, StoreError};
use crate::stored_names::FORMAT_1_QUEUE_PREFIX;
use crate::{History, RunError, Status};

#[derive(Deserialize)]
struct Format1Message {
    thread: String,
    id: String,
    /// Whether its thread existed when it was queued.
    follows: bool,
}

/// Moves the messages that were queued in format 1 to the store's inbox, in their order. It can be
/// interrupted and repeated. Stores call it when they are opened.
pub async fn migrate_queued_messages(store: &dyn Checkpointer) -> Result<(), StoreError> {
    let Some(inbox) = store.get_inbox() else { return Ok(()) };
    let query = Query {
        id_prefix: Some(FORMAT_1_QUEUE_PREFIX.into()),
        status: Some(Status::Running),
        ..Query::default()
    };
    let mut ids: Vec<_> = store.query_threads(&query).await?.into_iter().map(|thread| thread.id).collect();
    // They end in a UUID of version 7, which sorts by time.
    ids.sort_unstable();
    for id in ids {
        // Its owner is a process in format 1, which can no longer write, or another migration.
        let (lease, records) = store.claim(&id, Claim::TakeOver).await?;
        let Ok(Some(history)) = History::from_records(&id, &records) else { continue };
        let run = &history.runs()[0];
        let Ok(message) = run.input::<Format1Message>() else { continue };
        let is_removed =
            message.follows && matches!(info(store, &message.thread).await, Err(RunError::NoSuchThread(_)));
        if !is_removed {
            let entry =
                InboxEntry::new(EntryKind::Message, message.id, run.records[0].body.as_bytes().to_vec());
            inbox.insert_entry(&message.thread, &entry).await?;
        }
        match lease.remove().await {
            Err(StoreError::Stale(_)) => {}
            result => result?,
        }
    }
    Ok(())
}
