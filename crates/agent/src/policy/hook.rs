//! Code that sees, changes or vetoes model calls and tool calls.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{Context, Result};
use consort_llm::{Message, Part, Request, ToolCall};
use serde_json::Value;

/// Runs around each model call and tool call. Every method does nothing by default.
///
/// What a hook made of a call is recorded with it, so it does not run again on a resume.
#[async_trait]
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Hook: Send + Sync + 'static {
    /// May change what the model is sent. The conversation stays as it is. An error fails the turn.
    ///
    /// A tool that it removes cannot be called by this reply. It cannot remove the instructions of a
    /// guard or a summary, the question of a decision, or the instructions of its agent's sub-agents.
    async fn before_model(&self, request: &mut Request, caller: &Caller) -> Result<()> {
        Ok(())
    }

    /// May change the reply before it is checked, shown or stored. An error fails the turn.
    async fn after_model(&self, reply: &mut Message, caller: &Caller) -> Result<()> {
        Ok(())
    }

    /// May change the arguments, before they are checked and approved. An error vetoes the call,
    /// and the model is told why.
    async fn before_tool(&self, tool: &str, arguments: &mut Value, caller: &Caller) -> Result<()> {
        Ok(())
    }

    /// May change a result, or the text of a failure, before it is shown or stored. An error withholds it.
    async fn after_tool(&self, call: &ToolCall, result: &mut Vec<Part>, caller: &Caller) -> Result<()> {
        Ok(())
    }

    /// Whether a reply may be shown while it is written, and so before [`after_model`](Self::after_model) has seen it.
    fn allows_streaming(&self) -> bool {
        false
    }
}

/// Who makes a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Names from the top team down to the agent.
    pub path: Vec<String>,
    /// The thread's id.
    pub thread: String,
    /// Who and what the thread is about.
    pub context: Value,
}

/// Hooks, in the order that they run. Those of [a runner](crate::RunnerPolicy::hook) apply
/// to every agent, and run before an agent's own.
#[derive(Clone, Default)]
#[must_use]
pub struct Hooks(Vec<ScopedHook>);

#[derive(Clone)]
struct ScopedHook {
    hook: Arc<dyn Hook>,
    /// The length of the path of the agent that it was given to. `None` for a runner's hook.
    agent_depth: Option<usize>,
}

impl Hooks {
    /// Adds a hook.
    pub fn with(mut self, hook: impl Hook) -> Self {
        self.0.push(ScopedHook { hook: Arc::new(hook), agent_depth: None });
        self
    }

    /// Applies an agent's hooks in `cx` and its children, after those that already apply.
    pub(crate) fn apply_to_context(&self, cx: &mut Context) {
        if !self.0.is_empty() {
            let outer = cx.extension::<Self>().unwrap_or_default();
            let agent_depth = Some(cx.path().len());
            let own = self.0.iter().map(|scoped| ScopedHook { agent_depth, ..scoped.clone() });
            cx.provide(Self(outer.0.iter().cloned().chain(own).collect()));
        }
    }
}

/// The hooks that apply in one context.
pub(crate) struct ActiveHooks {
    hooks: Arc<Hooks>,
    caller: Caller,
}

impl ActiveHooks {
    pub(crate) fn from_context(cx: &Context) -> Option<Self> {
        let caller = || Caller {
            path: cx.path().to_vec(),
            thread: cx.thread().to_owned(),
            context: cx.thread_context().clone(),
        };
        cx.extension().map(|hooks| Self { hooks, caller: caller() })
    }

    pub(crate) fn allows_streaming(&self) -> bool {
        self.hooks.0.iter().all(|scoped| scoped.hook.allows_streaming())
    }

    /// `required_instructions` is the part of the instructions that the framework depends on.
    pub(crate) async fn before_model(
        &self,
        mut request: Request,
        required_instructions: &str,
    ) -> Result<Request> {
        for ScopedHook { hook, agent_depth } in &self.hooks.0 {
            let original = request.instructions.clone();
            hook.before_model(&mut request, &self.caller).await?;
            let is_inherited = agent_depth.is_some_and(|depth| depth < self.caller.path.len());
            let is_protected = is_inherited || (!original.is_empty() && original == required_instructions);
            if is_protected && !request.instructions.contains(&original) {
                request.instructions = original;
            } else if !request.instructions.contains(required_instructions) {
                request.instructions += &format!("\n\n{required_instructions}");
            }
        }
        Ok(request)
    }

    pub(crate) async fn after_model(&self, reply: &mut Message) -> Result<()> {
        for ScopedHook { hook, .. } in &self.hooks.0 {
            hook.after_model(reply, &self.caller).await?;
        }
        Ok(())
    }

    pub(crate) async fn before_tool(&self, mut call: ToolCall) -> Result<ToolCall> {
        for ScopedHook { hook, .. } in &self.hooks.0 {
            hook.before_tool(&call.name, &mut call.arguments, &self.caller).await?;
        }
        Ok(call)
    }

    pub(crate) async fn after_tool(&self, call: &ToolCall, mut result: Vec<Part>) -> Result<Vec<Part>> {
        for ScopedHook { hook, .. } in &self.hooks.0 {
            hook.after_tool(call, &mut result, &self.caller).await?;
        }
        Ok(result)
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hooks({})", self.0.len())
    }
}
