//! Describes one step.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use consort_agent::{AgentHandle, Tool, Toolset};
use consort_core::{Responder, Result};
use serde_json::Value;

use crate::Scope;

const DEFAULT_CONCURRENCY: usize = 8;

pub(crate) type Function<T> = Arc<dyn Fn(&Scope<'_>) -> Result<T> + Send + Sync>;

/// One step of a [`StepGraph`](crate::StepGraph). Unless it is given a next step, its branch ends with it.
#[must_use]
pub struct Step {
    pub(crate) action: Action,
    pub(crate) list_items: Option<Function<Vec<Value>>>,
    pub(crate) concurrency: usize,
    /// All of these run next.
    pub(crate) successors: Vec<String>,
    /// The first of these whose condition holds runs next.
    pub(crate) choices: Vec<(String, Function<bool>)>,
    pub(crate) problems: Vec<&'static str>,
}

pub(crate) enum Action {
    Agent { agent: AgentHandle, create_input: Option<Function<String>> },
    Tool { source: ToolSource, create_arguments: Function<Value> },
    Ask { create_prompt: Function<String>, responder: Responder, timeout: Option<Duration> },
    Wait(Duration),
}

pub(crate) enum ToolSource {
    Tool(Arc<dyn Tool>),
    Toolset(Arc<dyn Toolset>),
}

impl Step {
    /// Gives an agent or a team its [`input`](Self::input) and the user's attachments, with no history.
    pub fn agent(agent: AgentHandle) -> Self {
        Self::from_action(Action::Agent { agent, create_input: None })
    }

    /// Calls a tool with no model, under its policy. An error result fails the run, and a resume calls it again.
    pub fn tool(
        tool: impl Tool,
        create_arguments: impl Fn(&Scope<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let source = ToolSource::Tool(Arc::new(tool));
        Self::from_action(Action::Tool { source, create_arguments: Arc::new(create_arguments) })
    }

    /// As [`tool`](Self::tool), for a toolset that lists exactly one.
    pub fn toolset(
        toolset: impl Toolset,
        create_arguments: impl Fn(&Scope<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let source = ToolSource::Toolset(Arc::new(toolset));
        Self::from_action(Action::Tool { source, create_arguments: Arc::new(create_arguments) })
    }

    /// Opens a question of the kind `input`. The answer is the step's text.
    pub fn ask(create_prompt: impl Fn(&Scope<'_>) -> Result<String> + Send + Sync + 'static) -> Self {
        Self::from_action(Action::Ask {
            create_prompt: Arc::new(create_prompt),
            responder: Responder::Operator,
            timeout: None,
        })
    }

    /// Stops the run for `duration`, with a question of the kind `timer`. Its text is that of the previous step.
    pub fn wait(duration: Duration) -> Self {
        Self::from_action(Action::Wait(duration))
    }

    /// Sets an agent's task. The default is the team's task, the previous step's text and any item.
    pub fn input(mut self, create: impl Fn(&Scope<'_>) -> Result<String> + Send + Sync + 'static) -> Self {
        match &mut self.action {
            Action::Agent { create_input, .. } => *create_input = Some(Arc::new(create)),
            _ => self.problems.push("only an agent takes an `input`"),
        }
        self
    }

    /// Sets who answers a question. The default is the operator.
    pub fn responder(mut self, value: Responder) -> Self {
        match &mut self.action {
            Action::Ask { responder, .. } => *responder = value,
            _ => self.problems.push("only a question has a `responder`"),
        }
        self
    }

    /// Closes a question after this long. The step's text is then empty, which no answer is.
    pub fn timeout(mut self, value: Duration) -> Self {
        match &mut self.action {
            Action::Ask { timeout, .. } => *timeout = Some(value),
            _ => self.problems.push("only a question has a `timeout`"),
        }
        self
    }

    /// Runs the step once for each [item](Scope::item) of a list.
    pub fn for_each(
        self,
        list_items: impl Fn(&Scope<'_>) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self { list_items: Some(Arc::new(list_items)), ..self }
    }

    /// Runs at most this many items at once. The default is 8.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Runs `step` next. Several run concurrently, and a step that several branches lead to waits for all of them.
    pub fn next(mut self, step: &str) -> Self {
        if !self.successors.iter().any(|known| known == step) {
            self.successors.push(step.to_owned());
        }
        self
    }

    /// Runs `step` next if `condition` is the first that holds. If none holds, the run fails.
    pub fn next_if(
        mut self,
        step: &str,
        condition: impl Fn(&Scope<'_>) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.choices.push((step.to_owned(), Arc::new(condition)));
        self
    }

    /// Runs `step` next if no earlier [condition](Self::next_if) holds.
    pub fn otherwise(self, step: &str) -> Self {
        self.next_if(step, |_| Ok(true))
    }

    fn from_action(action: Action) -> Self {
        let (list_items, successors, choices, problems) = Default::default();
        Self { action, list_items, concurrency: DEFAULT_CONCURRENCY, successors, choices, problems }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("successors", &self.successors).finish_non_exhaustive()
    }
}
