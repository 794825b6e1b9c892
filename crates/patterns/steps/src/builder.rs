use std::fmt;
use std::sync::Arc;

use consort_agent::AgentHandle;
use consort_core::{BuildError, Graph, Result};
use serde_json::Value;

use crate::node::add_step;
use crate::step::{Action, Function};
use crate::team::GraphTeam;
use crate::{Scope, Step};

const DEFAULT_STEP_LIMIT: u64 = 50;

/// A team that is a graph of [`Step`]s. It starts at the first, and nests like any other team.
#[must_use]
pub struct StepGraph {
    name: String,
    steps: Vec<(String, Arc<Step>)>,
    create_output: Option<Function<Value>>,
    step_limit: u64,
}

impl StepGraph {
    /// A graph with no steps yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), steps: Vec::new(), create_output: None, step_limit: DEFAULT_STEP_LIMIT }
    }

    /// Adds a step.
    pub fn step(mut self, name: &str, step: Step) -> Self {
        self.steps.push((name.to_owned(), Arc::new(step)));
        self
    }

    /// Sets the team's answer: a string, or any other value as its `data` and as JSON text. The default is the last step's result.
    pub fn output(self, create_output: impl Fn(&Scope<'_>) -> Result<Value> + Send + Sync + 'static) -> Self {
        Self { create_output: Some(Arc::new(create_output)), ..self }
    }

    /// Ends the run as the limit `step_limit` if it needs more steps than this. Concurrent steps count as one. The default is 50.
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }

    /// Checks the graph, and reports every error in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let prefix = format!("team `{}`", self.name);
        self.build_team().map(AgentHandle::new).map_err(|error| error.within(prefix))
    }

    fn build_team(self) -> Result<GraphTeam, BuildError> {
        BuildError::check(self.list_problems())?;
        let (mut graph, mut descriptions) = (Graph::builder().step_limit(self.step_limit), Vec::new());
        for (index, (name, step)) in self.steps.iter().enumerate() {
            if index == 0 {
                graph = graph.start_at(name);
            }
            graph = add_step(graph, name, step.clone())?;
            if let Action::Agent { agent, .. } = &step.action
                && !descriptions.contains(&agent.description())
            {
                descriptions.push(agent.description());
            }
        }
        let description = descriptions.join(" ").trim().to_owned();
        Ok(GraphTeam {
            name: self.name,
            description,
            graph: graph.build()?,
            steps: self.steps,
            create_output: self.create_output,
        })
    }

    fn list_problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if self.steps.is_empty() {
            problems.push("it has no steps".to_owned());
        }
        for name in self.steps.iter().map(|(name, _)| name).chain([&self.name]) {
            if name.trim().is_empty() || name.contains(char::is_control) {
                problems.push(format!("the name {name:?} is empty, or has a control character"));
            }
        }
        for (name, step) in &self.steps {
            problems.extend(step.problems.iter().map(|problem| format!("in the step `{name}`, {problem}")));
            if !step.choices.is_empty() && !step.successors.is_empty() {
                problems.push(format!(
                    "the step `{name}` has next steps both with and without conditions; use `otherwise`"
                ));
            }
        }
        problems
    }
}

impl fmt::Debug for StepGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepGraph")
            .field("name", &self.name)
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
