//! Instructions that are computed for each turn.

use std::sync::Arc;
use std::time::SystemTime;

use consort_core::Result;
use serde_json::Value;

pub(super) type RenderInstructions = Arc<dyn Fn(&PromptScope<'_>) -> Result<String> + Send + Sync>;
pub(super) type ContextCheck = Arc<dyn Fn(&Value) -> Result<()> + Send + Sync>;

/// What [`LlmAgent::instructions_with`](crate::LlmAgent::instructions_with) can read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PromptScope<'a> {
    /// The thread's context.
    pub context: &'a Value,
    /// The text of the message that the agent answers.
    pub task: &'a str,
    /// When the turn began. It is recorded, so a resume and a replay get the same.
    pub now: SystemTime,
}
