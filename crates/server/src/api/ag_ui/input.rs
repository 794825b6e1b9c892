//! From a `RunAgentInput` to a message for a team.

use std::collections::HashSet;
use std::time::Duration;

use axum::http::HeaderMap;
use consort_agent::{ClientTool, Task};
use consort_dispatch::{Message, Team, UserAnswer};
use consort_llm::Role;
use serde::Deserialize;
use serde_json::Value;

use crate::api::caller::ChatAccess;
use crate::api::messages::{convert_content, convert_messages};
use crate::http::ApiError;

const MAX_CLIENT_TOOLS: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunInput {
    pub(super) thread_id: String,
    pub(super) run_id: String,
    messages: Vec<Value>,
    tools: Option<Vec<ClientTool>>,
    context: Option<Vec<ContextItem>>,
    resume: Option<Vec<ResumeEntry>>,
}

#[derive(Deserialize)]
struct ContextItem {
    description: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResumeEntry {
    interrupt_id: String,
    status: ResumeStatus,
    #[serde(default)]
    payload: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

impl RunInput {
    /// The tool messages after the last message that has calls, with their call ids. A model may reuse an id in a later reply.
    pub(super) fn list_tool_messages(&self) -> impl Iterator<Item = (&str, &Value)> {
        let latest = self
            .messages
            .iter()
            .rev()
            .take_while(|message| message["role"] != "assistant" || message["toolCalls"][0].is_null());
        latest
            .filter(|message| message["role"] == "tool")
            .filter_map(|message| Some((message["toolCallId"].as_str()?, message)))
    }

    pub(super) fn into_message(
        mut self,
        team: &Team,
        access: ChatAccess,
        headers: &HeaderMap,
    ) -> Result<Message, ApiError> {
        if self.run_id.is_empty() {
            return Err(ApiError::for_parameter("runId", "is empty"));
        }
        self.messages.retain(|message| message["role"] != "activity" && message["role"] != "reasoning");
        let tool_results: Vec<_> = self
            .list_tool_messages()
            .map(|(id, message)| Ok((id.to_owned(), convert_tool_message(message)?)))
            .collect::<Result<_, ApiError>>()?;
        let resume = self.resume.unwrap_or_default();
        let latest_message = self
            .messages
            .iter()
            .rfind(|message| message["role"] != "system" && message["role"] != "developer");
        let is_only_answer = latest_message.is_none_or(|message| message["role"] != "user")
            && !(resume.is_empty() && tool_results.is_empty());
        let mut task = if is_only_answer {
            Task::from("")
        } else {
            convert_messages(&self.messages, team.runner.program().name())?
        };
        task.client_tools = check_tools(self.tools.unwrap_or_default())?;
        let has_content = !task.parts.is_empty();

        // The protocol's only way to cancel is to disconnect. The same `runId` then resumes the run.
        let message = Message::new(&team.name, task).with_thread(&self.thread_id).with_key(&self.run_id);
        let mut message =
            access.prepare_message(message.resume_on_retry().cancel_when_dropped(Duration::ZERO), headers)?;
        for ContextItem { description, value } in self.context.into_iter().flatten().filter(|_| has_content) {
            message = message.append_text(format!("\n\n[From the application: {description}]\n{value}"));
        }
        for ResumeEntry { interrupt_id, status, payload } in resume {
            let answer = match status {
                ResumeStatus::Resolved => UserAnswer::Value(payload),
                ResumeStatus::Cancelled => UserAnswer::Declined,
            };
            message = message.with_answer(&interrupt_id, answer);
        }
        let message = tool_results
            .into_iter()
            .fold(message, |message, (id, result)| message.with_tool_result(&id, result));
        Ok(if is_only_answer { message.require_question(None) } else { message })
    }
}

fn convert_tool_message(message: &Value) -> Result<Result<String, String>, ApiError> {
    let parts = convert_content(&message["content"])
        .map_err(|problem| ApiError::for_parameter("messages", problem))?;
    if parts.iter().any(|part| part.as_media().is_some()) {
        return Err(ApiError::for_parameter("messages", "has a tool result that is not text"));
    }
    let text = consort_llm::Message::new(Role::User, parts).text();
    Ok(match message["error"].as_str() {
        Some(error) => Err(format!("{error}\n{text}").trim().to_owned()),
        None => Ok(text),
    })
}

fn check_tools(tools: Vec<ClientTool>) -> Result<Vec<ClientTool>, ApiError> {
    if tools.len() > MAX_CLIENT_TOOLS {
        return Err(ApiError::for_parameter(
            "tools",
            format_args!("has more than {MAX_CLIENT_TOOLS} entries"),
        ));
    }
    let mut names = HashSet::new();
    for (index, ClientTool { name, parameters, .. }) in tools.iter().enumerate() {
        let is_object_schema =
            parameters.is_object() && parameters.get("type").is_none_or(|kind| kind == "object");
        if name.trim().is_empty() || !names.insert(name) || !(parameters.is_null() || is_object_schema) {
            return Err(ApiError::for_parameter(
                &format!("tools[{index}]"),
                "needs a unique `name`, and the JSON Schema of an object as its `parameters`",
            ));
        }
    }
    Ok(tools)
}
