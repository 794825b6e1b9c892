//! The ownership of one thread.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use consort_core::Status;
use consort_core::store::{Bytes, ImportedThread, Lease, StoreError};

use crate::Shared;
use crate::writes::{Batch, Change, Write};

/// How much of its latest commits a lease keeps, to send them again after a failover has lost them.
const MAX_RETAINED_BYTES: usize = 256 << 10;

pub(crate) struct PostgresLease {
    store: Arc<Shared>,
    thread: String,
    token: i64,
    /// The index of the thread's next record.
    pub(crate) next_index: i64,
    recent_batches: VecDeque<Arc<Batch>>,
    retained_bytes: usize,
    is_freed: bool,
}

impl PostgresLease {
    pub(crate) fn new(store: Arc<Shared>, thread: &str, token: i64) -> Self {
        Self {
            store,
            thread: thread.to_owned(),
            token,
            next_index: 0,
            recent_batches: VecDeque::new(),
            retained_bytes: 0,
            is_freed: false,
        }
    }

    /// Queues the change at once. See [`Write::apply`] for the result.
    pub(crate) fn write(
        &self,
        change: Change,
    ) -> impl Future<Output = Result<Option<bool>, StoreError>> + use<> {
        self.store.writer.submit(Write { thread: self.thread.clone(), token: self.token, change })
    }

    async fn write_as_owner(&self, change: Change) -> Result<bool, StoreError> {
        self.write(change).await?.ok_or_else(|| StoreError::Stale(self.thread.clone()))
    }

    fn check_appended(&self, is_appended: bool) -> Result<(), StoreError> {
        let cause = "the database has lost or replaced earlier records, as a failover can; resume the thread";
        if is_appended {
            Ok(())
        } else {
            Err(StoreError::Backend(format!("cannot append to thread `{}`: {cause}", self.thread)))
        }
    }
}

#[async_trait]
impl Lease for PostgresLease {
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        let status = status.or((self.next_index == 0 && !records.is_empty()).then_some(Status::Running));
        let batch = Arc::new(Batch { first_index: self.next_index, records, status });
        if !self.write_as_owner(Change::Append(batch.clone())).await? {
            for batch in self.recent_batches.iter().chain([&batch]) {
                self.check_appended(self.write_as_owner(Change::Append(batch.clone())).await?)?;
            }
        }
        while self.retained_bytes > MAX_RETAINED_BYTES
            && let Some(oldest) = self.recent_batches.pop_front()
        {
            self.retained_bytes -= oldest.count_bytes();
        }
        self.next_index += batch.records.len() as i64;
        self.retained_bytes += batch.count_bytes();
        self.recent_batches.push_back(batch);
        Ok(())
    }

    async fn import(
        &mut self,
        ImportedThread { records, status, updated, entries, .. }: ImportedThread,
    ) -> Result<(), StoreError> {
        let record_count = records.len() as i64;
        let batch = Batch { first_index: self.next_index, records, status };
        self.check_appended(self.write_as_owner(Change::Import { batch, updated, entries }).await?)?;
        self.next_index += record_count;
        Ok(())
    }

    async fn release(mut self: Box<Self>) -> Result<(), StoreError> {
        self.is_freed = true;
        self.write(Change::Release).await.map(drop)
    }

    async fn remove(mut self: Box<Self>) -> Result<(), StoreError> {
        self.write_as_owner(Change::Remove).await.map(|_| self.is_freed = true)
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        if !self.is_freed {
            drop(self.write(Change::Release));
        }
        let mut claims = self.store.claims.lock();
        if claims.get(&self.thread) == Some(&self.token) {
            claims.remove(&self.thread);
        }
    }
}
