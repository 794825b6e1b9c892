use async_trait::async_trait;
use consort_core::{Context, Result, Shape};
use serde_json::Value;

use super::{Input, Reply};

/// Something that takes a turn in a conversation: a model with tools, a function, or a whole team.
///
/// `respond` runs again from its top when a run is resumed, with the same input. So whatever it
/// does that is not repeatable must be an [effect](Context::effect), or a call to another agent.
#[async_trait]
pub trait Agent: Send + Sync + 'static {
    /// Unique in its team.
    fn name(&self) -> &str;

    /// What routers and peers are told about it.
    fn description(&self) -> &str {
        ""
    }

    /// What other systems are told about it, as in an agent card. It must not include instructions.
    fn get_public_description(&self) -> String {
        self.description().to_owned()
    }

    /// Tells it from another agent of the same name that one context calls with the same conversation.
    fn describe_configuration(&self) -> String {
        self.description().to_owned()
    }

    /// Its structure. An unfinished run resumes only if the nodes that it has pending are still in it.
    fn shape(&self) -> Shape {
        Shape::new("agent", self.name())
    }

    /// The names of the tools that it always has. A team checks them against those that it adds.
    fn list_tool_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Whether it has any tool, including those that are known only at run time.
    fn has_tools(&self) -> bool {
        !self.list_tool_names().is_empty()
    }

    /// Refuses a thread whose context it or its tools could not use, before the thread's first run starts.
    /// An [`ErrorCode::Expression`](consort_core::ErrorCode::Expression) fails any run instead, before its first call.
    fn check_context(&self, _context: &Value) -> Result<()> {
        Ok(())
    }

    /// Takes one turn. Callers use [`AgentHandle::call`](crate::AgentHandle::call).
    async fn respond(&self, input: Input, cx: Context) -> Result<Reply>;
}
