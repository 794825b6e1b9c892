use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use consort_core::Responder;
use serde_json::Value;

type ApprovalPredicate = Arc<dyn Fn(&Value) -> bool + Send + Sync>;
type ContextPredicate = Arc<dyn Fn(&Value, &Value) -> bool + Send + Sync>;

/// How calls to a tool are run, whatever kind of tool it is.
///
/// By default a call needs no approval, is not safe to repeat, and times out after 30 seconds.
#[derive(Clone)]
#[must_use]
pub struct ToolPolicy {
    approval: Option<ApprovalPredicate>,
    context_approval: Option<ContextPredicate>,
    pub(crate) responder: Responder,
    pub(crate) approval_timeout: Option<Duration>,
    pub(crate) returns_direct: bool,
    is_idempotent: bool,
    timeout: Duration,
}

pub(super) static DEFAULT_POLICY: ToolPolicy = ToolPolicy {
    approval: None,
    context_approval: None,
    responder: Responder::Operator,
    approval_timeout: None,
    returns_direct: false,
    is_idempotent: false,
    timeout: Duration::from_secs(30),
};

impl ToolPolicy {
    /// Sets whether a person is asked before each call.
    pub fn approval(self, is_required: bool) -> Self {
        self.approval_if(move |_| is_required)
    }

    /// Asks a person before each call whose arguments `is_required` accepts.
    pub fn approval_if(self, is_required: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { approval: Some(Arc::new(is_required)), ..self }
    }

    /// Also asks before each call for which `is_required` is true, given its arguments and the thread's context.
    pub fn approval_when(self, is_required: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static) -> Self {
        Self { context_approval: Some(Arc::new(is_required)), ..self }
    }

    /// Sets who may approve a call. The default is the operator.
    pub fn responder(self, responder: Responder) -> Self {
        Self { responder, ..self }
    }

    /// Rejects a call that nobody has approved after this long.
    pub fn approval_timeout(self, timeout: Duration) -> Self {
        Self { approval_timeout: Some(timeout), ..self }
    }

    /// Sets whether a successful result ends the agent's turn, as its answer.
    pub fn return_direct(self, returns_direct: bool) -> Self {
        Self { returns_direct, ..self }
    }

    /// Sets whether an interrupted call is safe to repeat.
    pub fn idempotent(self, is_idempotent: bool) -> Self {
        Self { is_idempotent, ..self }
    }

    /// Drops a call after this long. That is an error result if the tool is idempotent, and an
    /// `in_doubt` question if it is not. An agent that is a tool has its run's budget instead.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether a call with these arguments needs approval.
    pub fn needs_approval(&self, arguments: &Value) -> bool {
        self.approval.as_ref().is_some_and(|is_required| is_required(arguments))
    }

    pub(crate) fn needs_approval_in_context(&self, arguments: &Value, context: &Value) -> bool {
        self.context_approval.as_ref().is_some_and(|is_required| is_required(arguments, context))
    }

    /// Whether an interrupted call is safe to repeat.
    pub fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    /// How long one attempt at a call may take.
    pub fn get_timeout(&self) -> Duration {
        self.timeout
    }
}

impl Default for ToolPolicy {
    fn default() -> Self {
        DEFAULT_POLICY.clone()
    }
}

impl fmt::Debug for ToolPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolPolicy")
            .field("is_idempotent", &self.is_idempotent)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
