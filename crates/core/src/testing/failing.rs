use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;

use crate::Status;
use crate::store::{Bytes, Checkpointer, Claim, Filter, Lease, StoreError, ThreadInfo};

/// A store that stops working at one append, as if its process had died there.
#[derive(Clone, Debug)]
pub struct FailingStore<S> {
    store: S,
    fault: Fault,
    appends: Arc<AtomicUsize>,
}

/// Which append fails, counted from 0. All later ones fail too, and write nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It writes nothing.
    Before(usize),
    /// It is written, but the writer never learns so.
    After(usize),
}

impl<S> FailingStore<S> {
    /// Wraps `store`.
    pub fn new(store: S, fault: Fault) -> Self {
        Self { store, fault, appends: Arc::default() }
    }

    /// Whether the fault has been reached.
    pub fn has_failed(&self) -> bool {
        let (Fault::Before(append) | Fault::After(append)) = self.fault;
        self.appends.load(Ordering::SeqCst) > append
    }
}

#[async_trait]
impl<S: Checkpointer> Checkpointer for FailingStore<S> {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        let (lease, records) = self.store.claim(thread, claim).await?;
        Ok((
            Box::new(FailingStore { store: lease, fault: self.fault, appends: self.appends.clone() }),
            records,
        ))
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
}

#[async_trait]
impl Lease for FailingStore<Box<dyn Lease>> {
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        let append = self.appends.fetch_add(1, Ordering::SeqCst);
        let (Fault::Before(failing) | Fault::After(failing)) = self.fault;
        if append < failing || self.fault == Fault::After(append) {
            self.store.append(records, status).await?;
        }
        if append < failing {
            Ok(())
        } else {
            Err(StoreError::Backend(format!("append {append} was made to fail")))
        }
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.store.release().await
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.store.remove().await
    }
}
