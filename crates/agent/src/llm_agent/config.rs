use std::sync::Arc;

use consort_llm::{ChatModel, Schema, ToolChoice};

use super::instructions::{ContextCheck, RenderInstructions};
use crate::{Compaction, Guard, Hooks, Tool, Toolset};

/// What an [`LlmAgent`](crate::LlmAgent) builder has been given.
#[derive(Clone)]
pub(super) struct AgentConfig {
    pub(super) name: String,
    pub(super) model: Arc<dyn ChatModel>,
    pub(super) instructions: String,
    /// If set, it replaces `instructions` in requests.
    pub(super) render_instructions: Option<RenderInstructions>,
    pub(super) context_checks: Vec<ContextCheck>,
    pub(super) tool_choice: ToolChoice,
    pub(super) description: Option<String>,
    pub(super) tools: Vec<Arc<dyn Tool>>,
    pub(super) output: Option<Schema>,
    pub(super) guard: Option<Guard>,
    pub(super) output_guard: Option<Guard>,
    pub(super) toolsets: Vec<Arc<dyn Toolset>>,
    pub(super) hooks: Hooks,
    pub(super) compaction: Compaction,
    pub(super) max_steps: u32,
}
