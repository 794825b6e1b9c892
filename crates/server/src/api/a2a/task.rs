//! A run as a task, whole or streamed.

use std::fmt;

use a2a::TaskState;
use consort_agent::Report;
use consort_core::{Responder, Status};
use consort_dispatch::{TextChunk, Ticket};
use serde_json::{Value, json};

use super::rpc::{RpcError, create_response};
use crate::api::ending::{Ending, format_questions};
use crate::api::run_stream::StreamFormat;
use crate::http::ApiError;

/// A task has one artifact. While it streams, each new message replaces its content.
const ARTIFACT_ID: &str = "answer";

/// It includes the thread, so that any server can find the task.
pub(super) struct TaskId {
    /// The message that started the run.
    pub(super) message_id: String,
    pub(super) thread: String,
}

pub(super) struct TaskEvents {
    request_id: Value,
    task_id: TaskId,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.message_id, self.thread)
    }
}

impl TaskId {
    pub(super) fn parse(id: &str) -> Option<Self> {
        id.split_once('.')
            .map(|(message_id, thread)| Self { message_id: message_id.to_owned(), thread: thread.to_owned() })
    }

    /// `report` is `None` for a message that is queued.
    pub(super) fn describe_task(&self, report: Option<Report>) -> Value {
        let (status, answer) = match report {
            None => (json!({"state": TaskState::Submitted}), None),
            Some(report) => self.describe_status(report),
        };
        let mut task = json!({"id": self.to_string(), "contextId": self.thread, "status": status});
        if let Some(answer) = answer {
            task["artifacts"] = json!([create_artifact(&answer)]);
        }
        task
    }

    /// Also returns the answer.
    fn describe_status(&self, report: Report) -> (Value, Option<String>) {
        let (state, text, responder) = match (report.status, Ending::from(report)) {
            (Status::Running, _) => return (json!({"state": TaskState::Working}), None),
            (_, Ending::Answered(answer)) => return (json!({"state": TaskState::Completed}), Some(answer)),
            (_, Ending::Cancelled(_)) => return (json!({"state": TaskState::Canceled}), None),
            (_, Ending::Rejected(explanation)) => (TaskState::Rejected, explanation, None),
            (_, Ending::AskedUser(questions)) => {
                (TaskState::InputRequired, format_questions(&questions), Some(Responder::User))
            }
            (_, Ending::AskedOperator(notice)) => {
                (TaskState::InputRequired, notice, Some(Responder::Operator))
            }
            (_, Ending::Sleeping(notice)) => (TaskState::Working, notice, None),
            (_, Ending::Failed(error)) => (TaskState::Failed, error.message, None),
        };
        let mut message = a2a::Message::new(a2a::Role::Agent, vec![a2a::Part::text(text)]);
        (message.task_id, message.context_id) = (Some(self.to_string()), Some(self.thread.clone()));
        message.metadata =
            responder.map(|responder| [("consort".to_owned(), json!({"responder": responder}))].into());
        (json!({"state": state, "message": message}), None)
    }
}

impl TaskEvents {
    pub(super) fn new(request_id: Value, task_id: TaskId) -> Self {
        Self { request_id, task_id }
    }

    fn format_update(&self, kind: &str, mut update: Value) -> String {
        (update["taskId"], update["contextId"]) =
            (self.task_id.to_string().into(), self.task_id.thread.clone().into());
        create_response(&self.request_id, json!({kind: update})).to_string()
    }

    fn format_chunk(&self, chunk: &TextChunk, is_last: bool) -> String {
        self.format_update("artifactUpdate", json!({"artifact": create_artifact(&chunk.text), "append": !chunk.starts_message, "lastChunk": is_last}))
    }
}

impl StreamFormat for TaskEvents {
    fn format_start(&mut self) -> Vec<String> {
        let task =
            self.task_id.describe_task(Some(Report::bare(&self.task_id.thread, Status::Running, None)));
        vec![create_response(&self.request_id, json!({"task": task})).to_string()]
    }

    fn format_text(&mut self, chunk: TextChunk) -> Vec<String> {
        vec![self.format_chunk(&chunk, false)]
    }

    fn format_end(&mut self, ticket: &Ticket, result: Result<Report, ApiError>) -> Vec<String> {
        let (status, answer) = match result {
            Ok(report) => self.task_id.describe_status(report),
            Err(error) => {
                return vec![RpcError::from(error).into_response_parts(&self.request_id).1.to_string()];
            }
        };
        let last_chunk = answer
            .map(|answer| ticket.find_remaining_text(&answer).unwrap_or(TextChunk::start_message(answer)));
        let last_chunk = last_chunk.map(|chunk| self.format_chunk(&chunk, true));
        last_chunk
            .into_iter()
            .chain([self.format_update("statusUpdate", json!({"status": status}))])
            .collect()
    }
}

fn create_artifact(text: &str) -> Value {
    json!({"artifactId": ARTIFACT_ID, "parts": [{"text": text}]})
}
