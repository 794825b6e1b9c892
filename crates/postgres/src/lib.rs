#![doc = include_str!("../README.md")]

mod address;
mod connection;
mod failure;
mod heartbeat;
mod inbox;
mod lease;
mod migrate;
mod notifications;
mod options;
mod tls;
mod writer;
mod writes;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use consort_core::store::{
    ALL, Bytes, Checkpointer, Claim, EntryKind, Filter, Inbox, Lease, Query, StoreError, ThreadCalls,
    ThreadInfo,
};
use consort_core::{Status, threads};
use parking_lot::Mutex;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::address::Address;
use crate::connection::{Manager, Pool, connect, query_once};
use crate::failure::Outage;
use crate::heartbeat::Heartbeat;
use crate::lease::PostgresLease;
use crate::migrate::{FORMAT, migrate};
use crate::writer::Writer;
use crate::writes::Change;

const POOL_SIZE: usize = 4;
const THREAD_COLUMNS: &str =
    "id, status, updated, coalesce(owner IN (SELECT owner FROM consort_owners), false), team";

/// Threads in PostgreSQL. Clones share up to six connections: one for journals, one for leases, and a pool.
#[derive(Clone)]
pub struct Postgres(Arc<Shared>);

struct Shared {
    address: Arc<Address>,
    writer: Writer,
    heartbeat: Heartbeat,
    pool: Pool,
    /// For notifications. It differs for each schema.
    channel: String,
    /// The token of each thread that this store has claimed.
    claims: Mutex<HashMap<String, i64>>,
}

impl Postgres {
    /// Connects to a `postgres://` address, and creates or migrates the tables. What the address leaves out is
    /// taken from libpq's variables, such as `PGHOST`, `PGPASSWORD` and `PGSSLMODE`.
    ///
    /// Unless `sslmode` says otherwise or every host is this machine, TLS is required and the certificate is verified.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let (address, owner) = (Arc::new(Address::parse(url)?), fastrand::i32(1..));
        let mut connection = connect(&address).await.map_err(|failure| address.convert_failure(failure))?;
        let heartbeat_connection = heartbeat::open_session(&address, owner, &connection.client).await?;
        let found = migrate(&mut connection.client).await.map_err(|error| address.convert_failure(error))?;
        if found > FORMAT {
            return Err(StoreError::NewerFormat {
                what: format!("the store at {}", address.label),
                found,
                known: FORMAT,
            });
        }
        let row =
            connection.client.query_one("SELECT 'consort_' || 'consort_threads'::regclass::oid", &[]).await;
        let channel: String = row.map_err(|error| address.convert_failure(error))?.get(0);
        let heartbeat = Heartbeat::start(address.clone(), owner, &channel, heartbeat_connection).await?;
        let pool = Pool::builder(Manager(address.clone())).max_size(POOL_SIZE).build();
        let pool = pool.map_err(|error| StoreError::Backend(error.to_string()))?;
        let writer = Writer::start(address.clone(), owner, connection);
        let store =
            Self(Arc::new(Shared { address, writer, heartbeat, pool, channel, claims: Mutex::default() }));
        threads::migrate_queued_messages(&store).await.map(|()| store)
    }

    /// Sets how long this process may be frozen or disconnected before others can take its threads.
    #[must_use]
    pub fn with_lease_timeout(self, timeout: Duration) -> Self {
        self.0.heartbeat.set_lease_timeout(consort_core::store::clamp_lease_timeout(timeout));
        self
    }

    /// On a connection of its own, with no timeout.
    async fn run_maintenance(&self, sql: &str) -> Result<(), StoreError> {
        let address = &self.0.address;
        let client = connect(address).await.map_err(|failure| address.convert_failure(failure))?.client;
        for statement in ["SET statement_timeout = 0", sql] {
            client.batch_execute(statement).await.map_err(|error| address.convert_failure(error))?;
        }
        Ok(())
    }

    /// With `id`, only that thread.
    async fn select_threads(
        &self,
        columns: &str,
        id: Option<&str>,
        query: &Query,
    ) -> Result<Vec<Row>, StoreError> {
        if id
            .into_iter()
            .chain(query.team.as_deref())
            .chain(query.id_prefix.as_deref())
            .any(|text| text.contains('\0'))
        {
            return Ok(Vec::new());
        }
        // Spelt out for each case, so that the indexes are used.
        let id_test = if id.is_some() { "id = $1" } else { "$1::text IS NULL" };
        let (start_id, end_id) = query.get_id_range().unzip();
        let range_test =
            if start_id.is_some() { "id >= $6 AND id < $7" } else { "$6::text IS NULL AND $7::text IS NULL" };
        let status_test = query.status.map_or("IS NOT NULL".to_owned(), |status| format!("= '{status}'"));
        let sql = format!(
            "SELECT {columns} FROM consort_threads WHERE {id_test} AND {range_test} AND status {status_test}
            AND ($3::text IS NULL OR team = $3) AND ($4::timestamptz IS NULL OR updated >= $4) AND coalesce(context_terms, '') LIKE ALL ($5::text[])
            ORDER BY updated DESC, key DESC LIMIT $2"
        );
        let limit = query.limit.and_then(|limit| i64::try_from(limit).ok());
        // A term has only hexadecimal digits and `;`, so it needs no escaping.
        let patterns: Vec<_> = query.list_context_terms().iter().map(|term| format!("%{term}%")).collect();
        self.query(&sql, &[&id, &limit, &query.team, &query.since, &patterns, &start_id, &end_id]).await
    }

    async fn query(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, StoreError> {
        let mut outage = Outage::default();
        loop {
            match query_once(&self.0.pool, sql, values).await {
                Err(failure) if outage.wait_to_retry(&failure).await => {}
                rows => return rows.map_err(|failure| self.0.address.convert_failure(failure)),
            }
        }
    }
}

