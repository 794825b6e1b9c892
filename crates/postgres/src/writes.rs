//! The SQL that changes threads. Each statement checks its token itself, and is safe to repeat,
//! because a lost connection can hide whether it was committed.

use std::sync::Arc;
use std::time::SystemTime;

use consort_core::Status;
use consort_core::store::{Bytes, Claim, InboxEntry, IndexUpdate};
use tokio_postgres::{Client, Error, Row, Statement};

/// A store knows which of its own claims are live, so it asks only for a thread that it may have.
const CLAIM: &str = "INSERT INTO consort_threads AS thread (id, token, format_token, owner)
    SELECT $1, $2, $2, $3 WHERE $5 OR NOT EXISTS (SELECT FROM consort_inbox WHERE thread = $1 AND kind = 'moved')
    ON CONFLICT (id) DO UPDATE SET token = $2, format_token = $2, owner = $3
    WHERE $4 OR thread.owner IS NULL OR thread.owner = $3 OR NOT EXISTS (SELECT FROM consort_owners WHERE owner = thread.owner)
    RETURNING status IS NOT NULL";
/// It requires the previous record, and that any which are there already are equal, so a journal never has a gap.
const APPEND: &str = "WITH checked AS (
        SELECT ($4::bigint = 0 OR EXISTS (SELECT FROM consort_records WHERE thread = key AND index = $4 - 1))
            AND NOT EXISTS (SELECT FROM consort_records WHERE thread = key AND index >= $4 AND body <> ($5::bytea[])[(index - $4 + 1)::integer]) AS is_contiguous
        FROM consort_threads WHERE id = $1 AND token = $2
    ), owned AS (
        UPDATE consort_threads SET status = coalesce($3, status), updated = CASE WHEN $3 IS NULL THEN updated ELSE clock_timestamp() END,
            team = coalesce($6, team), context_terms = coalesce(context_terms, $7)
        WHERE id = $1 AND token = $2 AND (SELECT is_contiguous FROM checked) RETURNING key
    ), added AS (
        INSERT INTO consort_records SELECT key, $4 + number - 1, body FROM owned, unnest($5::bytea[]) WITH ORDINALITY AS given (body, number)
        ON CONFLICT DO NOTHING
    ), indexed AS (
        INSERT INTO consort_calls SELECT key, $4, $8 FROM owned WHERE length($8::bytea) > 0 ON CONFLICT DO NOTHING
    ) SELECT is_contiguous FROM checked WHERE NOT is_contiguous OR EXISTS (SELECT FROM owned)";
const RESTORE_AGE: &str =
    "WITH owned AS (UPDATE consort_threads SET updated = $3 WHERE id = $1 AND token = $2 RETURNING id)
    DELETE FROM consort_inbox WHERE thread = (SELECT id FROM owned) AND kind = 'moved'";
const IMPORT_ENTRIES: &str = "INSERT INTO consort_inbox (thread, kind, key, wake_time, body)
    SELECT id, given.kind, given.key, wake_time, body FROM consort_threads, unnest($3::text[], $4::text[], $5::timestamptz[], $6::bytea[]) WITH ORDINALITY AS given (kind, key, wake_time, body, number)
    WHERE id = $1 AND token = $2 ORDER BY number ON CONFLICT DO NOTHING";
const RELEASE: &str = "WITH unused AS (DELETE FROM consort_threads WHERE id = $1 AND token = $2 AND status IS NULL)
    UPDATE consort_threads SET owner = NULL, token = NULL WHERE id = $1 AND token = $2 AND status IS NOT NULL RETURNING true";
const REMOVE: &str = "WITH owned AS (DELETE FROM consort_threads WHERE id = $1 AND token = $2 RETURNING key),
    erased AS (DELETE FROM consort_records WHERE thread = (SELECT key FROM owned)),
    unindexed AS (DELETE FROM consort_calls WHERE thread = (SELECT key FROM owned)) SELECT true FROM owned";

pub(crate) struct Write {
    pub(crate) thread: String,
    pub(crate) token: i64,
    pub(crate) change: Change,
}

pub(crate) enum Change {
    Claim(Claim),
    Append(Arc<Batch>),
    /// Several statements, so it needs a transaction.
    Import {
        batch: Batch,
        updated: SystemTime,
        entries: Vec<InboxEntry>,
    },
    Release,
    Remove,
}

/// The records of one commit.
pub(crate) struct Batch {
    pub(crate) first_index: i64,
    pub(crate) records: Vec<Bytes>,
    pub(crate) status: Option<Status>,
}

impl Batch {
    pub(crate) fn count_bytes(&self) -> usize {
        size_of::<Self>() + self.records.iter().map(Bytes::len).sum::<usize>()
    }
}

pub(crate) struct Statements(Vec<Statement>);

impl Statements {
    pub(crate) async fn prepare(client: &Client) -> Result<Self, Error> {
        let statements =
            [CLAIM, APPEND, RELEASE, REMOVE, RESTORE_AGE, IMPORT_ENTRIES].map(|sql| client.prepare(sql));
        futures_util::future::try_join_all(statements).await.map(Self)
    }
}

impl Write {
    /// `None` if the thread is another's. Otherwise, for a claim, whether it has records; and for records, whether they were appended.
    pub(crate) async fn apply(
        &self,
        client: &Client,
        Statements(statements): &Statements,
        owner: i32,
    ) -> Result<Option<bool>, Error> {
        let [claim, append, release, remove, restore_age, import_entries] =
            std::array::from_fn(|index| &statements[index]);
        let Self { thread, token, change } = self;
        let row = match change {
            Change::Claim(mode) => {
                client
                    .query_opt(
                        claim,
                        &[
                            thread,
                            token,
                            &owner,
                            &(*mode == Claim::TakeOver),
                            &(*mode == Claim::IncludingMoved),
                        ],
                    )
                    .await?
            }
            Change::Append(batch) => self.append_batch(client, append, batch).await?,
            Change::Import { batch, updated, entries } => {
                let kinds: Vec<_> = entries.iter().map(|entry| entry.kind.to_string()).collect();
                let keys: Vec<_> = entries.iter().map(|entry| &entry.key).collect();
                let wake_times: Vec<_> = entries.iter().map(|entry| entry.wake_time).collect();
                let bodies: Vec<_> = entries.iter().map(|entry| &entry.body[..]).collect();
                // All three are sent at the first poll, before the `COMMIT` behind them.
                let results = futures_util::future::try_join3(
                    self.append_batch(client, append, batch),
                    async { client.execute(restore_age, &[thread, token, updated]).await },
                    async {
                        client
                            .execute(import_entries, &[thread, token, &kinds, &keys, &wake_times, &bodies])
                            .await
                    },
                );
                results.await?.0
            }
            Change::Release => client.query_opt(release, &[thread, token]).await?,
            Change::Remove => client.query_opt(remove, &[thread, token]).await?,
        };
        row.map(|row| row.try_get(0)).transpose()
    }

    async fn append_batch(
        &self,
        client: &Client,
        append: &Statement,
        batch: &Batch,
    ) -> Result<Option<Row>, Error> {
        let (status, bodies) = (
            batch.status.map(|status| status.to_string()),
            batch.records.iter().map(|record| &record[..]).collect::<Vec<_>>(),
        );
        let IndexUpdate { team, context_terms, call_metrics, .. } = IndexUpdate::from_records(&batch.records);
        client
            .query_opt(
                append,
                &[
                    &self.thread,
                    &self.token,
                    &status,
                    &batch.first_index,
                    &bodies,
                    &team,
                    &context_terms,
                    &call_metrics,
                ],
            )
            .await
    }
}
