//! Gets work to one connection. Writes that queue up share a transaction, and so one sync.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use consort_core::store::StoreError;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::database::{BUSY_TIMEOUT, Database};
use crate::error::{Fault, Result};
use crate::file_checks::FileIdentity;
use crate::owners::Owners;

/// Waking the worker adds a third to a commit on a fast disk. So while commits take less than this,
/// a lone run makes them on its own thread.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

/// This many writes in one commit show that the store serves concurrent runs.
const CONCURRENT_WRITE_COUNT: usize = 4;

pub(crate) struct Worker {
    shared: Arc<Shared>,
    owners: Arc<Owners>,
    path: PathBuf,
    identity: FileIdentity,
    /// Taken only on drop.
    thread: Option<(Queue, JoinHandle<()>)>,
}

/// How a job uses the connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Write,
    /// A write that is not synced, because it only says who holds a lease, and a power failure ends every lease.
    LeaseWrite,
    NoTransaction,
}

type Queue = mpsc::Sender<Box<dyn Job>>;

struct Shared {
    connection: Mutex<Connection>,
    queued: AtomicUsize,
}

struct Connection {
    db: Database,
    /// How long the last synced commit took.
    last_commit: Duration,
    is_synchronous: bool,
}

impl Worker {
    /// A worker for a read-only connection to the same file.
    pub(crate) async fn start_reader(&self) -> Result<Self, StoreError> {
        let (identity, owners) = (self.identity, self.owners.clone());
        Self::start(self.path.clone(), move |path| Database::open_reader(path, identity, owners)).await
    }

    pub(crate) async fn start(
        path: PathBuf,
        open: impl FnOnce(&Path) -> Result<Database> + Send + 'static,
    ) -> Result<Self, StoreError> {
        let ((opened, opening), (jobs, queue)) = (oneshot::channel(), mpsc::channel());
        let open_and_serve = move || match open(&path) {
            Ok(db) => {
                let details = (db.owners.clone(), db.path.clone(), db.identity);
                let connection = Connection { db, last_commit: Duration::ZERO, is_synchronous: true }.into();
                let shared = Arc::new(Shared { connection, queued: 0.into() });
                if opened.send(Ok((shared.clone(), details))).is_ok() {
                    shared.serve(&queue);
                }
            }
            Err(fault) => _ = opened.send(Err(fault.explain(&path))),
        };
        let thread = std::thread::Builder::new()
            .name("consort-sqlite".into())
            .spawn(open_and_serve)
            .map_err(stopped)?;
        let (shared, (owners, path, identity)) = opening.await.map_err(stopped)??;
        Ok(Self { shared, owners, path, identity, thread: Some((jobs, thread)) })
    }

    pub(crate) fn owners(&self) -> &Owners {
        &self.owners
    }

    /// Runs `work` in a transaction. It runs again if one that it shared was rolled back.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        match self.try_here(access, &work) {
            Some(result) => result,
            None => self.enqueue(access, work).await.map_err(stopped)?,
        }
    }

    /// Runs `work` outside any transaction.
    pub(crate) async fn alone<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.enqueue(Access::NoTransaction, work).await.map_err(stopped)?
    }

    /// As [`alone`](Self::alone), but on the caller's thread if the connection is free. For a read that takes less time than waking the worker.
    pub(crate) async fn read_briefly<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let read_here = |connection: MutexGuard<'_, Connection>| {
            connection.wait_at_most(Duration::ZERO).and_then(|()| work(&connection.db)).ok()
        };
        match self.shared.connection.try_lock().and_then(read_here) {
            Some(value) => Ok(value),
            None => self.alone(work).await,
        }
    }

    pub(crate) fn enqueue<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&Database) -> Result<T> + Send + 'static,
    ) -> oneshot::Receiver<Result<T, StoreError>> {
        let (reply, result) = oneshot::channel();
        if let Some((jobs, _)) = &self.thread {
            self.shared.queued.fetch_add(1, Ordering::SeqCst);
            // If the worker is gone, the dropped sender tells the receiver.
            let _ = jobs.send(Box::new(Call { access, work, result: None, reply }));
        }
        result
    }

    /// `None` if that would mean waiting for anything but a quick disk.
    fn try_here<T>(
        &self,
        access: Access,
        work: impl Fn(&Database) -> Result<T>,
    ) -> Option<Result<T, StoreError>> {
        let idle = self.shared.queued.load(Ordering::SeqCst) == 0 && self.owners.only_one_lease();
        let mut connection = idle.then(|| self.shared.connection.try_lock())??;
        if connection.last_commit > QUICK_COMMIT {
            return None;
        }
        match connection.transact(access, Duration::ZERO, work) {
            Err(fault) if fault.is_busy() => None,
            result => Some(result.map_err(|fault| fault.explain(&connection.db.path))),
        }
    }
}

