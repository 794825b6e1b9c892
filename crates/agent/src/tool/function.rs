use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use consort_core::{Context, Error};
use consort_llm::{Part, Schema, ToolSpec};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Tool, ToolError, ToolPolicy};

type Run =
    dyn Fn(Value, Context) -> Result<BoxFuture<'static, Result<String, ToolError>>, Error> + Send + Sync;

/// A tool that is a Rust function. [`#[tool]`](macro@crate::tool) makes one.
#[derive(Clone)]
#[must_use]
pub struct FnTool {
    spec: ToolSpec,
    run: Arc<Run>,
    policy: ToolPolicy,
    dependency_checks: Vec<DependencyCheck>,
}

type DependencyCheck = fn(&Context) -> Result<(), Error>;

/// What a [`#[tool]`](macro@crate::tool) function may return.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "expected a `Result`",
    note = "return `Result<T, E>`, where `T` is `Serialize` and `E` is any error, such as `anyhow::Error`"
)]
pub trait ToolReturn {
    /// What the model is given.
    type Output: Serialize;

    /// Converts the error.
    fn into_tool_result(self) -> Result<Self::Output, ToolError>;
}

impl<T: Serialize, E: Into<ToolError>> ToolReturn for Result<T, E> {
    type Output = T;

    fn into_tool_result(self) -> Result<T, ToolError> {
        self.map_err(E::into)
    }
}

impl FnTool {
    /// A tool whose arguments are the fields of `A`. The model gets a string result as it is, and
    /// any other as JSON.
    pub fn new<A, F, T, E>(
        name: &str,
        description: &str,
        run: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Into<ToolError>,
    {
        let run = move |arguments, cx| {
            let work = run(serde_json::from_value(arguments)?, cx);
            Ok(async { Ok(format_output(&work.await.map_err(E::into)?)?) }.boxed())
        };
        let spec = ToolSpec::new(name, description, Schema::of::<A>());
        Self { spec, run: Arc::new(run), policy: ToolPolicy::default(), dependency_checks: Vec::new() }
    }

    /// Adds to [`Tool::check_dependencies`].
    pub fn check_dependency(mut self, check: fn(&Context) -> Result<(), Error>) -> Self {
        self.dependency_checks.push(check);
        self
    }

    /// Asks a person before each call.
    pub fn approval(self) -> Self {
        self.approval_if(|_| true)
    }

    /// Asks a person before each call whose arguments `is_required` accepts.
    pub fn approval_if(self, is_required: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { policy: self.policy.approval_if(is_required), ..self }
    }

    /// Says that an interrupted call is safe to repeat.
    pub fn idempotent(self) -> Self {
        Self { policy: self.policy.idempotent(true), ..self }
    }

    /// Drops a call after this long. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { policy: self.policy.timeout(timeout), ..self }
    }

    /// Sets the approval, the idempotence and the timeout together.
    pub fn with_policy(self, policy: ToolPolicy) -> Self {
        Self { policy, ..self }
    }
}

/// Not through a `Value`, which cannot hold an integer beyond 64 bits.
fn format_output(output: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(output)?;
    if json.starts_with('"') { serde_json::from_str(&json) } else { Ok(json) }
}

/// Runs the body of a `#[tool]` that is not `async` on a thread where it cannot block its timeout.
pub async fn run_blocking<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(body).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> &ToolPolicy {
        &self.policy
    }

    fn check_dependencies(&self, cx: &Context) -> Result<(), Error> {
        self.dependency_checks.iter().try_for_each(|check| check(cx))
    }

    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError> {
        Ok(vec![Part::Text((self.run)(arguments, cx)?.await?)])
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnTool").field(&self.spec.name).finish()
    }
}
