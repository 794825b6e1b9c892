//! Executes a step's action once.

use std::sync::Arc;

use consort_agent::pattern::{Session, call_tool};
use consort_agent::{Entry, Tool, Transcript, create_input_question};
use consort_core::{Context, Error, Result, Shape};
use serde_json::Value;

use crate::scope::{GraphState, Outcome};
use crate::step::{Action, ToolSource};
use crate::{Scope, StepResult};

/// A segment of journal paths, and so stored.
const TOOL_LISTING: &str = "tools";
/// The speakers of an agent's default input that are not steps.
const ITEM_LABEL: &str = "item";
const PREVIOUS_LABEL: &str = "previous step";

impl Action {
    pub(crate) fn create_shape(&self) -> Shape {
        match self {
            Self::Agent { agent, .. } => agent.shape(),
            Self::Tool { .. } => Shape::new("tool", ""),
            Self::Ask { .. } => Shape::new("question", ""),
            Self::Wait(_) => Shape::new("timer", ""),
        }
    }

    pub(crate) async fn execute(
        &self,
        step: &str,
        state: &GraphState,
        scope: &Scope<'_>,
        cx: &mut Context,
    ) -> Result<Outcome> {
        let text = match self {
            Self::Agent { agent, create_input } => {
                let input = match create_input.as_ref().map(|create| create(scope)).transpose()? {
                    Some(text) if text.trim().is_empty() => return Err(Error::msg("its `input` is empty")),
                    Some(text) => state.given.delegate(text),
                    None => create_default_input(step, agent.name(), state, scope),
                };
                let reply = Session::dispatch_privately(agent, input, cx).await?;
                let result = StepResult { text: reply.text, data: reply.data, results: None };
                return Ok(Outcome {
                    result,
                    token_count: reply.tokens,
                    failures: reply.failures,
                    is_private: reply.private,
                });
            }
            Self::Tool { source, create_arguments } => {
                let (arguments, mut cx) = (create_arguments(scope)?, cx.named(step));
                let text = call_tool(source.get_tool(&mut cx).await?, arguments, &mut cx).await?;
                return Ok(StepResult { data: serde_json::from_str(&text).ok(), text, results: None }.into());
            }
            Self::Ask { create_prompt, responder, timeout } => {
                let question = create_input_question(create_prompt(scope)?).for_responder(*responder);
                cx.named(step).ask_with_timeout(question, *timeout).await?.unwrap_or_default()
            }
            Self::Wait(duration) => {
                cx.named(step).suspend_run(*duration).await.map(|()| scope.previous.clone())?
            }
        };
        Ok(StepResult { text, ..StepResult::default() }.into())
    }
}

impl ToolSource {
    async fn get_tool(&self, cx: &mut Context) -> Result<Arc<dyn Tool>> {
        match self {
            Self::Tool(tool) => Ok(tool.clone()),
            Self::Toolset(toolset) => match &toolset.tools(cx.child(TOOL_LISTING)).await?[..] {
                [tool] => Ok(tool.clone()),
                tools => Err(Error::msg(format_args!(
                    "its toolset has {} tools, and a step calls exactly one",
                    tools.len()
                ))),
            },
        }
    }
}

/// The task, and then each other text under a label of its own, so that none can pass for the user's.
fn create_default_input(step: &str, agent: &str, state: &GraphState, scope: &Scope<'_>) -> Transcript {
    let mut texts: Vec<_> = state
        .list_predecessors(step)
        .into_iter()
        .map(|finished| (&*finished.name, finished.outcome.result.text.clone()))
        .collect();
    if texts.is_empty() {
        texts.push((PREVIOUS_LABEL, scope.previous.clone()));
    }
    match scope.item {
        Some(Value::String(text)) => texts.push((ITEM_LABEL, text.clone())),
        Some(item) => texts.push((ITEM_LABEL, item.to_string())),
        None => {}
    }
    let create_entry = |(label, text): (&str, String)| {
        Entry::aside(if label == agent { PREVIOUS_LABEL } else { label }, Vec::new(), text)
    };
    state
        .given
        .delegate(scope.task)
        .with(texts.into_iter().filter(|(_, text)| !text.is_empty()).map(create_entry))
}
