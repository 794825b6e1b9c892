//! The routes that change a thread.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use consort_core::store::StoreError;
use consort_core::{Answer, RunError, threads};
use consort_dispatch::{Control, Dispatcher, Message};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::parameters::Parameters;
use crate::api::caller::continue_trace;
use crate::http::{ApiError, JsonBody, get_header};

const FORK_ID_LENGTH: usize = 16;

type ActionResult = Result<(StatusCode, Json<Value>), ApiError>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunRequest {
    team: String,
    message: String,
    thread: Option<String>,
    context: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerRequest {
    #[serde(default)]
    answers: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForkRequest {
    step: usize,
}

pub(super) async fn start_run(
    State(dispatcher): State<Dispatcher>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<RunRequest>,
) -> ActionResult {
    if request.message.trim().is_empty() {
        return Err(ApiError::for_parameter("message", "is empty"));
    }
    let message = request
        .thread
        .as_deref()
        .into_iter()
        .fold(Message::new(&request.team, request.message), Message::with_thread);
    let message = request.context.map(Value::Object).into_iter().fold(message, Message::with_context);
    let message = get_header(&headers, "Idempotency-Key")?
        .filter(|key| !key.is_empty())
        .into_iter()
        .fold(message, Message::with_key);
    let ticket = dispatcher.submit(continue_trace(message, &headers)).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"thread": ticket.get_thread(), "message_id": ticket.get_message_id()})),
    ))
}

pub(super) async fn answer_questions(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    parameters: Parameters,
    JsonBody(request): JsonBody<AnswerRequest>,
) -> ActionResult {
    if request.answers.is_empty() {
        return control_run(&dispatcher, &id, Control::Resume, parameters).await;
    }
    parameters.check_all_taken("none, because an answer names its question")?;
    dispatcher
        .answer(
            &id,
            request.answers.into_iter().map(|(question, value)| Answer::to(question, value)).collect(),
        )
        .await?;
    create_response(StatusCode::ACCEPTED, &id)
}

pub(super) async fn cancel_run(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> ActionResult {
    control_run(&dispatcher, &id, Control::Cancel, parameters).await
}

pub(super) async fn abandon_run(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> ActionResult {
    control_run(&dispatcher, &id, Control::Abandon, parameters).await
}

async fn control_run(
    dispatcher: &Dispatcher,
    thread: &str,
    control: Control,
    mut parameters: Parameters,
) -> ActionResult {
    let version = parameters.take_count("version")?;
    parameters.check_all_taken("version")?;
    dispatcher.control_run(thread, control, version).await?;
    create_response(StatusCode::ACCEPTED, thread)
}

pub(super) async fn withdraw_message(
    State(dispatcher): State<Dispatcher>,
    Path((id, message_id)): Path<(String, String)>,
) -> ActionResult {
    dispatcher.withdraw_message(&id, &message_id).await?;
    create_response(StatusCode::OK, &id)
}

pub(super) async fn fork_thread(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<ForkRequest>,
) -> ActionResult {
    let fork_id = match get_header(&headers, "Idempotency-Key")?.filter(|key| !key.is_empty()) {
        Some(key) => blake3::hash(json!([id, request.step, key]).to_string().as_bytes()).to_hex()
            [..FORK_ID_LENGTH]
            .to_owned(),
        None => threads::new_id(),
    };
    match threads::fork(dispatcher.get_store(), &id, request.step, &fork_id).await {
        // Only an earlier request with the same key can have this id.
        Ok(_) | Err(RunError::ThreadExists(_)) => {}
        Err(RunError::Store(StoreError::Busy(_)))
            if threads::info(dispatcher.get_store(), &fork_id).await.is_ok() => {}
        Err(error) => return Err(error.into()),
    }
    create_response(StatusCode::CREATED, &fork_id)
}

fn create_response(status: StatusCode, thread: &str) -> ActionResult {
    Ok((status, Json(json!({"thread": thread}))))
}
