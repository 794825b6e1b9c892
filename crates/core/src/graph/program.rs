//! A graph as the outermost program of a thread. Its state carries over from run to run.

use super::Graph;
use super::fold::{self, apply_record, fold_past, fold_records};
use crate::journal::scan;
use crate::task::catch_panic;
use crate::{Context, History, Outcome, Past, Program, Result, RunError, RunLog, Runner, Shape, State, Work};

impl<S: State> Program for Graph<S> {
    type Input = S::Update;
    type Output = S;
    type Report = Outcome<S>;

    fn shape(&self) -> Shape {
        self.0.shape.clone()
    }

    fn encode_defaults(&self, earlier: &[RunLog]) -> Result<Option<Vec<u8>>> {
        fold::encode_defaults::<S>(earlier)
    }

    fn begin(&self, input: S::Update, past: Past<'_>, cx: Context) -> Result<Work<S>> {
        let mut state: S = fold_past(past)?;
        state.apply(input);
        let compiled = self.0.clone();
        Ok(Box::pin(async move { compiled.run_steps(state, None, cx).await?.without_exit() }))
    }

    fn recall(&self, history: &History) -> Result<S> {
        fold_records(history.records(usize::MAX))
    }

    fn report(&self, outcome: Outcome<S>, _: &History) -> Outcome<S> {
        outcome
    }
}

impl History {
    /// The state of a graph's thread after its latest step.
    pub fn state<S: State>(&self) -> Result<S, RunError> {
        Ok(fold_records(self.records(usize::MAX))?)
    }

    /// The state of a graph's thread after one of its [steps](Self::steps).
    pub fn state_at<S: State>(&self, step: usize) -> Result<S, RunError> {
        Ok(fold_records(self.records(self.step(step)?.records))?)
    }
}

impl<S: State> Runner<Graph<S>> {
    /// The state after the thread's latest step.
    pub async fn state(&self) -> Result<S, RunError> {
        let mut state = S::default();
        scan(self.stored()?, self.thread_id(), |record| catch_panic(|| apply_record(&mut state, &record)))
            .await?;
        Ok(state)
    }
}
