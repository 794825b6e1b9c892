//! The routes that list teams and threads.

use axum::Json;
use axum::extract::State;
use consort_agent::Task;
use consort_agent::inspect::list_threads;
use consort_core::store::ThreadInfo;
use consort_core::{History, Status};
use consort_dispatch::{Dispatcher, Team};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::parameters::Parameters;
use super::threads::{convert_to_ms, describe_state, find_team_name};
use crate::http::ApiError;

const MAX_TITLE_BYTES: usize = 120;
const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 1000;

pub(super) async fn list_teams(State(dispatcher): State<Dispatcher>) -> Json<Value> {
    let describe_team = |Team { name, shape, .. }: &Team| json!({"name": name, "pattern": shape.kind, "drawing": shape.to_svg()});
    Json(dispatcher.get_teams().list_teams().map(describe_team).collect())
}

pub(super) async fn list_thread_page(
    State(dispatcher): State<Dispatcher>,
    mut parameters: Parameters,
) -> Result<Json<Value>, ApiError> {
    let offset = parameters.take_count("offset")?.unwrap_or(0);
    let page_size = parameters.take_count("limit")?.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
    let mut filter = parameters.into_filter()?;
    filter.query.limit = Some(offset.saturating_add(page_size));
    let threads = list_threads(dispatcher.get_store(), &filter).await?.into_iter().skip(offset);
    Ok(Json(join_all(threads.map(|thread| describe_row(&dispatcher, thread))).await.into()))
}

async fn describe_row(
    dispatcher: &Dispatcher,
    ThreadInfo { id, status, updated, busy, .. }: ThreadInfo,
) -> Value {
    // Only the whole journal tells a new fork from an interrupted run.
    let (store, is_unowned) = (dispatcher.get_store(), status == Status::Running && !busy);
    let history =
        if is_unowned { History::load(store, &id).await } else { History::load_opening(store, &id).await }
            .ok();
    let text = history
        .as_ref()
        .and_then(|history| history.runs().first()?.input::<Task>().ok())
        .map(|task| task.text())
        .unwrap_or_default();
    json!({
        "thread": id,
        "team": history.as_ref().and_then(|history| find_team_name(dispatcher, history)),
        "title": text[..text.floor_char_boundary(MAX_TITLE_BYTES)],
        "status": status,
        "state": history.as_ref().filter(|_| is_unowned).map_or(status.to_string(), |history| describe_state(history, busy)),
        "busy": busy,
        "updated": convert_to_ms(updated),
    })
}
