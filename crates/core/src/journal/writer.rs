//! Appends to a claimed thread. Records are queued in order, and whatever is queued shares a commit.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::encoding_error::create_encoding_error;
use super::texts::Texts;
use super::{Head, Record};
use crate::store::{Lease, StoreError};
use crate::{Result, Status};

pub(crate) struct Journal {
    queue: Mutex<Queue>,
    writer: tokio::sync::Mutex<Writer>,
}

struct Queue {
    texts: Texts,
    records: Vec<Bytes>,
    status: Option<Status>,
    pushed: u64,
}

struct Writer {
    state: State,
    committed: u64,
}

enum State {
    Idle(Box<dyn Lease>),
    /// Kept here, so that when a committer is cancelled the next one finishes its write.
    Writing(u64, BoxFuture<'static, (Box<dyn Lease>, Result<(), StoreError>)>),
    /// After one failed write nothing more may be written, or the journal would have a gap.
    Broken(StoreError, Box<dyn Lease>),
    Closed,
}

impl Journal {
    pub(crate) fn new(lease: Box<dyn Lease>, stored: &[Bytes]) -> Self {
        let queue = Queue { texts: Texts::of(stored), records: Vec::new(), status: None, pushed: 0 };
        Self { queue: queue.into(), writer: Writer { state: State::Idle(lease), committed: 0 }.into() }
    }

    /// The journal of a new thread whose first commit will hold these records of another.
    pub(crate) fn copying(lease: Box<dyn Lease>, records: Vec<Bytes>, status: Option<Status>) -> Self {
        let mut journal = Self::new(lease, &records);
        let queue = journal.queue.get_mut();
        (queue.pushed, queue.records, queue.status) = (records.len() as u64, records, status);
        journal
    }

    pub(crate) fn push(&self, record: &Record) -> Result<()> {
        let bytes = record.encode().map_err(create_encoding_error)?;
        let mut queue = self.queue.lock();
        let bytes = queue.texts.share(bytes).map_err(create_encoding_error)?;
        queue.records.push(bytes);
        queue.pushed += 1;
        match record.head {
            Head::Started { .. } | Head::Resumed { .. } => queue.status = Some(Status::Running),
            Head::Stopped { status, .. } => queue.status = Some(status),
            _ => {}
        }
        Ok(())
    }

    /// Returns once everything pushed so far is durable.
    pub(crate) fn commit(&self) -> impl Future<Output = Result<(), StoreError>> {
        self.commit_queue(false)
    }

    async fn commit_queue(&self, is_last: bool) -> Result<(), StoreError> {
        let expected = self.queue.lock().pushed;
        let mut writer = self.writer.lock().await;
        loop {
            writer.finish_write().await;
            writer.state = match std::mem::replace(&mut writer.state, State::Closed) {
                State::Idle(lease) if writer.committed < expected => self.start_write(lease, is_last),
                state => {
                    writer.state = state;
                    return match &writer.state {
                        State::Idle(_) => Ok(()),
                        State::Broken(error, _) => Err(error.clone()),
                        _ => Err(StoreError::Backend(
                            "the run is over, so nothing more can be recorded".into(),
                        )),
                    };
                }
            };
        }
    }

    /// Commits, and frees the thread even if that fails.
    pub(crate) async fn close(&self) -> Result<(), StoreError> {
        let committed = self.commit_queue(true).await;
        let state = std::mem::replace(&mut self.writer.lock().await.state, State::Closed);
        if let State::Idle(lease) | State::Broken(_, lease) = state
            && let Err(error) = lease.release().await
        {
            // The records are safe, and the dropped lease frees the thread as soon as it can.
            tracing::warn!(%error, "could not release a thread");
        }
        committed
    }

    /// Frees the thread now, unless a write is under way. Nothing more can be committed.
    pub(crate) fn try_release_lease(&self) {
        if let Ok(mut writer) = self.writer.try_lock() {
            writer.state = State::Closed;
        }
    }

    fn start_write(&self, mut lease: Box<dyn Lease>, is_last: bool) -> State {
        let mut queue = self.queue.lock();
        let (records, status) = (std::mem::take(&mut queue.records), queue.status.take());
        let write = async move {
            let result =
                if is_last { lease.append_last(records, status) } else { lease.append(records, status) }
                    .await;
            (lease, result)
        };
        State::Writing(queue.pushed, Box::pin(write))
    }
}

impl Writer {
    async fn finish_write(&mut self) {
        let State::Writing(up_to, write) = &mut self.state else { return };
        let (lease, result) = write.await;
        self.committed = *up_to;
        self.state = match result {
            Ok(()) => State::Idle(lease),
            Err(error) => State::Broken(error, lease),
        };
    }
}
