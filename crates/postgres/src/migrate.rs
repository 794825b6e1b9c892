use consort_core::store::{Bytes, IndexUpdate};
use tokio_postgres::{Client, Error, Transaction};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];
pub(crate) const FORMAT: u32 = MIGRATIONS.len() as u32;
/// The first half of the advisory lock that migrations take.
const LOCK_CLASS: i32 = 0x436e_7374;

/// Brings the tables up to this release's format, and returns the one that they were in.
pub(crate) async fn migrate(client: &mut Client) -> Result<u32, Error> {
    let transaction = client.transaction().await?;
    transaction.batch_execute("SET LOCAL statement_timeout = 0").await?;
    // Two processes may start at once.
    transaction.execute("SELECT pg_advisory_xact_lock($1, 0)", &[&LOCK_CLASS]).await?;
    if transaction.query_one("SELECT to_regclass('consort_formats') IS NULL", &[]).await?.get(0) {
        transaction.batch_execute("CREATE TABLE consort_formats (format integer PRIMARY KEY)").await?;
    }
    let found: i32 =
        transaction.query_one("SELECT coalesce(max(format), 0) FROM consort_formats", &[]).await?.get(0);
    for (format, sql) in (1..).zip(MIGRATIONS).filter(|(format, _): &(i32, _)| *format > found) {
        transaction.batch_execute(sql).await?;
        transaction.execute("INSERT INTO consort_formats VALUES ($1)", &[&format]).await?;
    }
    if found == 1 {
        index_all_threads(&transaction).await?;
    }
    transaction.commit().await.map(|()| found.unsigned_abs())
}

/// Fills the columns and the table that format 2 adds.
async fn index_all_threads(transaction: &Transaction<'_>) -> Result<(), Error> {
    // Decoding a long thread may take longer than the session allows between two statements.
    transaction.batch_execute("SET LOCAL idle_in_transaction_session_timeout = '5min'").await?;
    let select =
        transaction.prepare("SELECT body FROM consort_records WHERE thread = $1 ORDER BY index").await?;
    let update = transaction
        .prepare(
            "WITH indexed AS (UPDATE consort_threads SET team = $2, context_terms = $3 WHERE key = $1)
        INSERT INTO consort_calls SELECT $1, 0, $4 WHERE length($4::bytea) > 0",
        )
        .await?;
    for row in transaction.query("SELECT key FROM consort_threads", &[]).await? {
        let key: i64 = row.get(0);
        let records: Vec<_> = transaction
            .query(&select, &[&key])
            .await?
            .iter()
            .map(|row| Bytes::copy_from_slice(row.get(0)))
            .collect();
        let IndexUpdate { team, context_terms, call_metrics, .. } = IndexUpdate::from_records(&records);
        transaction.execute(&update, &[&key, &team, &context_terms, &call_metrics]).await?;
    }
    Ok(())
}
