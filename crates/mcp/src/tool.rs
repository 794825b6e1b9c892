//! One of a server's tools.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{CallTimer, Context, Error, Tool, ToolError, ToolInput, ToolPolicy};
use consort_llm::{Part, ToolSpec};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequestParams, ErrorCode, InputRequest,
    InputRequiredResult,
};
use rmcp::service::ServiceError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::elicitation::{AnsweredRequest, build_question, build_response, get_message};
use crate::startup::Handshake;
use crate::{McpServer, content};

/// The delay before a call is sent again to a server that asked for that, but for no input.
const POLL_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct McpTool {
    pub(crate) server: Arc<McpServer>,
    /// The server's own name for it.
    pub(crate) name: String,
    pub(crate) spec: ToolSpec,
    pub(crate) policy: ToolPolicy,
    pub(crate) instructions: Option<Arc<str>>,
}

/// What a call that waits for answers is continued with. It is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Continuation {
    /// `requests` has the server's key and message for each question. `answered` has those of earlier rounds.
    InputRequired {
        requests: Vec<(String, Value)>,
        request_state: Option<String>,
        answered: Vec<AnsweredRequest>,
    },
    /// An older server asked `message` during the call, after the requests in `answered`.
    Elicitation { answered: Vec<AnsweredRequest>, message: Value },
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> &ToolPolicy {
        &self.policy
    }

    fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError> {
        let (request, answered) = self.build_request(arguments, &cx)?;
        let is_legacy = !answered.is_empty() && request.input_responses.is_none();
        let handshake = if is_legacy { Handshake::Initialize } else { Handshake::Any };
        self.send_call(request, answered, handshake, &cx).await
    }
}

impl McpTool {
    async fn send_call(
        &self,
        mut request: CallToolRequestParams,
        answered: Vec<AnsweredRequest>,
        handshake: Handshake,
        cx: &Context,
    ) -> Result<Vec<Part>, ToolError> {
        let timer_pause = CallTimer::pause(cx);
        let connection = self.server.connect(handshake, cx).await?;
        let active_call = connection.service.service().begin_call(answered.clone()).await;
        drop(timer_pause);

        let _restart_on_timeout = RestartOnTimeout { connection: &connection, timer: cx.extension() };
        let response = send_until_settled(&connection, &mut request, &answered).await;
        let diagnostics = &connection.diagnostics;
        match (response, active_call.finish()) {
            (Ok(_) | Err(ServiceError::McpError(_)), Some(elicitation)) => {
                let continuation = Continuation::Elicitation { answered, message: get_message(&elicitation) };
                Err(self.require_input(&[elicitation], &continuation))
            }
            (Ok(CallToolResponse::Complete(result)), _) => content::convert_result(result, diagnostics),
            (Ok(CallToolResponse::InputRequired(result)), _) => {
                Err(self.convert_input_requests(result, answered))
            }
            (Ok(_), _) => Err(ToolError::Unknown(format!(
                "the MCP server `{}` answered with a task, which is not supported",
                self.server.name
            ))),
            // A server that speaks both revisions has a tool that can ask only in the older way.
            (Err(ServiceError::McpError(error)), _)
                if handshake == Handshake::Any
                    && !connection.has_back_channel()
                    && error.message.contains("elicitation/create") =>
            {
                Box::pin(self.send_call(request, answered, Handshake::Initialize, cx)).await
            }
            // The server answered, so the outcome is known.
            (Err(ServiceError::McpError(error)), _) => {
                Err(Error::msg(diagnostics.error_redactor.redact(&error.message)).into())
            }
            (Err(error), _) => {
                connection.mark_broken();
                let cause = diagnostics.describe_error(&error).await;
                Err(ToolError::Unknown(format!("the MCP server `{}` broke off ({cause})", self.server.name)))
            }
        }
    }

