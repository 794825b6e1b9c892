//! What the examples share. They run on the built-in model, unless `CONSORT_MODEL` names another,
//! such as `ollama/qwen3:8b`.

pub mod workflows;

use std::sync::Arc;

use consort::prelude::*;

/// Makes agents that share one model.
#[derive(Clone)]
pub struct Agents(Arc<dyn ChatModel>);

impl Agents {
    /// On the model that the environment names.
    pub fn from_env() -> Result<Self> {
        Ok(Self(
            std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?,
        ))
    }

    /// The model.
    pub fn model(&self) -> Arc<dyn ChatModel> {
        self.0.clone()
    }

    /// An agent with only instructions.
    pub fn plain(&self, name: &str, instructions: &str) -> Result<AgentHandle> {
        Ok(LlmAgent::new(name, self.0.clone()).instructions(instructions).build()?)
    }
}

impl std::fmt::Debug for Agents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.id())
    }
}

/// The first command-line argument, or `default`.
pub fn task_or(default: &str) -> String {
    std::env::args().nth(1).unwrap_or_else(|| default.to_owned())
}

/// Prints who spoke and the answer, or fails with why there is none.
#[expect(clippy::print_stdout, reason = "it is the example's output")]
pub fn show(report: Report) -> Result<()> {
    let answer = report.into_result()?;
    println!("[{}]\n{answer}", answer.speakers().join(" → "));
    Ok(())
}

/// The Rust in the manual runs as doc tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/agents.md")]
    struct Agents;
    #[doc = include_str!("../../docs/patterns.md")]
    struct Patterns;
    #[doc = include_str!("../../docs/batches.md")]
    struct Batches;
    #[doc = include_str!("../../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../../docs/workflows.md")]
    struct Workflows;
    #[doc = include_str!("../../docs/durability.md")]
    struct Durability;
    #[doc = include_str!("../../docs/evaluation.md")]
    struct Evaluation;
    #[doc = include_str!("../../docs/from-langgraph.md")]
    struct FromLangGraph;
}