#[async_trait]
impl Checkpointer for Postgres {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        let (token, busy) = (fastrand::i64(..), || StoreError::Busy(thread.to_owned()));
        if thread.contains('\0') {
            return Err(StoreError::Backend("a thread's id cannot have a NUL in it".into()));
        }
        match self.0.claims.lock() {
            claims if claim != Claim::TakeOver && claims.contains_key(thread) => return Err(busy()),
            mut claims => claims.insert(thread.to_owned(), token),
        };
        // Made first, so that the thread is freed even if this future is dropped.
        let mut lease = PostgresLease::new(self.0.clone(), thread, token);
        let Some(has_records) = lease.write(Change::Claim(claim)).await? else {
            let is_moved = claim != Claim::IncludingMoved
                && self.list_entries(thread).await?.iter().any(|entry| entry.kind == EntryKind::Moved);
            return Err(if is_moved { StoreError::Moved(thread.to_owned()) } else { busy() });
        };
        let records = if has_records { self.read(thread, ALL).await? } else { Vec::new() };
        lease.next_index = records.len() as i64;
        Ok((Box::new(lease), records))
    }

    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        const SQL: &str = "SELECT index, body FROM consort_records
            WHERE thread = (SELECT key FROM consort_threads WHERE id = $1) AND index >= $2 AND index < $3 ORDER BY index";
        let [start, end] = [range.start, range.end].map(|index| i64::try_from(index).unwrap_or(i64::MAX));
        let rows = if thread.contains('\0') {
            Vec::new()
        } else {
            self.query(SQL, &[&thread, &start, &end]).await?
        };
        let mut records = Vec::with_capacity(rows.len());
        for row in rows {
            // A record that is missing comes back empty.
            records.resize((row.get::<_, i64>(0) - start) as usize, Bytes::new());
            records.push(Bytes::copy_from_slice(row.get(1)));
        }
        Ok(records)
    }

    async fn list(&self, Filter { id, status, limit }: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        let mut query = Query::default();
        (query.status, query.limit) = (status, Some(limit));
        self.select_threads(THREAD_COLUMNS, id, &query)
            .await
            .map(|rows| rows.iter().map(read_thread).collect())
    }

    async fn query_threads(&self, query: &Query) -> Result<Vec<ThreadInfo>, StoreError> {
        self.select_threads(THREAD_COLUMNS, None, query)
            .await
            .map(|rows| rows.iter().map(read_thread).collect())
    }

    async fn query_calls(&self, query: &Query) -> Result<Vec<ThreadCalls>, StoreError> {
        const COLUMNS: &str = "id, team, updated, coalesce((SELECT string_agg(metrics, ''::bytea) FROM consort_calls WHERE thread = key), ''::bytea)";
        let read_calls = |row: Row| ThreadCalls {
            id: row.get(0),
            team: row.get(1),
            updated: row.get(2),
            metrics: row.get(3),
        };
        Ok(self.select_threads(COLUMNS, None, query).await?.into_iter().map(read_calls).collect())
    }

    /// The space is reused, but the text can stay in the tables' files until it is overwritten.
    async fn compact(&self) -> Result<(), StoreError> {
        self.run_maintenance("VACUUM consort_records, consort_calls, consort_inbox, consort_threads").await
    }

    /// Rewrites the tables, and locks them meanwhile. The server's log and its backups still hold the text.
    async fn vacuum(&self) -> Result<(), StoreError> {
        self.run_maintenance("VACUUM FULL consort_records, consort_calls, consort_inbox, consort_threads")
            .await
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

fn read_thread(row: &Row) -> ThreadInfo {
    let status = row.get::<_, &str>(1).parse().unwrap_or(Status::Running);
    let mut thread = ThreadInfo::new(row.get(0), status, row.get(2), row.get(3));
    thread.team = row.get(4);
    thread
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.0.address.label).finish()
    }
}
