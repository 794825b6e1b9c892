//! The route that lists the questions which wait for a person, across threads.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::State;
use axum::{Extension, Json};
use consort_agent::{Activity, OpenQuestion, Report, Task};
use consort_core::store::{Checkpointer, Query, StoreError, ThreadInfo};
use consort_core::{History, RunError, Status};
use consort_dispatch::{Dispatcher, list_queued_answers};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::parameters::Parameters;
use super::threads::{convert_to_ms, find_team_name};
use crate::http::ApiError;

const DEFAULT_PAGE_SIZE: usize = 20;
const MAX_PAGE_SIZE: usize = 200;
const READ_BATCH_SIZE: usize = 64;
/// How much of a run's activity is an approver's context.
const RECENT_ACTIVITY_COUNT: usize = 8;

/// By thread. It is cached, because counting reads the journal.
#[derive(Clone, Default)]
pub(super) struct QuestionCounts(Arc<Mutex<HashMap<String, QuestionCount>>>);

#[derive(Clone, Copy)]
struct QuestionCount {
    /// When the thread's status had last been set.
    updated: SystemTime,
    count: usize,
    /// When the oldest open question was asked. Unlike `updated`, an answer to another question does not change it.
    asked_time: SystemTime,
}

pub(super) async fn get_inbox(
    State(dispatcher): State<Dispatcher>,
    Extension(counts): Extension<QuestionCounts>,
    mut parameters: Parameters,
) -> Result<Json<Value>, ApiError> {
    let (store, team, offset) =
        (dispatcher.get_store(), parameters.take_text("team"), parameters.take_count("offset")?.unwrap_or(0));
    let page_size = parameters.take_count("limit")?.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
    parameters.check_all_taken("team, offset or limit")?;
    let mut threads = counts.list_asking_threads(store).await?;
    let mut team_counts = BTreeMap::<String, usize>::new();
    for (thread, questions) in &threads {
        *team_counts.entry(thread.team.clone().unwrap_or_default()).or_default() += questions.count;
    }
    threads.retain(|(thread, _)| team.is_none() || thread.team == team);
    let items = try_join_all(
        threads
            .iter()
            .skip(offset)
            .take(page_size)
            .map(|(thread, questions)| describe_item(&dispatcher, thread, questions.asked_time)),
    )
    .await?;
    let mut stopped_counts = BTreeMap::new();
    for status in [Status::Failed, Status::Limit].into_iter().filter(|_| page_size > 0) {
        stopped_counts.insert(status.to_string(), list_by_status(store, status).await?.len());
    }
    Ok(Json(json!({
        "question_count": threads.iter().map(|(_, questions)| questions.count).sum::<usize>(),
        "thread_count": threads.len(),
        "teams": team_counts,
        "stopped": stopped_counts,
        "items": Vec::from_iter(items.into_iter().flatten()),
    })))
}

impl QuestionCounts {
    /// Each thread that has a question for a person with their number, the one that has waited longest first.
    async fn list_asking_threads(
        &self,
        store: &dyn Checkpointer,
    ) -> Result<Vec<(ThreadInfo, QuestionCount)>, ApiError> {
        let mut cache = self.0.lock().await;
        // A run that one answer has resumed may have other questions open.
        let mut threads = list_by_status(store, Status::Waiting).await?;
        threads.extend(list_by_status(store, Status::Running).await?);
        let is_outdated = |thread: &&ThreadInfo| {
            // An answer to a running thread is queued, which changes no status.
            cache.get(&thread.id).is_none_or(|cached| {
                cached.updated != thread.updated || thread.status == Status::Running && cached.count > 0
            })
        };
        for batch in Vec::from_iter(threads.iter().filter(is_outdated)).chunks(READ_BATCH_SIZE) {
            let count_questions = async |thread: &&ThreadInfo| {
                let (history, questions) = read_questions(store, &thread.id).await?.unzip();
                let run = history.as_ref().and_then(|history| history.runs().last());
                let (questions, updated) = (questions.unwrap_or_default(), thread.updated);
                let asked_times =
                    questions.iter().filter_map(|open| run?.get_question_time(&open.question.id));
                let asked_time = asked_times.min().unwrap_or(updated);
                Ok::<_, ApiError>((
                    thread.id.clone(),
                    QuestionCount { updated, count: questions.len(), asked_time },
                ))
            };
            cache.extend(try_join_all(batch.iter().map(count_questions)).await?);
        }
        let (mut previous_cache, mut asking_threads) = (std::mem::take(&mut *cache), Vec::new());
        for thread in threads {
            // A thread that changed its status between the two listings is in both.
            let Some((id, entry)) = previous_cache.remove_entry(&thread.id) else { continue };
            cache.insert(id, entry);
            asking_threads.extend((entry.count > 0).then_some((thread, entry)));
        }
        asking_threads.sort_by_cached_key(|(thread, questions)| (questions.asked_time, thread.id.clone()));
        Ok(asking_threads)
    }
}

async fn list_by_status(store: &dyn Checkpointer, status: Status) -> Result<Vec<ThreadInfo>, StoreError> {
    let mut query = Query::default();
    query.status = Some(status);
    store.query_threads(&query).await
}

/// `None` for a thread that has been removed or is damaged, which must not hide the others.
async fn read_questions(
    store: &dyn Checkpointer,
    thread: &str,
) -> Result<Option<(History, Vec<OpenQuestion>)>, ApiError> {
    let answers = list_queued_answers(store, thread).await?;
    let history = match History::load(store, thread).await {
        Err(RunError::Store(error @ StoreError::Backend(_))) => return Err(error.into()),
        Err(_) => return Ok(None),
        Ok(history) => history,
    };
    let Ok(Report { mut waiting, .. }) = Report::of(&history) else { return Ok(None) };
    waiting.retain(|open| !open.question.is_timer() && answers.iter().all(|(id, _)| *id != open.question.id));
    Ok(Some((history, waiting)))
}

async fn describe_item(
    dispatcher: &Dispatcher,
    thread: &ThreadInfo,
    asked_time: SystemTime,
) -> Result<Option<Value>, ApiError> {
    let Some((history, questions)) = read_questions(dispatcher.get_store(), &thread.id).await? else {
        return Ok(None);
    };
    let Some(run) = history.runs().last().filter(|_| !questions.is_empty()) else { return Ok(None) };
    let mut activity = Activity::of(run)?;
    // The calls that wait are the questions themselves.
    activity.retain(|activity| !matches!(activity, Activity::Tool(call) if call.result.is_none()));
    Ok(Some(json!({
        "thread": thread.id,
        "team": find_team_name(dispatcher, &history),
        "asked": convert_to_ms(asked_time),
        "context": history.context(),
        "message": run.input::<Task>().ok().map(|task| task.text()),
        "activity": activity[activity.len().saturating_sub(RECENT_ACTIVITY_COUNT)..],
        "questions": questions,
    })))
}
