//! Runs a step for each item of a list, as a graph with one worker.

use std::sync::Arc;
use std::time::SystemTime;

use consort_core::{BuildError, Command, Context, END, Error, Graph, Result, State};
use serde_json::Value;

use crate::scope::{GraphState, Outcome};
use crate::{Step, StepResult};

const MAX_ITEM_COUNT: usize = 10_000;
/// Node names are stored.
const SPLIT_NODE: &str = "(for_each)";
const ITEM_NODE: &str = "(item)";

#[derive(State, Clone, Default)]
pub(crate) struct ItemState {
    #[state(fixed)]
    outer: Arc<GraphState>,
    #[state(fixed)]
    items: Arc<[Value]>,
    #[state(fixed)]
    now: Option<SystemTime>,
    #[state(append)]
    outcomes: Vec<Outcome>,
}

pub(crate) fn build_item_graph(name: &Arc<str>, step: &Arc<Step>) -> Result<Graph<ItemState>, BuildError> {
    let (shape, concurrency, name, step) =
        (step.action.create_shape(), step.concurrency, name.clone(), step.clone());
    let run_item = move |index: usize, state: Arc<ItemState>, mut cx: Context| {
        let (name, step) = (name.clone(), step.clone());
        async move {
            let context = cx.thread_context().clone();
            let mut scope =
                state.outer.create_scope(&name, &context, state.now.unwrap_or(SystemTime::UNIX_EPOCH));
            let changed_error = || Error::msg("the list of `for_each` is shorter than before this resume");
            scope.item = Some(state.items.get(index).ok_or_else(changed_error)?);
            Ok(ItemState::update()
                .outcomes(vec![step.action.execute(&name, &state.outer, &scope, &mut cx).await?]))
        }
    };
    Graph::builder()
        .node(SPLIT_NODE, async |state: Arc<ItemState>, _| Ok(Command::send(ITEM_NODE, 0..state.items.len())))
        .worker(ITEM_NODE, run_item)
        .contains(ITEM_NODE, shape)
        .start_at(SPLIT_NODE)
        .routes(SPLIT_NODE, [ITEM_NODE])
        .edge(ITEM_NODE, END)
        .concurrency(concurrency)
        .build()
}

pub(crate) async fn run_items(
    graph: &Graph<ItemState>,
    outer: Arc<GraphState>,
    items: Vec<Value>,
    now: SystemTime,
    cx: &mut Context,
) -> Result<Outcome> {
    if items.len() > MAX_ITEM_COUNT {
        let count = items.len();
        return Err(Error::msg(format_args!(
            "`for_each` has {count} items, and the limit is {MAX_ITEM_COUNT}; use a batch"
        )));
    }
    let state = ItemState { outer, items: items.into(), now: Some(now), outcomes: Vec::new() };
    let (mut merged, mut results) = (Outcome::default(), Vec::new());
    for outcome in graph.invoke(state, cx).await?.outcomes {
        merged.token_count = merged.token_count.saturating_add(outcome.token_count);
        merged.is_private |= outcome.is_private;
        merged.failures.extend(outcome.failures);
        results.push(outcome.result);
    }
    let text = results.iter().map(|result| &*result.text).collect::<Vec<_>>().join("\n\n");
    let data = results.iter().map(|result| result.data.clone()).collect();
    Ok(Outcome { result: StepResult { text, data, results: Some(results) }, ..merged })
}
