//! Keeps the columns and the table that filters and usage totals are read from.

use consort_core::store::{ALL, Bytes, IndexUpdate};
use rusqlite::{Connection, Result, params};

use crate::records::{SPAN, read_records};

/// `records` were appended at `position` to the thread with this `key`.
pub(crate) fn add_records(connection: &Connection, key: i64, position: i64, records: &[Bytes]) -> Result<()> {
    let IndexUpdate { team, context_terms, call_metrics, .. } = IndexUpdate::from_records(records);
    if team.is_some() || context_terms.is_some() {
        let sql = "UPDATE threads SET team = coalesce(?, team), context_terms = coalesce(context_terms, ?) WHERE key = ?";
        connection.prepare_cached(sql)?.execute(params![team, context_terms, key])?;
    }
    if !call_metrics.is_empty() {
        connection
            .prepare_cached("INSERT INTO calls VALUES (?, ?)")?
            .execute(params![position, call_metrics])?;
    }
    Ok(())
}

/// For the migration from format 1.
pub(crate) fn index_all_threads(connection: &Connection) -> Result<()> {
    let keys: Vec<i64> = connection
        .prepare("SELECT key FROM threads")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_>>()?;
    keys.into_iter().try_for_each(|key| {
        add_records(connection, key, key * SPAN, &read_records(connection, key, ALL)?.records)
    })
}
