//! The methods of A2A.

use a2a::{A2AError, CancelTaskRequest, GetTaskRequest, SendMessageRequest, SubscribeToTaskRequest};
use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use consort_agent::Report;
use consort_core::{Responder, Status};
use consort_dispatch::{Control, DispatchError, Dispatcher, FoundMessage, Message};
use consort_llm::Role;
use serde_json::{Value, json};

use super::rpc::{RpcError, create_response};
use super::task::{TaskEvents, TaskId};
use crate::api::caller::ChatAccess;
use crate::api::run_stream::FollowedRun;

pub(super) struct Call {
    pub(super) dispatcher: Dispatcher,
    pub(super) access: ChatAccess,
    pub(super) team: String,
    pub(super) headers: HeaderMap,
    /// The JSON-RPC id.
    pub(super) id: Value,
}

impl Call {
    pub(super) async fn send_message(
        &self,
        request: SendMessageRequest,
        is_streamed: bool,
    ) -> Result<Response, RpcError> {
        if request
            .configuration
            .as_ref()
            .is_some_and(|configuration| configuration.task_push_notification_config.is_some())
        {
            return Err(A2AError::push_notification_not_supported().into());
        }
        let returns_immediately =
            request.configuration.is_some_and(|configuration| configuration.return_immediately == Some(true));
        let has_thread = [&request.message.context_id, &request.message.task_id]
            .into_iter()
            .flatten()
            .any(|id| !id.is_empty());
        let ticket = self.dispatcher.submit(self.convert_message(request.message).await?).await?;
        let mut task_id =
            TaskId { message_id: ticket.get_message_id().to_owned(), thread: ticket.get_thread().to_owned() };
        // An answer belongs to the task that asked.
        if has_thread && let Some(found) = self.find_message(&task_id).await? {
            task_id.message_id = found.first_message_id;
        }
        let task = match (is_streamed, returns_immediately) {
            (true, _) => {
                return Ok(FollowedRun::wait_for_start(ticket)
                    .await?
                    .into_stream(TaskEvents::new(self.id.clone(), task_id)));
            }
            (false, true) => {
                task_id.describe_task(self.find_message(&task_id).await?.and_then(|found| found.report))
            }
            (false, false) => task_id.describe_task(Some(ticket.wait_for_report().await?)),
        };
        Ok(self.create_json_response(json!({"task": task})))
    }

    pub(super) async fn get_task(&self, request: GetTaskRequest) -> Result<Response, RpcError> {
        let (task_id, found) = self.find_task(&request.id).await?;
        Ok(self.create_json_response(task_id.describe_task(found.report)))
    }

    pub(super) async fn subscribe_to_task(
        &self,
        request: SubscribeToTaskRequest,
    ) -> Result<Response, RpcError> {
        let (task_id, found) = self.find_task(&request.id).await?;
        if found.report.is_some_and(|report| ![Status::Running, Status::Waiting].contains(&report.status)) {
            return Err(A2AError::unsupported_operation("the task has ended; call GetTask").into());
        }
        Ok(FollowedRun::new(found.ticket).into_stream(TaskEvents::new(self.id.clone(), task_id)))
    }

    pub(super) async fn cancel_task(&self, request: CancelTaskRequest) -> Result<Response, RpcError> {
        let (task_id, FoundMessage { report, version, ticket, .. }) = self.find_task(&request.id).await?;
        let (thread, cancelled) = (&task_id.thread, Report::bare(&task_id.thread, Status::Cancelled, None));
        // Abandoning a run closes its questions, so it must have none for an operator.
        let can_abandon = |report: &Report| {
            report
                .waiting
                .iter()
                .all(|open| open.question.responder == Responder::User || open.question.is_timer())
        };
        let result = match report.as_ref().map(|report| (report.status, can_abandon(report))) {
            None => self.dispatcher.withdraw_message(thread, &task_id.message_id).await.map(|()| cancelled),
            Some((Status::Cancelled, _)) => Ok(cancelled),
            Some((Status::Waiting, true)) if version.is_some() => {
                self.dispatcher.control_run(thread, Control::Abandon, version).await.map(|()| cancelled)
            }
            Some((Status::Running, _)) if version.is_some() => {
                match self.dispatcher.control_run(thread, Control::Cancel, version).await {
                    Ok(()) => ticket.wait_for_report().await,
                    Err(error) => Err(error),
                }
            }
            Some(_) => Err(DispatchError::NotRunning(thread.clone())),
        };
        match result {
            Ok(report) if report.status == Status::Cancelled => {
                Ok(self.create_json_response(task_id.describe_task(Some(report))))
            }
            Err(error) if error.is_transient() => Err(error.into()),
            _ => Err(A2AError::task_not_cancelable(&request.id).into()),
        }
    }

    async fn convert_message(&self, message: a2a::Message) -> Result<Message, RpcError> {
        if message.role != a2a::Role::User || message.message_id.is_empty() || message.parts.is_empty() {
            return Err(A2AError::invalid_params(
                "`message` needs the role ROLE_USER, a `messageId` and at least one part",
            )
            .into());
        }
        let parts = message.parts.into_iter().map(consort_a2a::convert_part).collect::<Option<_>>();
        let parts = parts.ok_or_else(|| {
            A2AError::new(
                a2a::error_code::CONTENT_TYPE_NOT_SUPPORTED,
                "no address is fetched; send the file as `raw`",
            )
        })?;
        let converted = Message::new(&self.team, consort_llm::Message::new(Role::User, parts))
            .with_key(&message.message_id);
        let converted = self.access.prepare_message(converted, &self.headers)?;
        let [context_id, task_id] =
            [message.context_id, message.task_id].map(|id| id.filter(|id| !id.is_empty()));
        let Some(task_id) = task_id else {
            return Ok(context_id.as_deref().into_iter().fold(converted, Message::with_thread));
        };
        let (TaskId { message_id, thread }, _) = self.find_task(&task_id).await?;
        if context_id.is_some_and(|id| id != thread) {
            return Err(A2AError::invalid_params("`contextId` is not that of the task").into());
        }
        Ok(converted.with_thread(&thread).require_question(Some(&message_id)))
    }

    async fn find_task(&self, id: &str) -> Result<(TaskId, FoundMessage), RpcError> {
        let task_id = TaskId::parse(id).ok_or_else(|| A2AError::task_not_found(id))?;
        let found = self.find_message(&task_id).await?.ok_or_else(|| A2AError::task_not_found(id))?;
        Ok((task_id, found))
    }

    async fn find_message(
        &self,
        TaskId { message_id, thread }: &TaskId,
    ) -> Result<Option<FoundMessage>, RpcError> {
        Ok(self
            .dispatcher
            .find_message(&self.team, thread, self.access.read_context(&self.headers)?, message_id)
            .await?)
    }

    fn create_json_response(&self, result: Value) -> Response {
        Json(create_response(&self.id, result)).into_response()
    }
}
