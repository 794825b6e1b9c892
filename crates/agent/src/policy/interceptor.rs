//! Replaces or observes the calls that leave the process.

use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{Context, Error, Reporter, Result};
use consort_llm::{ChatModel, ModelError, Observer, Part, Request, Response};
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{Tool, ToolError};

/// Executes every live model call and tool call of a run, at any depth. An evaluation uses one for its
/// mocks, cassette and budget. Give it to [`RunnerPolicy::intercept`](crate::RunnerPolicy::intercept).
///
/// Unlike a [`Hook`](crate::Hook), it can replace a call. It is called after hooks, validation and approval.
#[async_trait]
pub trait Interceptor: Send + Sync + 'static {
    /// Called in place of [`ChatModel::chat`]. The outer error means that no request was sent.
    async fn call_model(
        &self,
        model: &dyn ChatModel,
        request: &Request,
        observer: &dyn Observer,
        reporter: &Reporter,
    ) -> Result<Result<Response, ModelError>>;

    /// The error that the agent gets for a failed model call. No pattern tolerates an [`Error::limit`].
    fn convert_model_error(&self, error: ModelError) -> Error;

    /// Called in place of [`call_with_timeout`](crate::call_with_timeout).
    async fn call_tool(&self, tool: &dyn Tool, arguments: Value, cx: Context)
    -> Result<Vec<Part>, ToolError>;

    /// Called in place of `fetch_listing`, which lists the tools of `server` as JSON text.
    async fn list_tools(&self, server: &str, fetch_listing: BoxFuture<'_, Result<String>>) -> Result<String>;
}

/// The interceptor of `cx`'s run, if it has one.
pub fn find_interceptor(cx: &Context) -> Option<Arc<dyn Interceptor>> {
    cx.extension::<Arc<dyn Interceptor>>().map(Arc::unwrap_or_clone)
}
