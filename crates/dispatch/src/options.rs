use std::fmt;
use std::sync::Arc;

use crate::{LogRecord, Notifier};

/// The settings of a [`Dispatcher`](crate::Dispatcher).
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The runs that this process may be executing, with the messages queued behind them.
    pub max_runs: usize,
    /// The messages that may wait for one thread.
    pub max_queued: usize,
    /// Gets each log record. It must not block.
    pub on_log: Arc<dyn Fn(&LogRecord) + Send + Sync>,
    /// Is told of each stop of a run, at least once, even after a restart.
    pub notifier: Option<Arc<dyn Notifier>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_runs: 2048, max_queued: 16, on_log: Arc::new(|_| ()), notifier: None }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("max_runs", &self.max_runs)
            .field("max_queued", &self.max_queued)
            .finish_non_exhaustive()
    }
}
