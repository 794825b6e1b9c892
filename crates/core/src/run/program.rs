use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, History, Outcome, Past, Result, RunLog, Shape, Work};

/// What a [`Runner`](crate::Runner) runs. A [`Graph`](crate::Graph) is one, and so is an agent.
#[diagnostic::on_unimplemented(
    message = "a runner cannot run `{Self}`",
    note = "call `.build()?` on the builder of an agent, a team, a graph or a workflow; wrap an `impl Agent` in `AgentHandle::new`"
)]
pub trait Program: Clone + Send + Sync + 'static {
    /// What a run starts with. It is stored.
    type Input: Serialize + DeserializeOwned + Send;
    /// What a run that is done gives.
    type Output: Send + 'static;
    /// What callers get when a run stops.
    type Report: Send + 'static;

    /// Whether [`report`](Self::report) needs the history. If so, the run's notes, questions and
    /// stops are kept in memory for it, and a runner that was given no store makes one in memory.
    const REPORTS_FROM_HISTORY: bool = false;

    /// The name in the path of the run's last event.
    fn name(&self) -> Option<&str> {
        None
    }

    /// What an unfinished run is tied to.
    fn shape(&self) -> Shape;

    /// For a graph: an encoded update with the values of the state fields that no run in `earlier` has
    /// stored. It is stored with a new run, so that a `Default` which changes cannot change the thread.
    fn encode_defaults(&self, _earlier: &[RunLog]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Prepares a run, new or resumed. An error here refuses it with nothing written.
    fn begin(&self, input: Self::Input, past: Past<'_>, cx: Context) -> Result<Work<Self::Output>>;

    /// The output of the thread's latest run, which is done.
    fn recall(&self, history: &History) -> Result<Self::Output>;

    /// Presents the outcome of the thread's latest run.
    fn report(&self, outcome: Outcome<Self::Output>, history: &History) -> Self::Report;
}
