//! The SQL. Whatever writes runs inside a transaction that the worker holds.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use consort_core::Status;
use consort_core::store::{ALL, Bytes, Claim, ImportedThread, Query, StoreError, ThreadCalls, ThreadInfo};
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params, params_from_iter};

use crate::database::{BUSY_TIMEOUT, Database};
use crate::error::{Fault, Result};
use crate::records::{SPAN, Thread, compute_checksum, read_records};
use crate::{inbox, index};

pub(crate) struct Holder {
    pub(crate) thread: String,
    pub(crate) token: i64,
}

pub(crate) fn claim(db: &Database, Holder { thread, token }: &Holder, claim: Claim) -> Result<Thread> {
    if claim != Claim::IncludingMoved {
        inbox::check_not_moved(db, thread)?;
    }
    let mut select = db.connection.prepare_cached("SELECT owner, token FROM threads WHERE id = ?")?;
    if let Some((owner, token)) = select.query_row([thread], |row| row.try_into()).optional()?
        && claim != Claim::TakeOver
        && db.owners.is_alive(owner, token, &mut HashMap::new())?
    {
        return Err(Fault::Refused(StoreError::Busy(thread.clone())));
    }
    let mut upsert = db.connection.prepare_cached(
        "INSERT INTO threads (id, owner, token, format_token) VALUES (?1, ?2, ?3, ?3)
         ON CONFLICT (id) DO UPDATE SET owner = ?2, token = ?3, format_token = ?3 RETURNING key",
    )?;
    let key = upsert.query_row(params![thread, db.owners.register()?, token], |row| row.get(0))?;
    Ok(read_records(&db.connection, key, ALL)?)
}

/// Returns the position after the last of the records.
pub(crate) fn append(
    db: &Database,
    holder: &Holder,
    next: i64,
    records: &[Bytes],
    status: Option<Status>,
) -> Result<i64> {
    let key = owned_key(db, holder)?;
    let mut insert = db.connection.prepare_cached("INSERT INTO records VALUES (?, ?, ?)")?;
    for (position, body) in (next..).zip(records) {
        insert.execute(params![position, compute_checksum(position, body), &body[..]])?;
    }
    index::add_records(&db.connection, key, next, records)?;
    if let Some(status) = status.or((next == key * SPAN && !records.is_empty()).then_some(Status::Running)) {
        let now = convert_to_ms(SystemTime::now());
        let mut update =
            db.connection.prepare_cached("UPDATE threads SET status = ?, updated_ms = ? WHERE key = ?")?;
        update.execute(params![status.to_string(), now, key])?;
    }
    Ok(next + records.len() as i64)
}

/// As [`append`].
pub(crate) fn import(db: &Database, holder: &Holder, next: i64, thread: &ImportedThread) -> Result<i64> {
    let next = append(db, holder, next, &thread.records, thread.status)?;
    db.connection.execute(
        "UPDATE threads SET updated_ms = ? WHERE id = ?",
        params![convert_to_ms(thread.updated), holder.thread],
    )?;
    db.connection.execute("DELETE FROM inbox WHERE thread = ? AND kind = 'moved'", [&holder.thread])?;
    thread.entries.iter().try_for_each(|entry| inbox::insert_entry(db, &holder.thread, entry)).map(|()| next)
}

pub(crate) fn release(db: &Database, Holder { thread, token }: &Holder) -> Result<()> {
    for statement in [
        "DELETE FROM threads WHERE id = ? AND token = ? AND status IS NULL",
        "UPDATE threads SET owner = NULL, token = NULL WHERE id = ? AND token = ?",
    ] {
        db.connection.prepare_cached(statement)?.execute(params![thread, token])?;
    }
    Ok(())
}

pub(crate) fn remove(db: &Database, holder: &Holder) -> Result<()> {
    let key = owned_key(db, holder)?;
    for statement in [
        "DELETE FROM records WHERE position >= ? AND position < ?",
        "DELETE FROM calls WHERE position >= ? AND position < ?",
    ] {
        db.connection.prepare_cached(statement)?.execute([key * SPAN, (key + 1) * SPAN])?;
    }
    db.connection.prepare_cached("DELETE FROM threads WHERE key = ?")?.execute([key])?;
    Ok(())
}

