//! Each team as a model behind OpenAI's Chat Completions API.

mod request;
mod response;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use consort_dispatch::Dispatcher;
use serde_json::{Value, json};

use self::request::{ChatRequest, THREAD_HEADER};
use self::response::Completion;
use super::caller::ChatAccess;
use super::run_stream::FollowedRun;
use crate::http::{ApiError, JsonBody};

pub(crate) fn create_routes() -> Router<Dispatcher> {
    Router::new()
        .route("/v1/models", get(list_models))
        .route("/v1/models/{name}", get(get_model))
        .route("/v1/chat/completions", post(create_completion))
}

fn describe_model(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "consort"})
}

async fn list_models(State(dispatcher): State<Dispatcher>) -> Json<Value> {
    let models: Value = dispatcher.get_teams().list_teams().map(|team| describe_model(&team.name)).collect();
    Json(json!({"object": "list", "data": models}))
}

async fn get_model(
    State(dispatcher): State<Dispatcher>,
    Path(name): Path<String>,
) -> Result<Json<Value>, ApiError> {
    Ok(Json(describe_model(&dispatcher.get_teams().get_team(&name)?.name)))
}

async fn create_completion(
    State(dispatcher): State<Dispatcher>,
    Extension(access): Extension<ChatAccess>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<ChatRequest>,
) -> Result<Response, ApiError> {
    let (is_streamed, includes_usage, model) =
        (request.is_streamed(), request.includes_usage(), request.model.clone());
    let message = request.into_message(
        dispatcher.get_teams().get_team(&model)?.runner.program().name(),
        &headers,
        access,
    )?;
    let ticket = dispatcher.submit(message).await?;
    let thread_header = HeaderValue::try_from(ticket.get_thread());
    let completion = Completion::new(&ticket, model, headers.contains_key(THREAD_HEADER), includes_usage);
    let run = FollowedRun::wait_for_start(ticket).await?;
    let mut response = if is_streamed {
        run.into_stream(completion)
    } else {
        run.wait_for_report()
            .await
            .and_then(|report| completion.create_body(report))
            .map(Json)
            .map_err(ApiError::forbid_retry)
            .into_response()
    };
    response.headers_mut().extend(thread_header.ok().map(|thread| (THREAD_HEADER, thread)));
    Ok(response)
}
