//! Runs a batch's rows, a limited number at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use consort_agent::{AgentHandle, Budget, Meter, Report, Runner, RunnerPolicy};
use consort_core::{Error, ErrorCode, RunError, Status};
use consort_llm::Usage;
use tokio::task::JoinSet;

use super::results::ResultsFile;
use super::{Batch, BatchProgress, BatchRow};

pub(super) struct BatchExecution<'a> {
    batch: &'a Batch,
    rows: &'a [BatchRow],
    results: &'a mut ResultsFile,
    meter: Arc<Meter>,
    running: JoinSet<(usize, Report)>,
    progress: BatchProgress,
}

impl<'a> BatchExecution<'a> {
    pub(super) fn new(batch: &'a Batch, rows: &'a [BatchRow], results: &'a mut ResultsFile) -> Self {
        let budget = batch.max_usd.map_or_else(Budget::default, |usd| Budget::default().usd(usd));
        let progress = BatchProgress { row_count: rows.len(), usd: Some(0.0), ..BatchProgress::default() };
        Self {
            batch,
            rows,
            results,
            meter: Arc::new(Meter::new(budget, Usage::NONE)),
            running: JoinSet::new(),
            progress,
        }
    }

    /// Afterwards each of `threads` has a line in the results.
    pub(super) async fn run_rows(mut self, threads: &[Box<str>]) -> io::Result<BatchProgress> {
        let pending: Vec<_> =
            (0..threads.len()).filter(|index| self.results.is_done(&threads[*index]) != Some(true)).collect();
        self.progress.skipped_count = threads.len() - pending.len();
        (self.batch.on_progress)(&self.progress);
        for index in pending {
            let thread = &threads[index];
            self.wait_for_running_count(self.batch.concurrency.get() - 1).await?;
            let (status, error) = match self.meter.reserve_call(Duration::ZERO).err() {
                _ if self.batch.cancel.is_cancelled() => {
                    (Status::Cancelled, Error::new("cancelled", "the batch was cancelled"))
                }
                Some(error) => (Status::Limit, error),
                None => {
                    self.start_row(index, thread);
                    continue;
                }
            };
            // An earlier result says more than that the row was not reached.
            if self.results.is_done(thread).is_none() {
                self.results.append_result(
                    index,
                    &self.rows[index],
                    &Report::bare(thread, status, Some(error.reason())),
                )?;
            }
            self.progress.is_at_cost_limit |= status == Status::Limit;
        }
        self.wait_for_running_count(0).await.map(|()| self.progress)
    }

    fn start_row(&mut self, index: usize, thread: &str) {
        let (row, Batch { runner, cancel, delegate, .. }) = (&self.rows[index], self.batch);
        let mut runner = runner
            .clone()
            .thread(thread)
            .after_runs(0)
            .defer_start_commit()
            .share_meter(self.meter.clone())
            .cancel_on(cancel.clone());
        if let Some(context) = row.context.as_deref() {
            runner = runner.context(context.clone());
        }
        let (task, cancel, delegate, meter) =
            (row.task.clone(), cancel.clone(), delegate.clone(), self.meter.clone());
        self.running.spawn(async move {
            let result = match delegate {
                Some((team, delegate)) => delegate
                    .run_or_resume(&team, &runner, task.into(), &cancel)
                    .await
                    .inspect(|report| meter.add_usage(report.usage)),
                None => run_or_resume(&runner, task).await.map_err(|error| error.to_string()),
            };
            let create_failure = |message| {
                Report::bare(
                    runner.thread_id(),
                    Status::Failed,
                    Some(Error::new(ErrorCode::Unspecified, message).reason()),
                )
            };
            (index, result.unwrap_or_else(create_failure))
        });
    }

    async fn wait_for_running_count(&mut self, max_count: usize) -> io::Result<()> {
        while self.running.len() > max_count
            && let Some(joined) = self.running.join_next().await
        {
            let (index, report) = joined?;
            self.results.append_result(index, &self.rows[index], &report)?;
            match report.status {
                Status::Done => self.progress.done_count += 1,
                Status::Waiting => self.progress.waiting_count += 1,
                Status::Limit if self.meter.reserve_call(Duration::ZERO).is_err() => {
                    self.progress.is_at_cost_limit = true
                }
                Status::Cancelled if self.batch.cancel.is_cancelled() => {}
                _ => {
                    self.progress.failed_count += 1;
                    self.progress.first_error.get_or_insert(report.error.unwrap_or(report.stop_reason));
                }
            }
            self.progress.usd = self.meter.get_spent().cost();
            (self.batch.on_progress)(&self.progress);
        }
        Ok(())
    }
}

async fn run_or_resume(runner: &Runner<AgentHandle>, task: String) -> Result<Report, RunError> {
    match runner.run(task).await {
        Err(RunError::Overtaken(_)) => runner.resume().await,
        result => result,
    }
}
