//! The inbox. Each statement is safe to repeat.

use async_trait::async_trait;
use consort_core::store::{Inbox, InboxEntry, Notifications, PendingThread, StoreError};
use tokio_postgres::Row;

use crate::Postgres;
use crate::notifications::split_payload;

#[async_trait]
impl Inbox for Postgres {
    async fn insert_entry(&self, thread: &str, entry: &InboxEntry) -> Result<(), StoreError> {
        // The update makes a conflict return a row, so only the trigger for a moved thread returns none.
        const SQL: &str = "INSERT INTO consort_inbox (thread, kind, key, wake_time, body) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (thread, kind, key) DO UPDATE SET attempt_count = consort_inbox.attempt_count RETURNING true";
        let rows = self
            .query(SQL, &[&thread, &entry.kind.to_string(), &entry.key, &entry.wake_time, &&entry.body[..]])
            .await?;
        if rows.is_empty() { Err(StoreError::Moved(thread.to_owned())) } else { Ok(()) }
    }

    async fn list_entries(&self, thread: &str) -> Result<Vec<InboxEntry>, StoreError> {
        const SQL: &str = "SELECT kind, key, body, wake_time, attempt_count FROM consort_inbox WHERE thread = $1 ORDER BY sequence";
        let read_entry = |row: &Row| {
            let mut entry = InboxEntry::new(
                row.get::<_, &str>(0).parse()?,
                row.get::<_, &str>(1),
                row.get::<_, Vec<u8>>(2),
            );
            (entry.wake_time, entry.attempt_count) = (row.get(3), row.get::<_, i32>(4).unsigned_abs());
            Ok(entry)
        };
        if thread.contains('\0') {
            return Ok(Vec::new());
        }
        self.query(SQL, &[&thread]).await?.iter().map(read_entry).collect()
    }

    async fn count_attempt(&self, thread: &str, entry: &InboxEntry) -> Result<Option<u32>, StoreError> {
        const SQL: &str = "UPDATE consort_inbox SET attempt_count = attempt_count + 1 WHERE thread = $1 AND kind = $2 AND key = $3 RETURNING attempt_count";
        let rows = self.query(SQL, &[&thread, &entry.kind.to_string(), &entry.key]).await?;
        Ok(rows.first().map(|row| row.get::<_, i32>(0).unsigned_abs()))
    }

    async fn delete_entry(
        &self,
        thread: &str,
        entry: &InboxEntry,
        max_attempt_count: u32,
    ) -> Result<bool, StoreError> {
        const SQL: &str = "DELETE FROM consort_inbox WHERE thread = $1 AND kind = $2 AND key = $3 AND attempt_count <= $4::bigint RETURNING true";
        Ok(!self
            .query(SQL, &[&thread, &entry.kind.to_string(), &entry.key, &i64::from(max_attempt_count)])
            .await?
            .is_empty())
    }

    async fn list_pending_threads(&self) -> Result<Vec<PendingThread>, StoreError> {
        const SQL: &str = "SELECT id, (extract(epoch FROM updated) * 1000000)::bigint FROM consort_threads AS thread
            WHERE status = 'running' AND NOT EXISTS (SELECT FROM consort_owners WHERE owner = thread.owner)
            UNION ALL SELECT entry.thread, sequence FROM consort_inbox AS entry
            WHERE kind <> 'moved' AND coalesce(wake_time, '-infinity') <= now() AND (kind = 'cancel' OR coalesce((
                SELECT NOT (kind = 'message' AND status IS NOT DISTINCT FROM 'waiting') AND NOT EXISTS (SELECT FROM consort_owners WHERE owner = thread.owner)
                FROM consort_threads AS thread WHERE id = entry.thread), true))";
        Ok(self
            .query(SQL, &[])
            .await?
            .iter()
            .map(|row| PendingThread { id: row.get(0), version: row.get(1) })
            .collect())
    }

    async fn publish(&self, payload: &str) -> Result<(), StoreError> {
        const SQL: &str = "SELECT pg_notify($1, fragment) FROM unnest($2::text[]) AS fragment";
        self.query(SQL, &[&self.0.channel, &split_payload(payload)]).await.map(drop)
    }

    async fn subscribe(&self) -> Result<Notifications, StoreError> {
        Ok(self.0.heartbeat.subscribe().await)
    }
}
