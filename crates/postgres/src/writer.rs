//! The one connection that writes journals. Whatever is queued shares a transaction and a round trip.

use std::sync::Arc;

use consort_core::store::StoreError;
use futures_util::future::try_join_all;
use tokio::sync::{mpsc, oneshot};

use crate::address::Address;
use crate::connection::{Connection, STATEMENT_TIMEOUT, connect};
use crate::failure::{Failure, Outage, run_with_timeout};
use crate::writes::{Change, Statements, Write};

const MAX_BATCH_SIZE: usize = 1024;

type Job = (Write, oneshot::Sender<Result<Option<bool>, StoreError>>);

pub(crate) struct Writer(mpsc::UnboundedSender<Job>);

struct WriterTask {
    address: Arc<Address>,
    owner: i32,
    connection: Option<Connection>,
    /// Prepared on `connection` by its first write.
    statements: Option<Statements>,
}

impl Writer {
    pub(crate) fn start(address: Arc<Address>, owner: i32, connection: Connection) -> Self {
        let (sender, jobs) = mpsc::unbounded_channel();
        tokio::spawn(WriterTask { address, owner, connection: Some(connection), statements: None }.run(jobs));
        Self(sender)
    }

    /// The write is queued even if the future is dropped.
    pub(crate) fn submit(
        &self,
        write: Write,
    ) -> impl Future<Output = Result<Option<bool>, StoreError>> + use<> {
        let (sender, result) = oneshot::channel();
        // If the task has gone, so has `sender`.
        let _ = self.0.send((write, sender));
        async {
            result.await.unwrap_or_else(|_| Err(StoreError::Backend("the store has been closed".into())))
        }
    }
}

impl WriterTask {
    async fn run(mut self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        let mut batch = Vec::new();
        loop {
            let has_failed_release = !batch.is_empty();
            let receive_jobs = jobs.recv_many(&mut batch, MAX_BATCH_SIZE);
            if has_failed_release {
                // The releases that are left in `batch` are tried again, with or without new jobs.
                if tokio::time::timeout(std::time::Duration::from_secs(1), receive_jobs).await == Ok(0) {
                    return;
                }
            } else if receive_jobs.await == 0 {
                return;
            }
            // In one order in every process, so that two batches cannot deadlock.
            batch.sort_by(|one, other| one.0.thread.cmp(&other.0.thread));
            let mut results = self.commit_batch(&batch).await.map(Vec::into_iter);
            for (write, sender) in std::mem::take(&mut batch) {
                let result =
                    results.as_mut().map(|results| results.next().flatten()).map_err(|error| error.clone());
                // A release must reach the server eventually, or the thread would stay busy while this process lives.
                let must_retry = result.is_err() && matches!(write.change, Change::Release);
                // Its caller may have gone.
                let _ = sender.send(result);
                batch.extend(must_retry.then(|| (write, oneshot::channel().0)));
            }
        }
    }

    async fn commit_batch(&mut self, batch: &[Job]) -> Result<Vec<Option<bool>>, StoreError> {
        let mut outage = Outage::default();
        loop {
            match self.try_commit_batch(batch).await {
                Err(failure) if outage.wait_to_retry(&failure).await => {}
                results => return results.map_err(|failure| self.address.convert_failure(failure)),
            }
        }
    }

    /// After any error the connection is dropped, which rolls its transaction back.
    async fn try_commit_batch(&mut self, batch: &[Job]) -> Result<Vec<Option<bool>>, Failure> {
        let (connection, statements) = match (self.connection.take(), self.statements.take()) {
            (Some(connection), statements) if !connection.client.is_closed() => (connection, statements),
            _ => (connect(&self.address).await?, None),
        };
        let client = &connection.client;
        let statements = match statements {
            Some(statements) => statements,
            None => run_with_timeout(STATEMENT_TIMEOUT, Statements::prepare(client)).await?,
        };
        // Each statement is sent when it is first polled, and these are polled in order.
        let run_statement = async |index: usize| match index.checked_sub(1).map(|index| batch.get(index)) {
            None => client.batch_execute("BEGIN").await.map(|()| None),
            Some(Some((write, _))) => write.apply(client, &statements, self.owner).await,
            Some(None) => client.batch_execute("COMMIT").await.map(|()| None),
        };
        let is_one_statement =
            matches!(batch, [(write, _)] if !matches!(write.change, Change::Import { .. }));
        let indices = if is_one_statement { 1..2 } else { 0..batch.len() + 2 };
        let mut results =
            run_with_timeout(STATEMENT_TIMEOUT, try_join_all(indices.map(run_statement))).await?;
        (self.connection, self.statements) = (Some(connection), Some(statements));
        Ok(results.split_off(usize::from(!is_one_statement)))
    }
}
