//! The routes of the operator API that analyse stored threads, and change nothing.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use consort_agent::inspect::{
    DeployCheck, GroupBy, ModelCall, Span, UsageRow, UsageSeries, check_deploy, format_request_diff,
    list_model_calls_with_requests, list_spans, summarize_usage, summarize_usage_over_time,
};
use consort_core::{History, replay, threads};
use consort_dispatch::{Dispatcher, Team};
use serde::Deserialize;
use serde_json::{Value, json};

use super::parameters::Parameters;
use super::threads::parse_run_index;
use crate::http::{ApiError, RawBody};

/// Each call has its whole request, so a page is kept short.
const DEFAULT_CALL_LIMIT: usize = 100;
const MAX_CALL_LIMIT: usize = 1000;

pub(super) async fn get_usage(
    State(dispatcher): State<Dispatcher>,
    mut parameters: Parameters,
) -> Result<Json<Vec<UsageRow>>, ApiError> {
    let group_by = take_group_by(&mut parameters)?;
    Ok(Json(summarize_usage(dispatcher.get_store(), &parameters.into_filter()?, group_by).await?))
}

pub(super) async fn get_usage_series(
    State(dispatcher): State<Dispatcher>,
    mut parameters: Parameters,
) -> Result<Json<UsageSeries>, ApiError> {
    let group_by = take_group_by(&mut parameters)?;
    let interval = match parameters.take_text("interval").as_deref() {
        Some("hour") => Duration::from_hours(1),
        Some("day") | None => Duration::from_hours(24),
        Some(_) => return Err(ApiError::for_parameter("interval", "must be hour or day")),
    };
    Ok(Json(
        summarize_usage_over_time(dispatcher.get_store(), &parameters.into_filter()?, group_by, interval)
            .await?,
    ))
}

fn take_group_by(parameters: &mut Parameters) -> Result<GroupBy, ApiError> {
    let group_by = parameters
        .take_text("group_by")
        .map_or(Ok(GroupBy::default()), |name| GroupBy::deserialize(Value::String(name)));
    group_by.map_err(|_| ApiError::for_parameter("group_by", "must be agent, model, tool, team or day"))
}

pub(super) async fn get_trace(
    State(dispatcher): State<Dispatcher>,
    Path((id, run_number)): Path<(String, String)>,
) -> Result<Json<Vec<Span>>, ApiError> {
    let history = History::load(dispatcher.get_store(), &id).await?;
    Ok(Json(list_spans(&history, parse_run_index(&history, &run_number)?)?))
}

pub(super) async fn list_calls(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    mut parameters: Parameters,
) -> Result<Json<Vec<ModelCall>>, ApiError> {
    let offset = parameters.take_count("offset")?.unwrap_or(0);
    let limit = parameters.take_count("limit")?.unwrap_or(DEFAULT_CALL_LIMIT).min(MAX_CALL_LIMIT);
    parameters.check_all_taken("offset or limit")?;
    let history = History::load(dispatcher.get_store(), &id).await?;
    let calls = list_model_calls_with_requests(&history, offset..)?
        .skip(offset)
        .take(limit)
        .collect::<Result<_, _>>()?;
    Ok(Json(calls))
}

pub(super) async fn replay_thread(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    let history = History::load(dispatcher.get_store(), &id).await?;
    replay_history(dispatcher.get_teams().find_team(&history)?, &history).await
}

pub(super) async fn replay_export(
    State(dispatcher): State<Dispatcher>,
    Path(team): Path<String>,
    RawBody(exported): RawBody,
) -> Result<Json<Value>, ApiError> {
    replay_history(dispatcher.get_teams().get_team(&team)?, &threads::read_export(&exported)?).await
}

async fn replay_history(team: &Team, history: &History) -> Result<Json<Value>, ApiError> {
    let Some(divergence) = replay(&team.runner, history).await? else {
        return Ok(Json(json!({"divergence": null})));
    };
    let diff = format_request_diff(history, &divergence)?;
    Ok(Json(
        json!({"divergence": {"run": divergence.run, "effect": divergence.effect, "problem": divergence.problem, "diff": diff}}),
    ))
}

pub(super) async fn check_team(
    State(dispatcher): State<Dispatcher>,
    Path(name): Path<String>,
) -> Result<Json<DeployCheck>, ApiError> {
    let mut query = consort_core::store::Query::default();
    query.team = Some(name.clone());
    Ok(Json(
        check_deploy(dispatcher.get_store(), &query, &dispatcher.get_teams().get_team(&name)?.shape).await?,
    ))
}
