#![doc = include_str!("../README.md")]

mod database;
mod error;
mod file_checks;
mod inbox;
mod index;
mod owners;
mod queries;
mod records;
mod worker;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use consort_core::Status;
use consort_core::store::{
    Bytes, Checkpointer, Claim, Filter, ImportedThread, Inbox, Lease, Query, StoreError, ThreadCalls,
    ThreadInfo,
};

use tokio::sync::OnceCell;

use crate::database::Database;
use crate::queries::Holder;
use crate::worker::{Access, Worker};

/// Threads in an SQLite file. Clones share their connections, and any number of processes on one
/// machine can share the file. It is closed when the last clone and the last run are gone.
#[derive(Clone)]
pub struct Sqlite(Arc<Connections>);

struct Connections {
    /// Declared first, so that the writer closes last, and moves the log into the file.
    reader: OnceCell<Worker>,
    writer: Worker,
    /// From then on the writer may be waiting for another process's lock, so reads need their own connection.
    has_written: AtomicBool,
}

impl Connections {
    async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> error::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.get_writer().write(Access::Write, work).await
    }

    fn get_writer(&self) -> &Worker {
        self.has_written.store(true, Ordering::Relaxed);
        &self.writer
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> error::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.get_reader().await?.alone(work).await
    }

    async fn get_reader(&self) -> Result<&Worker, StoreError> {
        match self.has_written.load(Ordering::Relaxed) {
            // Boxed, because every read would otherwise hold the memory that opening takes.
            true => self.reader.get_or_try_init(|| Box::pin(self.writer.start_reader())).await,
            false => Ok(&self.writer),
        }
    }
}

impl Sqlite {
    /// Opens the store, or creates it and its folders so that only their owner can read them.
    ///
    /// A file that is no Consort store, or is in a newer format, is refused untouched. So is one that has a
    /// second hard link, is on a network file system, or was moved while another process has it open.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, StoreError> {
        let writer = Worker::start(path.into(), Database::open).await?;
        let store =
            Self(Arc::new(Connections { reader: OnceCell::new(), writer, has_written: false.into() }));
        consort_core::threads::migrate_queued_messages(&store).await.map(|()| store)
    }

    /// Sets how long this process may be frozen before others can take its threads. Call it before the first run.
    #[must_use]
    pub fn with_lease_timeout(self, timeout: Duration) -> Self {
        *self.0.writer.owners().lease_timeout.lock() = consort_core::store::clamp_lease_timeout(timeout);
        self
    }
}

#[async_trait]
impl Checkpointer for Sqlite {
    async fn claim(&self, thread: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        // Made first, so that the thread is freed even if this future is dropped.
        let holder =
            Arc::new(Holder { thread: thread.to_owned(), token: self.0.writer.owners().new_token() });
        let mut lease = SqliteLease { store: self.0.clone(), holder: holder.clone(), next: 0, freed: false };
        let thread = self
            .0
            .get_writer()
            .write(Access::LeaseWrite, move |db| queries::claim(db, &holder, claim))
            .await?;
        lease.next = thread.next;
        Ok((Box::new(lease), thread.records))
    }

    async fn read(&self, thread: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        let thread = thread.to_owned();
        self.0.read(move |db| queries::read(db, &thread, range.clone())).await
    }

    async fn list(&self, Filter { id, status, limit }: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        let (id, mut query) = (id.map(String::from), Query::default());
        (query.status, query.limit) = (status, Some(limit));
        self.0.read(move |db| queries::query_threads(db, id.as_deref(), &query)).await
    }

    async fn query_threads(&self, query: &Query) -> Result<Vec<ThreadInfo>, StoreError> {
        let query = query.clone();
        self.0.read(move |db| queries::query_threads(db, None, &query)).await
    }

    async fn query_calls(&self, query: &Query) -> Result<Vec<ThreadCalls>, StoreError> {
        let query = query.clone();
        self.0.read(move |db| queries::query_calls(db, &query)).await
    }

    async fn compact(&self) -> Result<(), StoreError> {
        self.0.writer.alone(queries::compact).await
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

struct SqliteLease {
    store: Arc<Connections>,
    holder: Arc<Holder>,
    /// The position of the thread's next record.
    next: i64,
    freed: bool,
}

#[async_trait]
impl Lease for SqliteLease {
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        let (holder, next) = (self.holder.clone(), self.next);
        self.next = self.store.write(move |db| queries::append(db, &holder, next, &records, status)).await?;
        Ok(())
    }

    async fn append_last(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        let (holder, next) = (self.holder.clone(), self.next);
        let append_and_release = move |db: &Database| {
            queries::append(db, &holder, next, &records, status).and_then(|_| queries::release(db, &holder))
        };
        self.store.write(append_and_release).await.map(|()| self.freed = true)
    }

    async fn import(&mut self, thread: ImportedThread) -> Result<(), StoreError> {
        let (holder, next) = (self.holder.clone(), self.next);
        self.next = self.store.write(move |db| queries::import(db, &holder, next, &thread)).await?;
        Ok(())
    }

    async fn release(mut self: Box<Self>) -> Result<(), StoreError> {
        if self.freed {
            return Ok(());
        }
        let holder = self.holder.clone();
        self.store
            .writer
            .write(Access::LeaseWrite, move |db| queries::release(db, &holder))
            .await
            .map(|()| self.freed = true)
    }

    async fn remove(mut self: Box<Self>) -> Result<(), StoreError> {
        let holder = self.holder.clone();
        self.store.write(move |db| queries::remove(db, &holder)).await.map(|()| self.freed = true)
    }
}

impl Drop for SqliteLease {
    fn drop(&mut self) {
        self.store.writer.owners().retire(self.holder.token);
        if !self.freed {
            let holder = self.holder.clone();
            drop(self.store.writer.enqueue(Access::LeaseWrite, move |db| queries::release(db, &holder)));
        }
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sqlite").finish_non_exhaustive()
    }
}