impl Drop for Worker {
    /// Waits for queued releases, so that the file is closed and whole when this returns.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            // A panic there has been reported already.
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self, queue: &mpsc::Receiver<Box<dyn Job>>) {
        let mut is_tuned = false;
        while let Ok(first) = queue.recv() {
            let mut jobs: Vec<_> = std::iter::once(first).chain(queue.try_iter()).collect();
            let mut connection = self.connection.lock();
            if !is_tuned
                && jobs.iter().filter(|job| job.get_access() == Access::Write).count()
                    >= CONCURRENT_WRITE_COUNT
            {
                is_tuned = connection.db.tune_for_concurrency().is_ok();
            }
            // Leases first, so that they wait for no sync.
            for access in [Access::LeaseWrite, Access::Write] {
                let mut writes: Vec<_> = jobs.extract_if(.., |job| job.get_access() == access).collect();
                connection.commit_together(access, &mut writes);
                self.queued.fetch_sub(writes.len(), Ordering::SeqCst);
                writes.into_iter().for_each(Job::reply);
            }
            self.queued.fetch_sub(jobs.len(), Ordering::SeqCst);
            for mut job in jobs {
                let prepared =
                    connection.set_synchronous(true).and_then(|()| connection.wait_at_most(BUSY_TIMEOUT));
                if let Err(fault) = prepared.and_then(|()| job.run(&connection.db)) {
                    job.fail(fault.explain(&connection.db.path));
                }
                job.reply();
            }
        }
    }
}

impl Connection {
    fn commit_together(&mut self, access: Access, jobs: &mut [Box<dyn Job>]) {
        if jobs.is_empty() {
            return;
        }
        match self.transact(access, BUSY_TIMEOUT, |db| jobs.iter_mut().try_for_each(|job| job.run(db))) {
            Ok(()) => {}
            // One thread's trouble, such as a record too large for the disk, must not fail the others.
            Err(fault) if jobs.len() > 1 && !fault.is_busy() => {
                jobs.chunks_mut(1).for_each(|job| self.commit_together(access, job))
            }
            Err(fault) => jobs.iter_mut().for_each(|job| job.fail(fault.explain(&self.db.path))),
        }
    }

    fn transact<T>(
        &mut self,
        access: Access,
        busy_timeout: Duration,
        work: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        self.set_synchronous(access == Access::Write)?;
        let execute = |statement| -> Result<()> {
            Ok(self.db.connection.prepare_cached(statement)?.execute([]).map(drop)?)
        };
        self.wait_at_most(busy_timeout)?;
        self.db.identity.check_unmoved(&self.db.path)?;
        execute("BEGIN IMMEDIATE")?;
        let result = work(&self.db).and_then(|value| execute("COMMIT").map(|()| value));
        if !self.db.connection.is_autocommit() {
            execute("ROLLBACK")?;
        }
        if access == Access::Write {
            self.last_commit = started.elapsed();
        }
        result
    }

    /// In WAL mode, `NORMAL` still keeps the file consistent, and the next synced commit covers the earlier ones.
    fn set_synchronous(&mut self, is_synchronous: bool) -> Result<()> {
        if self.is_synchronous != is_synchronous {
            self.db.connection.execute_batch(if is_synchronous {
                "PRAGMA synchronous = FULL"
            } else {
                "PRAGMA synchronous = NORMAL"
            })?;
            self.is_synchronous = is_synchronous;
        }
        Ok(())
    }

    fn wait_at_most(&self, busy_timeout: Duration) -> Result<()> {
        Ok(self.db.connection.busy_timeout(busy_timeout)?)
    }
}

trait Job: Send {
    fn get_access(&self) -> Access;
    /// Keeps the result for [`reply`](Self::reply). Fails only if the transaction cannot go on.
    fn run(&mut self, db: &Database) -> Result<()>;
    fn fail(&mut self, error: StoreError);
    fn reply(self: Box<Self>);
}

struct Call<F, T> {
    access: Access,
    work: F,
    result: Option<Result<T, StoreError>>,
    reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<T: Send, F: Fn(&Database) -> Result<T> + Send> Job for Call<F, T> {
    fn get_access(&self) -> Access {
        self.access
    }

    fn run(&mut self, db: &Database) -> Result<()> {
        self.result = Some(match (self.work)(db) {
            Err(Fault::Refused(error)) => Err(error),
            result => Ok(result?),
        });
        Ok(())
    }

    fn fail(&mut self, error: StoreError) {
        self.result = Some(Err(error));
    }

    fn reply(self: Box<Self>) {
        if let Some(result) = self.result {
            // The caller may have gone.
            let _ = self.reply.send(result);
        }
    }
}

fn stopped(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Backend(format!("the store's thread is not running: {cause}"))
}
