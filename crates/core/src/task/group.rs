use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;

use crate::context::Run;
use crate::{Context, Error, Result};

/// Runs tasks concurrently, and combines their errors in an order that does not depend on timing.
///
/// Each task has a key `K` and an output `T`. Dropping the group aborts its tasks, and the run waits
/// for them to end.
pub struct TaskGroup<K, T> {
    run: Arc<Run>,
    running: JoinSet<(K, T)>,
    failures: BTreeMap<u64, Error>,
    /// The one with the highest precedence and, of those, the lowest index.
    halt: Option<(u64, Error)>,
}

impl<K: Send + 'static, T: Send + 'static> TaskGroup<K, T> {
    /// An empty group in the run of `cx`.
    pub fn new(cx: &Context) -> Self {
        Self::for_run(cx.scope().frame.run.clone())
    }

    pub(crate) fn for_run(run: Arc<Run>) -> Self {
        Self { run, running: JoinSet::new(), failures: BTreeMap::new(), halt: None }
    }

    /// Polls `task` once, and returns its output if that finishes it. Otherwise it is spawned, and
    /// [`join_next`](Self::join_next) returns the output.
    #[inline]
    pub async fn start(
        &mut self,
        key: K,
        mut task: impl Future<Output = T> + Unpin + Send + 'static,
    ) -> Option<(K, T)> {
        if let Poll::Ready(output) = futures_util::poll!(&mut task) {
            return Some((key, output));
        }
        self.running.spawn(self.run.tasks.track_future(task.map(|output| (key, output)).in_current_span()));
        None
    }

    /// The number of spawned tasks that have not been joined.
    pub fn get_running_count(&self) -> usize {
        self.running.len()
    }

    /// Waits for any spawned task. `None` if there is none.
    pub async fn join_next(&mut self) -> Result<Option<(K, T)>> {
        self.running.join_next().await.transpose().map_err(convert_join_error)
    }

    pub(crate) fn try_join_next(&mut self) -> Result<Option<(K, T)>> {
        self.running.try_join_next().transpose().map_err(convert_join_error)
    }

    pub(crate) async fn abort_all(&mut self) {
        self.running.shutdown().await;
    }

    /// Whether the run has been [rejected](Context::reject), after which no task may start.
    #[inline]
    pub fn is_rejected(&self) -> bool {
        self.run.get_rejection().is_some()
    }

    /// Records the error of the task at `index` in declared order.
    pub fn record_error(&mut self, index: u64, error: Error) {
        let get_rank = |index: u64, error: &Error| (error.get_halt(), std::cmp::Reverse(index));
        if !error.is_halt() {
            self.failures.insert(index, error);
        } else if self
            .halt
            .as_ref()
            .is_none_or(|(other_index, other)| get_rank(index, &error) > get_rank(*other_index, other))
        {
            self.halt = Some((index, error));
        }
    }

    /// The run's rejection, or else a halt, or else the first failure with the later ones appended.
    pub fn take_error(&mut self) -> Option<Error> {
        self.take_halt().or_else(|| {
            let mut failures = self.take_failures().into_values();
            Some(failures.next()?.merge_with(failures.collect()))
        })
    }

    pub(crate) fn get_failure_count(&self) -> usize {
        self.failures.len()
    }

    pub(crate) fn take_halt(&mut self) -> Option<Error> {
        self.run.get_rejection().or(self.halt.take().map(|(_, halt)| halt))
    }

    pub(crate) fn take_failures(&mut self) -> BTreeMap<u64, Error> {
        std::mem::take(&mut self.failures)
    }
}

fn convert_join_error(error: JoinError) -> Error {
    error.try_into_panic().map_or_else(Error::from, |panic| Error::panicked(&*panic))
}

impl<K, T> fmt::Debug for TaskGroup<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup").field("running", &self.running.len()).finish_non_exhaustive()
    }
}
