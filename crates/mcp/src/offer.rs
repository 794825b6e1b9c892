//! An agent as a server with one tool.

use consort_agent::{AgentHandle, AgentTool, Error, Report, Result, RunFailure, Runner, Tool as _};
use consort_core::threads;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::MAX_MESSAGE_BYTES;

/// Offers the runner's agent as the tool `name`, until `input` ends. Each call is a new thread.
pub async fn offer(
    name: &str,
    runner: Runner<AgentHandle>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    let spec = AgentTool::new(runner.program().clone()).spec().clone();
    let parameters = spec.parameters.json().as_object().cloned().unwrap_or_default();
    let tool = Tool::new(
        consort_llm::ToolSpec::portable_name(name),
        runner.program().get_public_description(),
        parameters,
    );
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    Offered { runner, tool }.serve(transport).await?.waiting().await.map(drop).map_err(Error::from)
}

struct Offered {
    runner: Runner<AgentHandle>,
    tool: Tool,
}

impl ServerHandler for Offered {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(rmcp::model::Implementation::new("consort", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![self.tool.clone()]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let task = request
            .arguments
            .as_ref()
            .filter(|_| request.name == self.tool.name)
            .and_then(|arguments| arguments.get("task")?.as_str());
        let task = task.ok_or_else(|| {
            ErrorData::invalid_params(
                format!("the only tool is `{}`, and it takes a `task`", self.tool.name),
                None,
            )
        })?;
        let failure = |text: String| CallToolResult::error(vec![ContentBlock::text(text)]);
        let runner = self.runner.clone().thread(threads::new_id()).cancel_on(context.ct);
        let success = |text: String| CallToolResult::success(vec![ContentBlock::text(text)]);
        let result = match runner.run(task).await.map(Report::into_result) {
            Ok(Ok(completion)) => success(completion.to_string()),
            Ok(Err(RunFailure::Rejected { explanation })) => success(explanation),
            Ok(Err(RunFailure::Waiting { thread, questions })) if !questions.is_empty() => failure(format!(
                "a person must decide first: {} `consort resume {thread}` shows how.",
                questions[0].question.prompt
            )),
            Ok(Err(error)) => failure(error.to_string()),
            Err(error) => failure(error.to_string()),
        };
        Ok(result.into())
    }
}