    /// Also returns all answers so far, for a server that repeats its requests.
    fn build_request(
        &self,
        arguments: Value,
        cx: &Context,
    ) -> Result<(CallToolRequestParams, Vec<AnsweredRequest>), Error> {
        let mut request = CallToolRequestParams::new(self.name.clone());
        request.arguments = serde_json::from_value(arguments)?;
        let mut meta = json!({
            "consort/thread": cx.thread(),
            "consort/context": cx.thread_context(),
            "consort/idempotencyKey": cx.idempotency_key(),
        });
        if let Some(traceparent) = consort_llm::trace::get_traceparent() {
            meta["traceparent"] = traceparent.into();
        }
        request.meta = Some(serde_json::from_value(meta)?);
        let Some(input) = cx.extension::<ToolInput>() else { return Ok((request, Vec::new())) };
        match serde_json::from_value(input.state.clone())? {
            Continuation::InputRequired { requests, request_state, mut answered } => {
                let (keys, messages): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
                let answers = messages.into_iter().zip(input.answers.iter().cloned());
                answered.extend(answers.map(|(message, answer)| AnsweredRequest { message, answer }));
                let responses = input.answers.iter().map(|answer| json!(build_response(answer)));
                (request.input_responses, request.request_state) =
                    (Some(keys.into_iter().zip(responses).collect()), request_state);
                Ok((request, answered))
            }
            Continuation::Elicitation { mut answered, message } => {
                answered.push(AnsweredRequest {
                    message,
                    answer: input.answers.first().cloned().unwrap_or_default(),
                });
                Ok((request, answered))
            }
        }
    }

    fn convert_input_requests(
        &self,
        result: InputRequiredResult,
        answered: Vec<AnsweredRequest>,
    ) -> ToolError {
        let (mut requests, mut elicitations) = (Vec::new(), Vec::new());
        for (key, request) in result.input_requests.into_iter().flatten() {
            let InputRequest::Elicitation(request) = request else {
                return Error::msg("the MCP server asked for sampling or roots, which are not supported")
                    .into();
            };
            requests.push((key, get_message(&request.params)));
            elicitations.push(request.params);
        }
        self.require_input(
            &elicitations,
            &Continuation::InputRequired { requests, request_state: result.request_state, answered },
        )
    }

    fn require_input(&self, elicitations: &[ElicitRequestParams], continuation: &Continuation) -> ToolError {
        let questions =
            elicitations.iter().map(|request| build_question(&self.server.name, &self.name, request));
        ToolError::InputRequired { questions: questions.collect(), state: json!(continuation) }
    }
}

/// Sends `request` until the server gives a result, an error, or a question that is not in `answered`.
///
/// A server may seal its state with a key that does not survive its restart. If it rejects the
/// state, the call begins again, and each repeated question gets its earlier answer.
async fn send_until_settled(
    connection: &Connection,
    request: &mut CallToolRequestParams,
    answered: &[AnsweredRequest],
) -> Result<CallToolResponse, ServiceError> {
    let (mut may_restart, mut reusable_answers) = (request.request_state.is_some(), Vec::new());
    loop {
        let is_stored_state = std::mem::take(&mut may_restart);
        match connection.service.call_tool_once(request.clone()).await {
            Err(ServiceError::McpError(error))
                if is_stored_state
                    && error.code == ErrorCode::INVALID_PARAMS
                    && error.message.to_lowercase().contains("state") =>
            {
                (request.request_state, request.input_responses) = (None, None);
                reusable_answers = answered.to_vec();
            }
            Ok(CallToolResponse::InputRequired(result)) => {
                let Some(responses) = take_responses(&result, &mut reusable_answers) else {
                    return Ok(CallToolResponse::InputRequired(result));
                };
                if responses.is_empty() {
                    tokio::time::sleep(POLL_DELAY).await;
                }
                request.input_responses = (!responses.is_empty()).then(|| responses.into_iter().collect());
                request.request_state = result.request_state;
            }
            response => return response,
        }
    }
}

/// `None` unless `answers` has one for each request of `result`.
fn take_responses(
    result: &InputRequiredResult,
    answers: &mut Vec<AnsweredRequest>,
) -> Option<Vec<(String, Value)>> {
    let mut responses = Vec::new();
    for (key, request) in result.input_requests.iter().flatten() {
        let InputRequest::Elicitation(request) = request else { return None };
        let index = answers.iter().position(|answered| answered.message == get_message(&request.params))?;
        responses.push((key.clone(), json!(build_response(&answers.remove(index).answer))));
    }
    Some(responses)
}

/// A server that let a call time out may be stuck, so the next call starts another.
struct RestartOnTimeout<'a> {
    connection: &'a Connection,
    timer: Option<Arc<CallTimer>>,
}

impl Drop for RestartOnTimeout<'_> {
    fn drop(&mut self) {
        if self.timer.as_ref().is_some_and(|timer| timer.has_expired()) {
            self.connection.mark_broken();
        }
    }
}
