//! The `Tool` and `Toolset` traits.

use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{Context, Error, Question};
use consort_llm::{Part, ToolSpec};
use serde_json::Value;

use super::policy::{self, ToolPolicy};

/// Something that a model can call.
///
/// A call's intent is durable before it starts, and its result before the model sees it, so a call
/// that ended is never made again. One that was interrupted is made again only if the tool
/// [is idempotent](Self::is_idempotent), or a person says so.
#[diagnostic::on_unimplemented(
    message = "this is not a tool",
    note = "call a `#[tool]` function to get its tool, as in `.tool(refund())`; wrap an agent in `AgentTool::new`"
)]
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// What the model is told.
    fn spec(&self) -> &ToolSpec;

    /// Its approval, idempotence and timeout.
    fn policy(&self) -> &ToolPolicy {
        &policy::DEFAULT_POLICY
    }

    /// Whether a person must approve this call first. By default the [`policy`](Self::policy) decides.
    fn needs_approval(&self, arguments: &Value) -> bool {
        self.policy().needs_approval(arguments)
    }

    /// Whether it is safe to repeat a call that may already have acted. By default the
    /// [`policy`](Self::policy) decides.
    fn is_idempotent(&self) -> bool {
        self.policy().is_idempotent()
    }

    /// Text to append to the instructions of an agent that has this tool. Equal texts appear once.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// Refuses a thread whose context it could not be given, before the thread's first run starts.
    fn check_context(&self, _context: &Value) -> Result<(), Error> {
        Ok(())
    }

    /// Fails the turn, before its first model call, if `cx` lacks an extension that the tool needs.
    fn check_dependencies(&self, _cx: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// Whether it does all that is not repeatable through its context's effects, as an agent does.
    /// If so it is simply called again on a resume, and is never in doubt.
    fn is_journalled(&self) -> bool {
        false
    }

    /// Does the work. The arguments meet the spec's schema. Every attempt at one call has the same
    /// [`Context::idempotency_key`]. The future is dropped if the run is cancelled or the call times out.
    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError>;
}

/// Tools that are known only at run time, such as a server's.
#[async_trait]
pub trait Toolset: Send + Sync + 'static {
    /// The tools for one turn. Finding them out must be an [effect](Context::effect), so that a
    /// resumed turn is offered the same. Their names may be any text: the agent makes them portable.
    async fn tools(&self, cx: Context) -> Result<Vec<Arc<dyn Tool>>, Error>;
}

/// Why a tool gave no result. `?` makes a [`Failed`](Self::Failed) from any error.
#[derive(Debug)]
#[non_exhaustive]
pub enum ToolError {
    /// The model is told, and continues.
    Failed(Error),
    /// The tool may have acted, as after a time-out. Unless it is idempotent, a person is asked.
    Unknown(String),
    /// The tool cannot continue without answers. The run waits for them, and then calls the tool again
    /// with a [`ToolInput`] as an [extension](Context::extension) of its context.
    InputRequired {
        /// At least one. They open together.
        questions: Vec<Question>,
        /// Stored, and returned to the tool with the answers.
        state: Value,
    },
}

/// The response to a [`ToolError::InputRequired`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolInput {
    /// The state that the tool gave.
    pub state: Value,
    /// In the order of the questions.
    pub answers: Vec<Value>,
}

impl<E: Into<Error>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    fn policy(&self) -> &ToolPolicy {
        (**self).policy()
    }

    fn instructions(&self) -> Option<&str> {
        (**self).instructions()
    }

    fn check_context(&self, context: &Value) -> Result<(), Error> {
        (**self).check_context(context)
    }

    fn check_dependencies(&self, cx: &Context) -> Result<(), Error> {
        (**self).check_dependencies(cx)
    }

    fn needs_approval(&self, arguments: &Value) -> bool {
        (**self).needs_approval(arguments)
    }

    fn is_idempotent(&self) -> bool {
        (**self).is_idempotent()
    }

    fn is_journalled(&self) -> bool {
        (**self).is_journalled()
    }

    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError> {
        (**self).call(arguments, cx).await
    }
}
