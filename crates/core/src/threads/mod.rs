//! Managing stored threads. None of this needs the program that wrote them.

pub(crate) mod lease;
mod migration;
mod removal;
mod transfer;

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::lease::check_id;
use self::lease::{LeasedThread, claim, create_opening_record};
pub use self::migration::migrate_queued_messages;
pub use self::removal::{prune, remove};
pub use self::transfer::transfer;
use crate::journal::{Digest, ForkOrigin, Head, Journal, Record, create_missing_error, now_ms};
use crate::store::{ALL, Checkpointer, Filter, ThreadInfo};
use crate::{Error, History, Result, RunError, RunLog, Status};

const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A new thread id: 16 random hexadecimal digits.
pub fn new_id() -> String {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    format!("{:016x}", high ^ low)
}

/// The status of a thread, without reading its records.
pub async fn info(store: &dyn Checkpointer, thread: &str) -> Result<ThreadInfo, RunError> {
    match store.list(Filter { id: Some(thread), ..Filter::ALL }).await?.pop() {
        Some(info) => Ok(info),
        None => Err(create_missing_error(store, thread).await),
    }
}

/// Returns once the thread has no live owner, or `timeout` has elapsed. A killed process keeps its
/// threads until its memory has been freed, which with a model in it takes a moment.
pub async fn wait_until_free(
    store: &dyn Checkpointer,
    thread: &str,
    timeout: Duration,
) -> Result<(), RunError> {
    let start_time = tokio::time::Instant::now();
    while info(store, thread).await?.busy && start_time.elapsed() < timeout {
        tokio::time::sleep(BUSY_POLL_INTERVAL).await;
    }
    Ok(())
}

/// Abandons the thread's latest run, unless it is finished, so that a new one can start.
pub async fn abandon(store: &dyn Checkpointer, thread: &str) -> Result<History, RunError> {
    stop_run(store, thread, Status::Abandoned, Error::new("abandoned", "the run was abandoned")).await
}

/// Ends the thread's latest run as cancelled, unless it is finished, without executing it. It can be resumed.
pub async fn cancel_run(store: &dyn Checkpointer, thread: &str) -> Result<History, RunError> {
    stop_run(store, thread, Status::Cancelled, Error::cancelled()).await
}

/// Ends the thread's latest run as failed with `error`, unless it is finished, without executing it. It can be resumed.
pub async fn fail_run(store: &dyn Checkpointer, thread: &str, error: Error) -> Result<History, RunError> {
    stop_run(store, thread, Status::Failed, error).await
}

async fn stop_run(
    store: &dyn Checkpointer,
    thread: &str,
    status: Status,
    error: Error,
) -> Result<History, RunError> {
    let mut leased = LeasedThread::claim(store, thread).await?;
    if !leased.latest_run()?.status().is_finished() {
        let reason = error.reason().clone();
        leased.push(Record::bare(Head::Stopped { at: now_ms(), status, reason, waiting: Vec::new() }))?;
    }
    leased.close().await
}

/// Copies a thread up to and including one of its [steps](History::steps), as the new thread `to`.
/// From there on the two are independent, and have different idempotency keys. The fork records
/// [its origin](History::get_origin).
pub async fn fork(store: &dyn Checkpointer, from: &str, step: usize, to: &str) -> Result<History, RunError> {
    let mut records = store.read(from, ALL).await?;
    let source = History::decode(from, &records)?.existing()?;
    let record_count = source.step(step)?.records;
    let mut later_actions =
        source.get_origin().map(|origin| origin.later_actions.clone()).unwrap_or_default();
    for record in source.records(usize::MAX).skip(source.records(record_count).count()) {
        if let Head::Began { request, .. } = record.head {
            later_actions.push(request);
        }
    }
    records.truncate(record_count);
    create_thread(store, to, records, Some(ForkOrigin { thread: from.to_owned(), step, later_actions })).await
}

/// A thread as one self-contained file, for [`read_export`] and [`import`].
pub async fn export(store: &dyn Checkpointer, thread: &str) -> Result<Vec<u8>, RunError> {
    let records = store.read(thread, ALL).await?;
    History::decode(thread, &records)?.existing()?;
    let records: Vec<_> = records.iter().map(|record| ByteBuf::from(&record[..])).collect();
    Ok(rmp_serde::to_vec_named(&Export { digest: compute_digest(&records), records }).map_err(Error::from)?)
}

/// Reads an [`export`], to [`replay`](crate::replay) it in a test.
pub fn read_export(exported: &[u8]) -> Result<History, RunError> {
    History::decode("export", &exported_records(exported)?)?.existing()
}

/// Stores an [`export`] as the new thread `to`. As a fork does, it gets idempotency keys of its own.
pub async fn import(store: &dyn Checkpointer, exported: &[u8], to: &str) -> Result<History, RunError> {
    create_thread(store, to, exported_records(exported)?, None).await
}

async fn create_thread(
    store: &dyn Checkpointer,
    thread: &str,
    records: Vec<Bytes>,
    origin: Option<ForkOrigin>,
) -> Result<History, RunError> {
    let history = History::decode(thread, &records)?.existing()?;
    let (lease, existing) = claim(store, thread).await?;
    if !existing.is_empty() {
        return Err(RunError::ThreadExists(thread.to_owned()));
    }
    let opening_record = create_opening_record(history.context(), origin)?;
    let status = history.runs().last().map(RunLog::status);
    let mut leased = LeasedThread { history, journal: Some(Journal::copying(lease, records, status)) };
    leased.push(opening_record)?;
    leased.close().await
}

#[derive(Serialize, Deserialize)]
struct Export {
    records: Vec<ByteBuf>,
    digest: Digest,
}

fn compute_digest(records: &[ByteBuf]) -> Digest {
    Digest::of_bytes(&records.iter().map(|record| &record[..]).collect::<Vec<_>>().concat())
}

fn exported_records(exported: &[u8]) -> Result<Vec<Bytes>, RunError> {
    let export = rmp_serde::from_slice::<Export>(exported)
        .ok()
        .filter(|export| export.digest == compute_digest(&export.records));
    let export = export.ok_or_else(|| Error::msg("this is not an exported thread, or it is damaged"))?;
    Ok(export.records.into_iter().map(|record| record.into_vec().into()).collect())
}
