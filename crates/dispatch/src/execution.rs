//! One run that this process executes, from its start or resume to its next stop.

use std::sync::Arc;

use consort_agent::{Activity, AgentHandle, Runner, Task};
use consort_core::{Answer, CancellationToken, ErrorCode, EventData, RunError, RunHandle, trace};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use crate::claim::ClaimedThread;
use crate::events::{EventSource, is_visible_to_user};
use crate::local_thread::{LocalThread, Notice, send_notice};
use crate::next_action::list_message_ids;
use crate::notification::{schedule_notification, spawn_delivery};
use crate::shared::Shared;
use crate::stored_names::{ANSWER_LABEL, MESSAGE_LABEL, TEAM_LABEL, THREAD_LABEL};
use crate::{DispatchError, LogRecord, Message, Team, TeamRegistry};

/// A model's whole reply can arrive at once, as one event for each token.
const EVENT_BACKLOG: usize = 1 << 16;

pub(crate) struct Execution {
    handle: Box<RunHandle<AgentHandle>>,
    teams: Arc<TeamRegistry>,
    team: String,
    /// The messages that answered the run, latest first, and the one that started it.
    message_ids: Vec<String>,
    /// Whether the first of `message_ids` caused this execution.
    has_new_message: bool,
    /// How much of the run's activity was stored before this resume. `None` for a new run.
    known_activity_count: Option<usize>,
    registration: Registration,
}

/// Why a run is resumed.
#[derive(Default)]
pub(crate) struct Resumption {
    pub(crate) answers: Vec<Answer>,
    /// The message that gave the answers.
    pub(crate) message_id: Option<String>,
    pub(crate) traceparent: Option<String>,
}

impl Resumption {
    pub(crate) fn from_message(message: &Message, answers: Vec<Answer>) -> Self {
        let message_id = (!answers.is_empty()).then(|| message.id.clone());
        Self { answers, message_id, traceparent: message.traceparent.clone() }
    }
}

