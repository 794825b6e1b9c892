//! A built graph as an agent.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use consort_agent::pattern::{join_public_descriptions, report_team_end};
use consort_agent::{Agent, Entry, Input, MemberOutput, Reply};
use consort_core::{Context, END, Graph, Result, Shape};
use serde_json::Value;

use crate::Step;
use crate::scope::{GraphState, Outcome};
use crate::step::{Action, Function, ToolSource};

const PATTERN: &str = "graph";

pub(crate) struct GraphTeam {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) graph: Graph<GraphState>,
    pub(crate) steps: Vec<(String, Arc<Step>)>,
    pub(crate) create_output: Option<Function<Value>>,
}

impl GraphTeam {
    /// The agents whose reply is certain to be the last result, each with the name of one of its steps.
    fn find_final_agents(&self) -> BTreeMap<String, String> {
        let has_parallel_steps = self.steps.iter().any(|(_, step)| step.successors.len() > 1);
        let (mut final_agents, mut other_agents) = (BTreeMap::new(), Vec::new());
        for (name, step) in self.steps.iter().filter(|_| !has_parallel_steps) {
            let Action::Agent { agent, .. } = &step.action else { continue };
            if step.list_items.is_none()
                && step.choices.is_empty()
                && step.successors.iter().all(|next| next == END)
            {
                final_agents.insert(agent.name().to_owned(), name.clone());
            } else {
                other_agents.push(agent.name());
            }
        }
        final_agents.retain(|agent, _| !other_agents.contains(&agent.as_str()));
        final_agents
    }
}

#[async_trait]
impl Agent for GraphTeam {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn get_public_description(&self) -> String {
        join_public_descriptions(self.steps.iter().filter_map(|(_, step)| match &step.action {
            Action::Agent { agent, .. } => Some(agent),
            _ => None,
        }))
    }

    fn shape(&self) -> Shape {
        let mut shape = self.graph.shape().clone().renamed(PATTERN, &self.name);
        if self.create_output.is_none() {
            shape.user_facing_nodes = self.find_final_agents();
        }
        shape
    }

    fn check_context(&self, context: &Value) -> Result<()> {
        self.steps.iter().try_for_each(|(_, step)| match &step.action {
            Action::Agent { agent, .. } => agent.check_context(context),
            Action::Tool { source: ToolSource::Tool(tool), .. } => tool.check_context(context),
            _ => Ok(()),
        })
    }

    async fn respond(&self, input: Input, mut cx: Context) -> Result<Reply> {
        let state = GraphState { task: input.task().into(), given: input.transcript, finished: Vec::new() };
        let state = self.graph.invoke(state, &mut cx).await?;
        let mut reply = Reply::default();
        for finished in &state.finished {
            let Outcome { result, token_count, failures, is_private } = &finished.outcome;
            (reply.text, reply.data, reply.private) = (result.text.clone(), result.data.clone(), *is_private);
            reply.parts.push(MemberOutput::new(&finished.name, &finished.name, &state.task, &reply));
            reply.tokens = reply.tokens.saturating_add(*token_count);
            reply.failures.extend_from_slice(failures);
        }
        if let Some(create_output) = &self.create_output {
            let now = cx.get_time()?;
            let mut scope = state.create_scope(END, cx.thread_context(), now);
            scope.previous = reply.text;
            (reply.text, reply.data) =
                match create_output(&scope).map_err(|error| error.context("`output`"))? {
                    Value::String(text) => (text, None),
                    data => (data.to_string(), Some(data)),
                };
            reply.private = reply.parts.iter().any(|part| part.private);
        }
        if !reply.private {
            reply.entries.push(Entry::aside(&self.name, Vec::new(), reply.text.clone()));
        }
        report_team_end(PATTERN, &reply, &cx);
        Ok(reply)
    }
}
