//! One process's view of a shared store, with seeded delays and failures.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use consort_core::Status;
use consort_core::store::*;
use fastrand::Rng;
use parking_lot::Mutex;

use crate::support::sleep_ms;

#[derive(Clone)]
pub(crate) struct FaultyStore {
    store: MemoryStore,
    faults: Arc<Mutex<Faults>>,
}

struct Faults {
    random: Rng,
    failure_rate: f64,
    is_disk_full: bool,
    read_count: usize,
}

struct FaultyLease(FaultyStore, Box<dyn Lease>);

impl FaultyStore {
    /// Half of the failures come after the operation has taken effect.
    pub(crate) fn new(store: &MemoryStore, seed: u64, failure_rate: f64) -> Self {
        Self {
            store: store.clone(),
            faults: Arc::new(Mutex::new(Faults {
                random: Rng::with_seed(seed),
                failure_rate,
                is_disk_full: false,
                read_count: 0,
            })),
        }
    }

    pub(crate) fn create_pair() -> (MemoryStore, Self) {
        let store = MemoryStore::default();
        (store.clone(), Self::new(&store, 0, 0.0))
    }

    pub(crate) fn set_failure_rate(&self, failure_rate: f64) {
        self.faults.lock().failure_rate = failure_rate;
    }

    pub(crate) fn set_disk_full(&self, is_full: bool) {
        self.faults.lock().is_disk_full = is_full;
    }

    pub(crate) fn count_reads(&self) -> usize {
        self.faults.lock().read_count
    }

    async fn run_operation<T>(
        &self,
        is_write: bool,
        operation: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.delay_or_fail(is_write).await?;
        let result = operation.await;
        self.delay_or_fail(false).await.and(result)
    }

    async fn delay_or_fail(&self, is_write: bool) -> Result<(), StoreError> {
        let (delay_ms, is_failure) = {
            let Faults { random, failure_rate, is_disk_full, .. } = &mut *self.faults.lock();
            (random.u64(..8), random.f64() < *failure_rate / 2.0 || is_write && *is_disk_full)
        };
        sleep_ms(delay_ms).await;
        if is_failure { Err(StoreError::Backend("an injected failure".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl Checkpointer for FaultyStore {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        let (lease, records) = self.run_operation(false, self.store.claim(thread, claim)).await?;
        Ok((Box::new(FaultyLease(self.clone(), lease)), records))
    }

    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        self.faults.lock().read_count += 1;
        self.run_operation(false, self.store.read(thread, range)).await
    }

    async fn list(&self, filter: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        self.run_operation(false, self.store.list(filter)).await
    }

    async fn compact(&self) -> Result<(), StoreError> {
        self.store.compact().await
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

#[async_trait]
impl Lease for FaultyLease {
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        self.0.run_operation(true, self.1.append(records, status)).await
    }

    async fn import(&mut self, thread: ImportedThread) -> Result<(), StoreError> {
        self.0.run_operation(true, self.1.import(thread)).await
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.0.run_operation(false, self.1.release()).await
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.0.run_operation(true, self.1.remove()).await
    }
}

#[async_trait]
impl Inbox for FaultyStore {
    async fn insert_entry(&self, thread: &str, entry: &InboxEntry) -> Result<(), StoreError> {
        self.run_operation(true, self.store.insert_entry(thread, entry)).await
    }

    async fn list_entries(&self, thread: &str) -> Result<Vec<InboxEntry>, StoreError> {
        self.run_operation(false, self.store.list_entries(thread)).await
    }

    async fn count_attempt(&self, thread: &str, entry: &InboxEntry) -> Result<Option<u32>, StoreError> {
        self.run_operation(true, self.store.count_attempt(thread, entry)).await
    }

    async fn delete_entry(
        &self,
        thread: &str,
        entry: &InboxEntry,
        max_attempt_count: u32,
    ) -> Result<bool, StoreError> {
        self.run_operation(true, self.store.delete_entry(thread, entry, max_attempt_count)).await
    }

    async fn list_pending_threads(&self) -> Result<Vec<PendingThread>, StoreError> {
        self.run_operation(false, self.store.list_pending_threads()).await
    }

    async fn publish(&self, payload: &str) -> Result<(), StoreError> {
        self.run_operation(true, self.store.publish(payload)).await
    }

    async fn subscribe(&self) -> Result<Notifications, StoreError> {
        self.store.subscribe().await
    }
}
