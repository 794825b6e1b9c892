use async_trait::async_trait;
use consort_core::Context;
use consort_llm::{Part, ToolSpec};
use serde_json::Value;

use super::{Tool, ToolError, ToolPolicy};
use crate::agent::target;
use crate::pattern::Session;
use crate::{AgentHandle, Transcript};

/// An agent or a whole team as a tool. It starts fresh, with the `task` that it is given and the
/// user's attachments.
///
/// It runs in its caller's thread and budget, and can ask questions and be resumed like any member.
#[derive(Clone, Debug)]
#[must_use]
pub struct AgentTool {
    agent: AgentHandle,
    spec: ToolSpec,
    policy: ToolPolicy,
}

/// An extension with the conversation of the agent whose tools are running.
pub(crate) struct CallerTranscript(pub(crate) Transcript);

impl AgentTool {
    /// A tool with the agent's name and description.
    pub fn new(agent: AgentHandle) -> Self {
        let spec =
            ToolSpec::new(ToolSpec::portable_name(agent.name()), agent.description(), target::TASK.clone());
        Self { agent, spec, policy: ToolPolicy::default() }
    }

    /// Sets the tool's name.
    pub fn named(mut self, name: &str) -> Self {
        self.spec.name = name.to_owned();
        self
    }

    /// Sets whether a person is asked before each call.
    pub fn approval(self, is_required: bool) -> Self {
        Self { policy: self.policy.approval(is_required), ..self }
    }

    /// Sets the policy. An agent's calls are journalled, so its idempotence and timeout do not apply.
    pub fn with_policy(self, policy: ToolPolicy) -> Self {
        Self { policy, ..self }
    }
}

#[async_trait]
impl Tool for AgentTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> &ToolPolicy {
        &self.policy
    }

    fn check_context(&self, context: &Value) -> consort_core::Result<()> {
        self.agent.check_context(context)
    }

    fn is_journalled(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Value, mut cx: Context) -> Result<Vec<Part>, ToolError> {
        let task = arguments["task"].as_str().filter(|task| !task.trim().is_empty());
        let task = task.ok_or_else(|| crate::Error::msg("the argument `task` must say what to do"))?;
        let input =
            cx.extension::<CallerTranscript>().map_or_else(|| task.into(), |caller| caller.0.delegate(task));
        Ok(vec![Part::Text(Session::dispatch_privately(&self.agent, input, &mut cx).await?.text)])
    }
}
