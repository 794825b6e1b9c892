//! A step as a node of the graph runtime.

use std::sync::Arc;

use consort_core::{BuildError, Command, Context, END, Error, ErrorCode, Graph, GraphBuilder, Result, State};

use crate::for_each::{ItemState, build_item_graph, run_items};
use crate::scope::{FinishedStep, GraphState};
use crate::{Scope, Step};

struct StepNode {
    name: Arc<str>,
    step: Arc<Step>,
    /// For a step with `for_each`.
    item_graph: Option<Graph<ItemState>>,
}

pub(crate) fn add_step(
    mut graph: GraphBuilder<GraphState>,
    name: &str,
    step: Arc<Step>,
) -> Result<GraphBuilder<GraphState>, BuildError> {
    graph = graph.routes(name, step.choices.iter().map(|(target, _)| target));
    for successor in &step.successors {
        graph = graph.edge(name, successor);
    }
    if step.choices.is_empty() && step.successors.is_empty() {
        graph = graph.edge(name, END);
    }
    let shared_name = Arc::from(name);
    let item_graph = step.list_items.as_ref().map(|_| build_item_graph(&shared_name, &step)).transpose()?;
    let shape = item_graph
        .as_ref()
        .map_or_else(|| step.action.create_shape(), |graph| graph.shape().clone().renamed("for_each", name));
    let node = Arc::new(StepNode { name: shared_name, step, item_graph });
    Ok(graph.node(name, move |state, cx| node.clone().run_step(state, cx)).contains(name, shape))
}

impl StepNode {
    async fn run_step(
        self: Arc<Self>,
        state: Arc<GraphState>,
        mut cx: Context,
    ) -> Result<Command<GraphState>> {
        let (now, context) = (cx.get_time()?, cx.thread_context().clone());
        let mut scope = state.create_scope(&self.name, &context, now);
        let outcome = match self.step.list_items.as_ref().zip(self.item_graph.as_ref()) {
            Some((list_items, graph)) => {
                run_items(graph, state.clone(), list_items(&scope)?, now, &mut cx).await?
            }
            None => self.step.action.execute(&self.name, &state, &scope, &mut cx).await?,
        };
        scope.steps.insert(&self.name, &outcome.result);
        let (command, next) = match self.choose_successor(&scope)? {
            Some(target) => (Command::goto(target.to_owned()), vec![target.to_owned()]),
            None => (Command::from(()), self.step.successors.clone()),
        };
        Ok(command.update(GraphState::update().finished(vec![FinishedStep {
            name: self.name.to_string(),
            next,
            outcome,
        }])))
    }

    /// `None` if the step has no conditions.
    fn choose_successor(&self, scope: &Scope<'_>) -> Result<Option<&str>> {
        for (target, condition) in &self.step.choices {
            if condition(scope)? {
                return Ok(Some(target));
            }
        }
        if self.step.choices.is_empty() {
            return Ok(None);
        }
        Err(Error::new(
            ErrorCode::Route,
            "no condition of its `next` holds; add a last entry with no condition, and resume",
        ))
    }
}
