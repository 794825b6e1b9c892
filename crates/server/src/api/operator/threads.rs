//! The routes that read one thread.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use consort_agent::inspect::{list_retries, sum_usage};
use consort_agent::{Activity, Entry, Report, Task};
use consort_core::store::ThreadInfo;
use consort_core::{AnsweredQuestion, History, RunLog, Status, threads};
use consort_dispatch::{Dispatcher, QueuedMessage, is_dispatched, list_queued_answers, list_queued_messages};
use consort_llm::{Media, Message, Part};
use serde_json::{Map, Value, json};

use super::parameters::Parameters;
use crate::http::{ApiError, get_header};

pub(super) async fn get_thread(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    mut parameters: Parameters,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let (store, run_limit) =
        (dispatcher.get_store(), parameters.take_count("last_runs")?.unwrap_or(usize::MAX));
    parameters.check_all_taken("last_runs")?;
    // The journal is read last, so that it is at least as new as the tag, and has what has left the queue.
    let ThreadInfo { status, updated, busy, .. } = threads::info(store, &id).await?;
    let (messages, answers) =
        (list_queued_messages(store, &id).await?, list_queued_answers(store, &id).await?);
    let team_names: Vec<_> = dispatcher.get_teams().list_teams().map(|team| team.name.clone()).collect();
    let etag = format!(
        "\"{}\"",
        blake3::hash(json!([status, updated, busy, messages, answers, team_names]).to_string().as_bytes())
    );
    // A running thread's journal grows while its status stays.
    if status != Status::Running && get_header(&headers, "If-None-Match")? == Some(&etag) {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, etag)]).into_response());
    }
    let history = History::load(store, &id).await?;
    let first_index = history.runs().len().saturating_sub(run_limit);
    let runs = history
        .runs()
        .iter()
        .enumerate()
        .skip(first_index)
        .map(|(index, run)| describe_run(&id, index + 1, run));
    let mut thread = json!({
        "thread": id,
        "team": find_team_name(&dispatcher, &history),
        "state": describe_state(&history, busy),
        "version": history.count_transitions(),
        "can_cancel": is_dispatched(&history),
        "origin": history.get_origin().map(|origin| json!({"thread": origin.thread, "step": origin.step})),
        "context": history.context(),
        "usage": sum_usage(&history)?,
        "run_count": history.runs().len(),
        "steps": Vec::from_iter(history.steps().into_iter().filter(|step| step.run > first_index)),
        "queued": Vec::from_iter(messages.iter().map(|message| &message.text)),
        "queued_messages": messages,
        "queued_answers": Map::from_iter(answers),
    });
    // Not in `json!`, which would copy it.
    thread["runs"] = runs.collect::<consort_core::Result<Value>>()?;
    Ok(([(header::ETAG, etag)], Json(thread)).into_response())
}

pub(super) async fn get_queue(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
) -> Result<Json<Vec<QueuedMessage>>, ApiError> {
    let messages = list_queued_messages(dispatcher.get_store(), &id).await?;
    if messages.is_empty() {
        threads::info(dispatcher.get_store(), &id).await?;
    }
    Ok(Json(messages))
}

/// As JSON, so that no browser renders a client's file on this origin.
pub(super) async fn get_attachment(
    State(dispatcher): State<Dispatcher>,
    Path((id, run_number, index)): Path<(String, String, String)>,
) -> Result<Json<Media>, ApiError> {
    let history = History::load(dispatcher.get_store(), &id).await?;
    let task = history.runs()[parse_run_index(&history, &run_number)?].input::<Task>().ok();
    let parts = task.iter().flat_map(|task| {
        task.parts.iter().chain(list_earlier_messages(task).flat_map(|(_, message)| &message.parts))
    });
    let media = index.parse().ok().and_then(|index| parts.filter_map(Part::as_media).nth(index));
    media.cloned().map(Json).ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "no_such_attachment",
            format_args!("run {run_number} has no attachment `{index}`"),
        )
    })
}

pub(super) fn parse_run_index(history: &History, run_number: &str) -> Result<usize, ApiError> {
    let index = run_number
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1))
        .filter(|index| *index < history.runs().len());
    index.ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "no_such_run",
            format_args!("there is no run `{run_number}`; expected 1 to {}", history.runs().len()),
        )
    })
}

/// The status of the latest run; or, if nothing will continue that, `forked` or `interrupted`.
pub(super) fn describe_state(history: &History, is_busy: bool) -> String {
    match history.runs().last().map_or(Status::Running, RunLog::status) {
        Status::Running if !is_busy && !is_dispatched(history) => {
            if history.is_unchanged_copy() && history.get_origin().is_some() {
                "forked"
            } else {
                "interrupted"
            }
            .to_owned()
        }
        status => status.to_string(),
    }
}

fn describe_run(thread: &str, number: usize, run: &RunLog) -> consort_core::Result<Value> {
    let (task, mut attachment_indices) = (run.input::<Task>().ok(), 0..);
    let mut describe_attachments = |parts: &[Part]| -> Value {
        let describe_media = |(media, index): (&Media, usize)| json!({"index": index, "name": media.name, "media_type": media.media_type});
        parts.iter().filter_map(Part::as_media).zip(&mut attachment_indices).map(describe_media).collect()
    };
    let attachments = describe_attachments(task.as_ref().map_or(&[], |task| &task.parts));
    let describe_message = |(speaker, message): (Option<&str>, &Message)| json!({"speaker": speaker, "text": message.text(), "attachments": describe_attachments(&message.parts)});
    let describe_question = |AnsweredQuestion { question, answer, time, .. }| json!({"question": question, "answer": answer, "time": convert_to_ms(time)});
    Ok(json!({
        "number": number,
        "message": task.as_ref().map(Task::text),
        "attachments": attachments,
        "earlier": task.iter().flat_map(list_earlier_messages).map(describe_message).collect::<Value>(),
        "questions": run.list_answered_questions()?.into_iter().map(describe_question).collect::<Value>(),
        "activity": Activity::of(run)?,
        "retries": list_retries(run)?,
        "seconds": run.active_time().as_secs_f64(),
        "result": Report::of_run(thread, run)?,
    }))
}

/// Each with its agent, or with `None` if it is the user's.
fn list_earlier_messages(task: &Task) -> impl Iterator<Item = (Option<&str>, &Message)> {
    task.earlier.iter().filter_map(|entry| match entry {
        Entry::User(message) => Some((None, message)),
        Entry::Said { agent, message } => Some((Some(&**agent), message)),
        _ => None,
    })
}

pub(super) fn find_team_name(dispatcher: &Dispatcher, history: &History) -> Option<String> {
    dispatcher.get_teams().find_team(history).ok().map(|team| team.name.clone())
}

pub(super) fn convert_to_ms(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
}
