//! Runs one thread for each row of a table.

mod execution;
mod results;
mod row;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use async_trait::async_trait;
use consort_agent::{AgentHandle, Report, Runner, Task};
use consort_core::CancellationToken;

use self::execution::BatchExecution;
use self::results::ResultsFile;
pub use self::row::BatchRow;

const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::MIN.saturating_add(7);

/// Runs a team on many rows, each in a thread of its own, and writes their results as JSON Lines.
///
/// Running it again with the same output skips each row that is done and unchanged, and resumes the others.
#[must_use]
pub struct Batch {
    runner: Runner<AgentHandle>,
    team_version: String,
    concurrency: NonZeroUsize,
    max_usd: Option<f64>,
    cancel: CancellationToken,
    /// With the name that the team has there.
    delegate: Option<(Arc<str>, Arc<dyn BatchDelegate>)>,
    on_progress: Box<dyn Fn(&BatchProgress) + Send + Sync>,
}

/// Has other processes run a batch's rows.
#[async_trait]
pub trait BatchDelegate: Send + Sync + 'static {
    /// Starts the thread of `runner` with `task`, or resumes it if that fails as [`Overtaken`](consort_core::RunError::Overtaken).
    async fn run_or_resume(
        &self,
        team: &str,
        runner: &Runner<AgentHandle>,
        task: Task,
        cancel: &CancellationToken,
    ) -> Result<Report, String>;
}

/// How far a batch has got. The rows that no count includes have not finished.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BatchProgress {
    /// All rows.
    pub row_count: usize,
    /// Those that the output had as done already.
    pub skipped_count: usize,
    /// Those that have been done since.
    pub done_count: usize,
    /// Those that failed, or reached a limit of their own.
    pub failed_count: usize,
    /// Those that wait for an answer or a timer.
    pub waiting_count: usize,
    /// The error of the first row to fail.
    pub first_error: Option<String>,
    /// What this run of the batch has cost, if that is known.
    pub usd: Option<f64>,
    /// Whether [`Batch::max_usd`] has left a row unfinished.
    pub is_at_cost_limit: bool,
}

/// Why a batch did not run to its end. One row's failure is no such reason.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// Two rows have this id. Nothing has run.
    #[error("two rows have the id {0}")]
    DuplicateId(String),
    /// The output file was refused. Nothing has run.
    #[error("cannot use {} for the results: {cause}", path.display())]
    BadOutput {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// The output file could not be written. The store has the results.
    #[error("cannot write the results: {0}; the store has them, so run the batch again")]
    Write(#[from] io::Error),
}

impl Batch {
    /// `runner` needs a store. A row runs again when `team_version` changes.
    pub fn new(runner: Runner<AgentHandle>, team_version: &str) -> Self {
        let (team_version, (max_usd, cancel, delegate)) = (team_version.to_owned(), Default::default());
        Self {
            runner,
            team_version,
            concurrency: DEFAULT_CONCURRENCY,
            max_usd,
            cancel,
            delegate,
            on_progress: Box::new(|_| {}),
        }
    }

    /// Runs at most this many rows at once. The default is 8.
    pub fn concurrency(self, concurrency: NonZeroUsize) -> Self {
        Self { concurrency, ..self }
    }

    /// Starts no model call once one [`run`](Self::run) has cost this much. With a delegate, it starts no row.
    pub fn max_usd(self, max_usd: f64) -> Self {
        Self { max_usd: Some(max_usd), ..self }
    }

    /// Cancels the running rows, and starts no more, once `cancel` is cancelled.
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Has `delegate` run each row, with its team of this name.
    pub fn delegate_to(self, delegate: impl BatchDelegate, team: &str) -> Self {
        Self { delegate: Some((team.into(), Arc::new(delegate))), ..self }
    }

    /// Calls `on_progress` at the start, and after each row. It must not block.
    pub fn on_progress(self, on_progress: impl Fn(&BatchProgress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Box::new(on_progress), ..self }
    }

    /// Appends each row's result to `output` as it finishes. When this returns, the file has one line for each row, in order.
    pub async fn run(
        &self,
        rows: Vec<BatchRow>,
        output: impl AsRef<Path>,
    ) -> Result<BatchProgress, BatchError> {
        let path = output.as_ref().to_owned();
        let open_results =
            move || ResultsFile::open(&path).map_err(|cause| BatchError::BadOutput { path, cause });
        let mut results = consort_agent::run_blocking(open_results).await?;
        let threads = row::assign_threads(&rows, &results.get_thread_prefix(), &self.team_version)?;
        let progress = BatchExecution::new(self, &rows, &mut results).run_rows(&threads).await?;
        consort_agent::run_blocking(move || results.finish_in_order(&rows, &threads)).await?;
        Ok(progress)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("team_version", &self.team_version).finish_non_exhaustive()
    }
}
