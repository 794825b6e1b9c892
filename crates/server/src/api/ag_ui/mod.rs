//! Each team as an AG-UI 1.0 agent.

mod events;
mod input;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use axum::{Extension, Router};
use consort_dispatch::Dispatcher;

use self::events::RunEvents;
use self::input::RunInput;
use super::caller::ChatAccess;
use super::run_stream::FollowedRun;
use crate::http::{ApiError, JsonBody};

pub(crate) fn create_routes() -> Router<Dispatcher> {
    Router::new().route("/ag-ui/{team}", post(run_agent))
}

async fn run_agent(
    State(dispatcher): State<Dispatcher>,
    Extension(access): Extension<ChatAccess>,
    Path(team): Path<String>,
    headers: HeaderMap,
    JsonBody(input): JsonBody<RunInput>,
) -> Result<Response, ApiError> {
    let events = RunEvents::new(&input);
    let message = input.into_message(dispatcher.get_teams().get_team(&team)?, access, &headers)?;
    Ok(FollowedRun::wait_for_start(dispatcher.submit(message).await?).await?.into_stream(events))
}