/// Marks the thread as executing in this process, until it is dropped.
struct Registration {
    thread: Arc<LocalThread>,
    transition_count: usize,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Execution {
    /// Returns once the start is durable.
    pub(crate) async fn start(
        shared: &Shared,
        thread: &Arc<LocalThread>,
        claimed: ClaimedThread,
        message: Message,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Result<Self, DispatchError> {
        let (teams, team, id) = (shared.get_teams(), message.team.clone(), message.id.clone());
        let transition_count = claimed.count_transitions() + 1;
        schedule_notification(shared, &thread.id, transition_count).await?;
        let (registration, cancel) = Registration::new(thread, transition_count, permit);
        let (runner, task) = prepare_run(&teams, &thread.id, claimed, message)?;
        let handle = Box::new(runner.label(THREAD_LABEL, &*thread.id).cancel_on(cancel).start(task).await?);
        Ok(Self {
            handle,
            teams,
            team,
            message_ids: vec![id],
            has_new_message: true,
            known_activity_count: None,
            registration,
        })
    }

    /// Returns once the answers are durable.
    pub(crate) async fn resume(
        shared: &Shared,
        thread: &Arc<LocalThread>,
        claimed: ClaimedThread,
        Resumption { answers, message_id, traceparent }: Resumption,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Result<Self, DispatchError> {
        let (teams, history) = (shared.get_teams(), claimed.history.as_ref());
        let (history, run) = history
            .and_then(|history| Some((history, history.runs().last()?)))
            .ok_or_else(|| RunError::NoSuchThread(thread.id.to_string()))?;
        let (team, transition_count) = (teams.find_team(history)?, history.count_transitions());
        let message_ids =
            message_id.as_deref().into_iter().chain(list_message_ids(run)).map(String::from).collect();
        let (known_activity_count, has_new_message) = (Some(Activity::of(run)?.len()), message_id.is_some());
        schedule_notification(shared, &thread.id, transition_count).await?;
        let (registration, cancel) = Registration::new(thread, transition_count, permit);
        let runner =
            create_runner(team, &thread.id, claimed).label(THREAD_LABEL, &*thread.id).cancel_on(cancel);
        let runner = add_label(add_label(runner, ANSWER_LABEL, message_id), trace::PARENT_LABEL, traceparent);
        let handle = Box::new(runner.start_answering(answers).await?);
        Ok(Self {
            handle,
            team: team.name.clone(),
            teams,
            message_ids,
            has_new_message,
            known_activity_count,
            registration,
        })
    }

    /// Passes the run's events and its result on. Returns false if the store failed, so that the run is still unfinished.
    pub(crate) async fn run_to_stop(self, shared: &Arc<Shared>) -> bool {
        let Self {
            mut handle,
            teams,
            team,
            message_ids,
            has_new_message,
            known_activity_count,
            registration,
        } = self;
        let (thread, start_time) = (registration.thread.clone(), Instant::now());
        let source = EventSource::new(&thread.id, handle.get_nonce().unwrap_or_default());
        let list_waiters =
            || message_ids.iter().flat_map(|id| thread.list_waiters(Some(id))).collect::<Vec<_>>();
        send_notice(&list_waiters(), &Notice::Started);
        // Only a ticket that is there from the start of an execution can be sent all of its text.
        let new_message_id = message_ids.first().filter(|_| has_new_message);
        let event_waiters = new_message_id.map_or(Vec::new(), |id| thread.list_waiters(Some(id)));
        let shape = teams.get_team(&team).ok().map(|team| &team.shape);
        shared.events.push_marker(
            &source,
            "started",
            json!({"team": team, "known": known_activity_count.unwrap_or(0), "version": registration.transition_count}),
        );
        let (mut tokens, mut usd) = (Some(0u64), Some(0.0));
        while let Some(event) = handle.next_event().await {
            if let EventData::Cost { token_count, usd: cost, .. } = &event.data {
                tokens = tokens.zip(*token_count).map(|(total, count)| total.saturating_add(count));
                usd = usd.zip(*cost).map(|(total, cost)| total + cost);
            } else if shape.is_some_and(|shape| is_visible_to_user(shape, &event)) {
                send_notice(&event_waiters, &Notice::Event(event.clone()));
            }
            shared.events.push_event(&source, event);
        }
        let report = handle.outcome().await;
        drop((handle, registration));
        let report = match report {
            Some(report) if !report.has_error_code(ErrorCode::Store) => report,
            report => {
                shared.log_store_failure(
                    Some(&thread.id),
                    report.and_then(|report| report.error).unwrap_or_default(),
                );
                return false;
            }
        };
        shared.events.push_marker(&source, "stopped", json!({"status": report.status}));
        spawn_delivery(shared, &thread);
        let (stop_reason, seconds) = (report.stop_reason.clone(), start_time.elapsed().as_secs_f64());
        (shared.options.on_log)(&LogRecord::RunStopped {
            thread: thread.id.to_string(),
            team,
            status: report.status,
            stop_reason,
            seconds,
            tokens,
            usd,
        });
        send_notice(&list_waiters(), &Notice::Ended(Box::new(Ok(report))));
        true
    }
}

/// The runner and the task of `message`'s run.
pub(crate) fn prepare_run(
    teams: &TeamRegistry,
    thread: &str,
    claimed: ClaimedThread,
    message: Message,
) -> Result<(Runner<AgentHandle>, Task), DispatchError> {
    let Message { team, id, task, context, traceparent, .. } = message;
    // A stored thread has its own history.
    let task = if claimed.history.is_some() { task.after(Vec::new()) } else { task };
    let runner = create_runner(teams.get_team(&team)?, thread, claimed).label(MESSAGE_LABEL, &id);
    let runner = add_label(runner, trace::PARENT_LABEL, traceparent);
    Ok((context.into_iter().fold(runner, Runner::context), task))
}

fn add_label(runner: Runner<AgentHandle>, key: &str, value: Option<String>) -> Runner<AgentHandle> {
    value.into_iter().fold(runner, |runner, value| runner.label(key, value))
}

fn create_runner(team: &Team, thread: &str, claimed: ClaimedThread) -> Runner<AgentHandle> {
    let runner = team.runner.clone().store(claimed.into_store()).thread(thread);
    runner.label(TEAM_LABEL, &team.name).event_backlog(EVENT_BACKLOG)
}

impl Registration {
    fn new(
        thread: &Arc<LocalThread>,
        transition_count: usize,
        permit: Option<OwnedSemaphorePermit>,
    ) -> (Self, CancellationToken) {
        let token = CancellationToken::new();
        thread.state.lock().execution = Some((transition_count, token.clone()));
        (Self { thread: thread.clone(), transition_count, _permit: permit }, token)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // The lease is released before this is dropped, so the next run may have registered already.
        self.thread.state.lock().execution.take_if(|(count, _)| *count == self.transition_count);
    }
}
