//! Runs a thread again from its journal, to see whether today's code makes the same requests.

use std::sync::Arc;

use super::execution::execute_work;
use super::{Program, Runner};
use crate::context::{Divergence, Replay, Run, Scope};
use crate::journal::Values;
use crate::task::catch_panic;
use crate::{Context, History, Past, Result, RunError};

/// Runs every run of `history` again on the runner's program. Every node runs, but no effect does,
/// and nothing is written. Returns `None` if every request is the same as it was.
pub async fn replay<P: Program>(
    runner: &Runner<P>,
    history: &History,
) -> Result<Option<Divergence>, RunError> {
    let (mut thread_values, singletons) = (Values::default(), Arc::default());
    for (number, log) in history.runs().iter().enumerate() {
        let past = Past::for_resume(&history.runs()[..number], log);
        let mut run = Run::with_thread_values(history, past, thread_values.clone());
        thread_values.add_run(log, false);
        run.replay = Some(Box::new(Replay::new(number + 1, log, Arc::clone(&singletons))));
        let run = Arc::new(run);
        let cx = Context::from_scope(Scope::root(run.clone(), runner.extensions.clone()));
        let work = catch_panic(|| runner.program().begin(log.input()?, past, cx))?;
        let outcome = execute_work(&run, work).await;
        if let Some(divergence) =
            run.replay.as_ref().and_then(|replay| replay.find_divergence(log, &outcome, run.is_rejected()))
        {
            return Ok(Some(divergence));
        }
    }
    Ok(None)
}