pub(crate) fn read(db: &Database, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>> {
    let _snapshot = Transaction::new_unchecked(&db.connection, TransactionBehavior::Deferred)?;
    let mut select = db.connection.prepare_cached("SELECT key FROM threads WHERE id = ?")?;
    let key = select.query_row([thread], |row| row.get(0)).optional()?;
    key.map_or(Ok(Vec::new()), |key| Ok(read_records(&db.connection, key, range)?.records))
}

/// With `id`, only that thread.
pub(crate) fn query_threads(db: &Database, id: Option<&str>, query: &Query) -> Result<Vec<ThreadInfo>> {
    let (clauses, parameters) = build_clauses(id, query, true);
    let mut select = db.connection.prepare_cached(&format!(
        "SELECT id, status, updated_ms, owner, token, team FROM threads {clauses}"
    ))?;
    let mut liveness = HashMap::new();
    let threads = select.query_and_then(params_from_iter(parameters), |row| {
        // The journal is authoritative, and a status that cannot be read must not hide the other threads.
        let status =
            row.get_ref(1)?.as_str().ok().and_then(|status| status.parse().ok()).unwrap_or(Status::Running);
        let is_busy = db.owners.is_alive(row.get(3)?, row.get(4)?, &mut liveness)?;
        let mut thread = ThreadInfo::new(row.get(0)?, status, convert_from_ms(row.get(2)?), is_busy);
        thread.team = row.get(5)?;
        Ok(thread)
    })?;
    threads.collect()
}

pub(crate) fn query_calls(db: &Database, query: &Query) -> Result<Vec<ThreadCalls>> {
    let _snapshot = Transaction::new_unchecked(&db.connection, TransactionBehavior::Deferred)?;
    let (clauses, parameters) = build_clauses(None, query, query.limit.is_some());
    let mut select =
        db.connection.prepare_cached(&format!("SELECT key, id, team, updated_ms FROM threads {clauses}"))?;
    let mut select_calls =
        db.connection.prepare_cached("SELECT metrics FROM calls WHERE position >= ? AND position < ?")?;
    let threads = select.query_and_then(params_from_iter(parameters), |row| {
        let (key, mut metrics): (i64, _) = (row.get(0)?, Vec::new());
        let mut rows = select_calls.query([key * SPAN, (key + 1) * SPAN])?;
        while let Some(row) = rows.next()? {
            metrics.extend_from_slice(row.get_ref(0)?.as_blob().unwrap_or_default());
        }
        metrics.shrink_to_fit();
        Ok(ThreadCalls { id: row.get(1)?, team: row.get(2)?, updated: convert_from_ms(row.get(3)?), metrics })
    })?;
    threads.collect()
}

/// Returns the clauses after `FROM threads`, and their parameters.
fn build_clauses(id: Option<&str>, query: &Query, is_ordered: bool) -> (String, Vec<Value>) {
    let status_test = query.status.map_or("NOT NULL".to_owned(), |status| format!("= '{status}'"));
    let (mut clauses, mut parameters) = (format!("WHERE status {status_test}"), Vec::new());
    let mut add_clause = |clause: &str, parameter: Value| {
        clauses += clause;
        parameters.push(parameter);
    };
    if let Some(id) = id {
        add_clause(" AND id = ?", id.to_owned().into());
    }
    if let Some(team) = &query.team {
        add_clause(" AND team = ?", team.clone().into());
    }
    if let Some(since) = query.since {
        add_clause(" AND updated_ms >= ?", convert_to_ms(since).into());
    }
    if let Some((start, end)) = query.get_id_range() {
        add_clause(" AND id >= ?", start.into());
        add_clause(" AND id < ?", end.into());
    }
    for term in query.list_context_terms() {
        add_clause(" AND instr(context_terms, ?)", term.into());
    }
    if is_ordered {
        let limit = query.limit.and_then(|limit| i64::try_from(limit).ok());
        add_clause(" ORDER BY updated_ms DESC, key DESC LIMIT ?", limit.unwrap_or(-1).into());
    }
    (clauses, parameters)
}

pub(crate) fn convert_to_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn convert_from_ms(unix_ms: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(unix_ms.unsigned_abs())
}

/// Rewrites the file, because deleted rows also linger in the unused parts of live pages.
pub(crate) fn compact(db: &Database) -> Result<()> {
    db.connection.execute_batch("DELETE FROM notifications; VACUUM")?;
    let start_time = Instant::now();
    // SQLite does not wait for another process's checkpoint, and a busy server makes one after any large write.
    while db.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))? {
        if start_time.elapsed() > BUSY_TIMEOUT {
            return Err(Fault::Other("another program is reading it, so removed text is not erased yet; run `consort threads vacuum` later".into()));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn owned_key(db: &Database, Holder { thread, token }: &Holder) -> Result<i64> {
    let mut select = db.connection.prepare_cached("SELECT key FROM threads WHERE id = ? AND token = ?")?;
    let key = select.query_row(params![thread, token], |row| row.get(0)).optional()?;
    key.ok_or_else(|| Fault::Refused(StoreError::Stale(thread.clone())))
}
