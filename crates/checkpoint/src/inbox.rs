//! The inbox, and the notifications between processes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use consort_core::store::{EntryKind, Inbox, InboxEntry, Notifications, PendingThread, StoreError};
use rusqlite::{OptionalExtension, params};
use tokio::sync::broadcast;

use crate::database::Database;
use crate::error::{Fault, Result};
use crate::queries::{convert_from_ms, convert_to_ms};
use crate::{Connections, Sqlite};

/// SQLite cannot signal another process. One query serves all threads.
const NOTIFICATION_POLL_INTERVAL: Duration = Duration::from_millis(100);
const NOTIFICATION_RETENTION_MS: i64 = 5000;

#[async_trait]
impl Inbox for Sqlite {
    async fn insert_entry(&self, thread: &str, entry: &InboxEntry) -> Result<(), StoreError> {
        let (thread, entry) = (thread.to_owned(), entry.clone());
        self.0.write(move |db| insert_entry(db, &thread, &entry)).await
    }

    async fn list_entries(&self, thread: &str) -> Result<Vec<InboxEntry>, StoreError> {
        let thread = thread.to_owned();
        self.0.get_reader().await?.read_briefly(move |db| list_entries(db, &thread)).await
    }

    async fn count_attempt(&self, thread: &str, entry: &InboxEntry) -> Result<Option<u32>, StoreError> {
        const SQL: &str = "UPDATE inbox SET attempt_count = attempt_count + 1 WHERE thread = ? AND kind = ? AND key = ? RETURNING attempt_count";
        let identity = [thread.to_owned(), entry.kind.to_string(), entry.key.clone()];
        self.0
            .write(move |db| {
                Ok(db
                    .connection
                    .prepare_cached(SQL)?
                    .query_row(identity.clone(), |row| row.get(0))
                    .optional()?)
            })
            .await
    }

    async fn delete_entry(
        &self,
        thread: &str,
        entry: &InboxEntry,
        max_attempt_count: u32,
    ) -> Result<bool, StoreError> {
        const SQL: &str =
            "DELETE FROM inbox WHERE thread = ? AND kind = ? AND key = ? AND attempt_count <= ?";
        let parameters = (thread.to_owned(), entry.kind.to_string(), entry.key.clone(), max_attempt_count);
        self.0.write(move |db| Ok(db.connection.prepare_cached(SQL)?.execute(parameters.clone())? > 0)).await
    }

    async fn list_pending_threads(&self) -> Result<Vec<PendingThread>, StoreError> {
        self.0.read(list_pending_threads).await
    }

    async fn publish(&self, payload: &str) -> Result<(), StoreError> {
        let payload = payload.to_owned();
        let insert_notification = move |db: &Database| {
            let now_ms = convert_to_ms(SystemTime::now());
            db.connection
                .prepare_cached("DELETE FROM notifications WHERE time_ms < ?")?
                .execute([now_ms - NOTIFICATION_RETENTION_MS])?;
            db.connection
                .prepare_cached("INSERT INTO notifications (time_ms, payload) VALUES (?, ?)")?
                .execute(params![now_ms, payload])?;
            Ok(())
        };
        self.0.write(insert_notification).await
    }

    async fn subscribe(&self) -> Result<Notifications, StoreError> {
        const SQL: &str = "SELECT coalesce(max(sequence), 0) FROM notifications";
        let last_sequence = self.0.read(|db| Ok(db.connection.query_row(SQL, [], |row| row.get(0))?)).await?;
        let (sender, receiver) = broadcast::channel(1024);
        tokio::spawn(forward_notifications(Arc::downgrade(&self.0), last_sequence, sender));
        Ok(receiver)
    }
}

pub(crate) fn check_not_moved(db: &Database, thread: &str) -> Result<()> {
    let is_moved = db
        .connection
        .prepare_cached("SELECT 1 FROM inbox WHERE thread = ? AND kind = 'moved'")?
        .exists([thread])?;
    if is_moved { Err(Fault::Refused(StoreError::Moved(thread.to_owned()))) } else { Ok(()) }
}

pub(crate) fn insert_entry(db: &Database, thread: &str, entry: &InboxEntry) -> Result<()> {
    if entry.kind != EntryKind::Moved {
        check_not_moved(db, thread)?;
    }
    let mut insert = db.connection.prepare_cached(
        "INSERT INTO inbox (thread, kind, key, wake_ms, body) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    )?;
    insert.execute(params![
        thread,
        entry.kind.to_string(),
        entry.key,
        entry.wake_time.map(convert_to_ms),
        &entry.body[..]
    ])?;
    Ok(())
}

fn list_entries(db: &Database, thread: &str) -> Result<Vec<InboxEntry>> {
    let mut select = db.connection.prepare_cached(
        "SELECT kind, key, body, wake_ms, attempt_count FROM inbox WHERE thread = ? ORDER BY sequence",
    )?;
    let entries = select.query_and_then([thread], |row| {
        let kind = row.get::<_, String>(0)?.parse().map_err(Fault::Refused)?;
        let mut entry = InboxEntry::new(kind, row.get::<_, String>(1)?, row.get::<_, Vec<u8>>(2)?);
        (entry.wake_time, entry.attempt_count) =
            (row.get::<_, Option<i64>>(3)?.map(convert_from_ms), row.get(4)?);
        Ok(entry)
    })?;
    entries.collect()
}

fn list_pending_threads(db: &Database) -> Result<Vec<PendingThread>> {
    let mut select = db.connection.prepare_cached(
        "SELECT id, updated_ms, owner, token FROM threads WHERE status = 'running'
         UNION ALL SELECT thread, sequence, iif(kind = 'cancel', NULL, owner), token FROM inbox LEFT JOIN threads ON id = thread
         WHERE kind <> 'moved' AND coalesce(wake_ms, 0) <= ? AND NOT (kind = 'message' AND status IS 'waiting')",
    )?;
    let (mut rows, mut pending, mut liveness) =
        (select.query([convert_to_ms(SystemTime::now())])?, Vec::new(), HashMap::new());
    while let Some(row) = rows.next()? {
        if !db.owners.is_alive(row.get(2)?, row.get(3)?, &mut liveness)? {
            pending.push(PendingThread { id: row.get(0)?, version: row.get(1)? });
        }
    }
    Ok(pending)
}

async fn forward_notifications(
    store: Weak<Connections>,
    mut last_sequence: i64,
    sender: broadcast::Sender<Arc<str>>,
) {
    while sender.receiver_count() > 0 {
        tokio::time::sleep(NOTIFICATION_POLL_INTERVAL).await;
        let Some(store) = store.upgrade() else { return };
        let read_notifications = move |db: &Database| -> Result<Vec<(i64, String)>> {
            let mut select = db.connection.prepare_cached(
                "SELECT sequence, payload FROM notifications WHERE sequence > ? ORDER BY sequence",
            )?;
            select.query_and_then([last_sequence], |row| Ok(row.try_into()?))?.collect()
        };
        // After an error the next poll tries again.
        for (sequence, payload) in store.read(read_notifications).await.unwrap_or_default() {
            last_sequence = sequence;
            // The loop ends if the subscriber has gone.
            let _ = sender.send(payload.into());
        }
    }
}
