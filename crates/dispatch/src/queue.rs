//! Reading and changing a thread's queue, with no dispatcher.

use consort_core::store::{Checkpointer, EntryKind, InboxEntry};
use serde::Serialize;
use serde_json::Value;

use crate::next_action::find_run_index;
use crate::plan::decode_answers;
use crate::shared::{get_inbox, load_history};
use crate::{DispatchError, Message};

/// A message that has been accepted, and has not started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueuedMessage {
    /// Its id, for [`withdraw_message`].
    pub id: String,
    /// Its text.
    pub text: String,
}

/// The messages that wait for `thread`, in the order in which they will run.
pub async fn list_queued_messages(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Vec<QueuedMessage>, DispatchError> {
    let mut entries = get_inbox(store)?.list_entries(thread).await?;
    entries.retain(|entry| entry.kind == EntryKind::Message);
    if !entries.is_empty()
        && let Some(history) = load_history(store, thread).await?
    {
        entries.retain(|entry| find_run_index(&history, &entry.key).is_none());
    }
    entries
        .iter()
        .map(|entry| {
            Ok(QueuedMessage { id: entry.key.clone(), text: Message::decode_entry(entry)?.task.text() })
        })
        .collect()
}

/// The answers that have been accepted for `thread` and may not be in its journal yet, each with the id of its question.
pub async fn list_queued_answers(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Vec<(String, Value)>, DispatchError> {
    let mut answers = Vec::new();
    for entry in
        get_inbox(store)?.list_entries(thread).await?.iter().filter(|entry| entry.kind == EntryKind::Answer)
    {
        answers.extend(decode_answers(entry)?);
    }
    Ok(answers)
}

/// Deletes a queued message. If this succeeds, the message has not run and will not.
pub async fn withdraw_message(
    store: &dyn Checkpointer,
    thread: &str,
    message_id: &str,
) -> Result<(), DispatchError> {
    let entry = InboxEntry::new(EntryKind::Message, message_id, "");
    let is_deleted = !message_id.contains('\0')
        && !thread.contains('\0')
        && get_inbox(store)?.delete_entry(thread, &entry, 0).await?;
    // A retry can be inserted while its first attempt starts.
    if is_deleted
        && load_history(store, thread)
            .await?
            .and_then(|history| find_run_index(&history, message_id))
            .is_none()
    {
        Ok(())
    } else {
        Err(DispatchError::NotQueued(message_id.to_owned()))
    }
}
