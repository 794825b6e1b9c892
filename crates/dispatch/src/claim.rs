//! A thread is claimed before anything is decided about it, and the same lease is then handed to its runner.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use consort_core::store::{Bytes, Checkpointer, Claim, Filter, Inbox, Lease, StoreError, ThreadInfo};
use consort_core::{History, Status};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A failed run would lose the reply or the tool result that it could not store.
const MAX_APPEND_OUTAGE: Duration = Duration::from_secs(60);
const APPEND_RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct ClaimedThread {
    /// `None` if the thread has not begun.
    pub(crate) history: Option<History>,
    lease: RetryingLease,
    records: Vec<Bytes>,
}

impl ClaimedThread {
    /// `None` if the thread is busy.
    pub(crate) async fn try_claim(
        store: &Arc<dyn Checkpointer>,
        thread: &Arc<str>,
    ) -> Result<Option<Self>, StoreError> {
        let (lease, records) = match store.claim(thread, Claim::IfFree).await {
            Err(StoreError::Busy(_)) => return Ok(None),
            claimed => claimed?,
        };
        let lease = RetryingLease {
            lease,
            store: store.clone(),
            thread: thread.clone(),
            record_count: records.len(),
            history: None,
        };
        Ok(Some(Self { history: History::from_records(thread, &records)?, lease, records }))
    }

    pub(crate) fn count_transitions(&self) -> usize {
        self.history.as_ref().map_or(0, History::count_transitions)
    }

    pub(crate) async fn release(self) -> Result<(), StoreError> {
        self.lease.lease.release().await
    }

    /// A store whose first claim returns this one.
    pub(crate) fn into_store(self) -> impl Checkpointer {
        PreclaimedStore {
            store: self.lease.store.clone(),
            claim: Mutex::new(Some((RetryingLease { history: self.history, ..self.lease }, self.records))),
        }
    }
}

struct PreclaimedStore {
    store: Arc<dyn Checkpointer>,
    claim: Mutex<Option<(RetryingLease, Vec<Bytes>)>>,
}

#[async_trait]
impl Checkpointer for PreclaimedStore {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        let preclaimed = self.claim.lock().take();
        match preclaimed {
            Some((lease, records)) => Ok((Box::new(lease), records)),
            None => self.store.claim(thread, claim).await,
        }
    }

    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        self.store.read(thread, range).await
    }

    async fn list(&self, filter: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        self.store.list(filter).await
    }

    async fn compact(&self) -> Result<(), StoreError> {
        self.store.compact().await
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        self.store.get_inbox()
    }
}

/// Repeats an append that certainly wrote nothing, as on a full disk.
struct RetryingLease {
    lease: Box<dyn Lease>,
    store: Arc<dyn Checkpointer>,
    thread: Arc<str>,
    record_count: usize,
    history: Option<History>,
}

impl RetryingLease {
    async fn append_with_retries(
        &mut self,
        records: Vec<Bytes>,
        status: Option<Status>,
        is_last: bool,
    ) -> Result<(), StoreError> {
        let start_time = Instant::now();
        while let Err(error) = if is_last {
            self.lease.append_last(records.clone(), status)
        } else {
            self.lease.append(records.clone(), status)
        }
        .await
        {
            let can_retry = matches!(error, StoreError::Backend(_))
                && start_time.elapsed() < MAX_APPEND_OUTAGE
                && self
                    .store
                    .read(&self.thread, self.record_count..self.record_count + 1)
                    .await
                    .is_ok_and(|written| written.is_empty());
            if !can_retry {
                return Err(error);
            }
            tokio::time::sleep(APPEND_RETRY_INTERVAL).await;
        }
        self.record_count += records.len();
        Ok(())
    }
}

#[async_trait]
impl Lease for RetryingLease {
    fn take_history(&mut self) -> Option<History> {
        self.history.take()
    }

    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        self.append_with_retries(records, status, false).await
    }

    async fn append_last(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        self.append_with_retries(records, status, true).await
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.lease.release().await
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.lease.remove().await
    }
}
