//! Claiming a thread, to write to it.

use bytes::Bytes;
use serde_json::Value;

use crate::journal::{Body, FORMAT, ForkOrigin, Head, Journal, Record};
use crate::store::{Checkpointer, Claim, Lease};
use crate::{History, Result, RunError, RunLog};

/// A claimed thread. What is pushed is written only by a commit, so dropping this changes nothing.
pub(crate) struct LeasedThread {
    pub(crate) history: History,
    pub(crate) journal: Option<Journal>,
}

impl LeasedThread {
    pub(crate) async fn claim(store: &dyn Checkpointer, thread: &str) -> Result<Self, RunError> {
        let (mut lease, records) = claim(store, thread).await?;
        let mut leased = Self {
            history: lease.take_history().map_or_else(|| History::decode(thread, &records), Ok)?,
            journal: Some(Journal::new(lease, &records)),
        };
        // An earlier release then says that the thread is in a newer format, and not that it is corrupt.
        if !leased.history.runs().is_empty() && leased.history.format < FORMAT {
            let head = Head::Opened { format: FORMAT, nonce: leased.history.nonce.clone(), origin: None };
            leased.push(Record::new(head, Body::of(leased.history.context())?))?;
        }
        Ok(leased)
    }

    pub(crate) fn latest_run(&self) -> Result<&RunLog, RunError> {
        self.history.runs().last().ok_or_else(|| RunError::NoSuchThread(self.history.thread().to_owned()))
    }

    pub(crate) fn push(&mut self, record: Record) -> Result<()> {
        self.journal.iter().try_for_each(|journal| journal.push(&record))?;
        self.history.push(record)
    }

    pub(crate) async fn close(self) -> Result<History, RunError> {
        if let Some(journal) = &self.journal {
            journal.close().await?;
        }
        Ok(self.history)
    }
}

pub(crate) fn create_opening_record(context: &Value, origin: Option<ForkOrigin>) -> Result<Record> {
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    Ok(Record::new(Head::Opened { format: FORMAT, nonce, origin: origin.map(Box::new) }, Body::of(context)?))
}

/// Fails unless `thread` can be the id of a thread.
pub fn check_id(thread: &str) -> Result<(), RunError> {
    let is_valid = (1..=256).contains(&thread.len())
        && !thread.contains(char::is_control)
        && !thread.starts_with('-')
        && thread.trim() == thread;
    if is_valid { Ok(()) } else { Err(RunError::BadThreadId(thread.to_owned())) }
}

pub(super) async fn claim(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<(Box<dyn Lease>, Vec<Bytes>), RunError> {
    check_id(thread)?;
    Ok(store.claim(thread, Claim::IfFree).await?)
}
