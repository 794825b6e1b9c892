use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use consort_core::{BuildError, Result};
use consort_llm::{ChatModel, Schema, ToolChoice};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::config::AgentConfig;
use crate::agent::target;
use crate::{AgentHandle, Compaction, Guard, Hook, PromptScope, Tool, Toolset};

/// Describes an agent whose turn is a loop: it calls its model, runs the tools that the model asks
/// for, and ends when the model answers or transfers to another agent.
#[derive(Clone)]
#[must_use]
pub struct LlmAgent(AgentConfig);

impl LlmAgent {
    /// An agent with no instructions and no tools yet.
    pub fn new(name: &str, model: impl ChatModel) -> Self {
        let (instructions, description, tools, output, guard, output_guard, toolsets, hooks, compaction) =
            Default::default();
        Self(AgentConfig {
            name: name.to_owned(),
            model: Arc::new(model),
            instructions,
            description,
            tools,
            output,
            guard,
            output_guard,
            toolsets,
            hooks,
            compaction,
            render_instructions: None,
            context_checks: Vec::new(),
            tool_choice: ToolChoice::Auto,
            max_steps: 25,
        })
    }

    /// Sets the system prompt.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self(AgentConfig { instructions: instructions.into(), ..self.0 })
    }

    /// Computes the system prompt at the start of each turn. `render` runs again on a resume, so it must read only its argument.
    pub fn instructions_with(
        self,
        render: impl Fn(&PromptScope<'_>) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self(AgentConfig { render_instructions: Some(Arc::new(render)), ..self.0 })
    }

    /// Adds to [`Agent::check_context`](crate::Agent::check_context).
    pub fn require_context(mut self, check: impl Fn(&Value) -> Result<()> + Send + Sync + 'static) -> Self {
        self.0.context_checks.push(Arc::new(check));
        self
    }

    /// Makes the first model call of each turn call a tool. A model that does not is asked twice more.
    pub fn tool_choice(self, tool_choice: ToolChoice) -> Self {
        Self(AgentConfig { tool_choice, ..self.0 })
    }

    /// Sets what routers and peers are told about it. The default is its instructions.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self(AgentConfig { description: Some(description.into()), ..self.0 })
    }

    /// Gives it a tool.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.0.tools.push(Arc::new(tool));
        self
    }

    /// Gives it whatever tools this has when a turn begins.
    pub fn toolset(mut self, toolset: impl Toolset) -> Self {
        self.0.toolsets.push(Arc::new(toolset));
        self
    }

    /// Runs a hook around its model calls and tool calls.
    pub fn hook(self, hook: impl Hook) -> Self {
        Self(AgentConfig { hooks: self.0.hooks.with(hook), ..self.0 })
    }

    /// Sets what it does when the conversation outgrows its model's window.
    pub fn compaction(self, compaction: Compaction) -> Self {
        Self(AgentConfig { compaction, ..self.0 })
    }

    /// Has its model check each text that it writes, before anyone sees that. A rejection ends the
    /// whole run as done, with the stop reason `rejected`.
    pub fn output_guard(self, guard: Guard) -> Self {
        Self(AgentConfig { output_guard: Some(guard), ..self.0 })
    }

    /// Makes its answer JSON that meets `schema`. The reply's `data` is that JSON, parsed.
    pub fn output(self, schema: Schema) -> Self {
        Self(AgentConfig { output: Some(schema), ..self.0 })
    }

    /// Makes its answer a `T`, for [`Completion::parse_output`](crate::Completion::parse_output). The
    /// model is asked again if its reply does not deserialise as one.
    pub fn output_type<T: JsonSchema + DeserializeOwned>(self) -> Self {
        self.output(Schema::of::<T>())
    }

    /// Has its model check the user's message first. A rejection ends the whole run as done, with the
    /// stop reason `rejected` and the explanation as its output.
    pub fn guard(self, guard: Guard) -> Self {
        Self(AgentConfig { guard: Some(guard), ..self.0 })
    }

    /// Ends the run as the limit `max_steps` if one turn needs more model calls than this. The default is 25.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self(AgentConfig { max_steps, ..self.0 })
    }

    /// Checks the description, and reports every error in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let AgentConfig { name, max_steps, guard, output_guard, tools, .. } = &self.0;
        let mut problems = Vec::new();
        if name.trim().is_empty() {
            problems.push("an agent needs a name".to_owned());
        }
        if name.contains(char::is_control) {
            problems.push(format!("the name {name:?} has a control character"));
        }
        if *max_steps == 0 {
            problems.push(format!("`max_steps` of `{name}` is 0, so it could never answer"));
        }
        problems.extend(guard.iter().chain(output_guard).filter_map(Guard::problem));
        let mut tool_names = HashSet::new();
        for spec in tools.iter().map(|tool| tool.spec()) {
            problems.extend(spec.problem());
            if !tool_names.insert(&spec.name) {
                problems.push(format!("`{name}` has two tools called `{}`", spec.name));
            }
        }
        if let ToolChoice::Tool(tool) = &self.0.tool_choice
            && !tool_names.contains(tool)
            && !target::has_agent_prefix(tool)
            && self.0.toolsets.is_empty()
        {
            problems.push(format!("`tool_choice` is `{tool}`, which is not among the tools of `{name}`"));
        }
        BuildError::check(problems).map(|()| AgentHandle::new(self.0))
    }
}

impl fmt::Debug for LlmAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LlmAgent")
            .field("name", &self.0.name)
            .field("model", &self.0.model.id())
            .finish_non_exhaustive()
    }
}
