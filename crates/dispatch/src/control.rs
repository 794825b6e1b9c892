//! Accepts answers, resumes and cancels.

use std::sync::Arc;

use consort_core::store::{EntryKind, InboxEntry, StoreError};
use consort_core::{Answer, Error, History, RunError, Status, threads};

use crate::claim::ClaimedThread;
use crate::events::relay::{Signal, publish_signal};
use crate::execution::{Execution, Resumption};
use crate::local_thread::LocalThread;
use crate::next_action::{find_run_index, is_dispatched};
use crate::notification::{schedule_notification, spawn_delivery};
use crate::plan::decode_answers;
use crate::shared::{Shared, list_work_entries, read_thread};
use crate::worker::{hand_over_thread, spawn_worker};
use crate::{DispatchError, NextAction, Request, decide_next_action};

/// What [`Dispatcher::control_run`](crate::Dispatcher::control_run) does to a thread's latest run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Control {
    /// Continues it.
    Resume,
    /// Stops it. It can be resumed, and the messages queued behind it still run.
    Cancel,
    /// Gives it up once it has stopped, so that the thread's queued messages can run.
    Abandon,
}

pub(crate) async fn admit_answers(
    shared: Arc<Shared>,
    thread: String,
    answers: Vec<Answer>,
    version: Option<usize>,
) -> Result<(), DispatchError> {
    threads::check_id(&thread)?;
    let thread = shared.threads.get_or_create_thread(&thread);
    let _guard = thread.admission_lock.lock().await;
    let claimed = ClaimedThread::try_claim(&shared.store, &thread.id).await?;
    let stored = match &claimed {
        Some(claimed) => (list_work_entries(&*shared.store, &thread.id).await?, claimed.history.clone()),
        None => read_thread(&*shared.store, &thread.id).await?,
    };
    store_answers(&shared, &thread, Resumption { answers, ..Resumption::default() }, stored, claimed, version)
        .await
}

/// The caller holds the thread's admission lock.
pub(crate) async fn store_answers(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    resumption: Resumption,
    (entries, history): (Vec<InboxEntry>, Option<History>),
    claimed: Option<ClaimedThread>,
    version: Option<usize>,
) -> Result<(), DispatchError> {
    let permit = shared.acquire_permit()?;
    let history = history.ok_or_else(|| RunError::NoSuchThread(thread.id.to_string()))?;
    check_version(&history, version)?;
    shared.get_teams().find_team(&history)?;
    let entry = create_answer_entry(&history, &entries, &resumption)?;
    // A stored cancel or answer was accepted earlier, so it is applied first.
    let has_earlier_entry =
        entries.iter().any(|entry| [EntryKind::Cancel, EntryKind::Answer].contains(&entry.kind));
    let can_resume =
        !has_earlier_entry && decide_next_action(Some(&history), Request::Resume)? == NextAction::Resume;
    let resumes_now = can_resume && claimed.is_some();
    // Even the owner's answer is inserted, so that the inbox's order decides between conflicting answers.
    let entry = entry.filter(|entry| entry.kind == EntryKind::Answer || !resumes_now);
    let mut result = match &entry {
        Some(entry) => insert_answer(shared, &thread.id, entry).await,
        None => Ok(()),
    };
    let claimed = match claimed {
        Some(claimed) if resumes_now && result.is_ok() => {
            match Execution::resume(shared, thread, claimed, resumption, Some(permit)).await {
                Ok(execution) => {
                    spawn_worker(shared, thread.clone(), Some(execution));
                    return Ok(());
                }
                // The answer is stored, so a worker applies it.
                Err(error) if error.is_transient() && entry.is_some() => {}
                Err(error) => result = Err(error),
            }
            None
        }
        claimed => claimed,
    };
    if let (Err(_), Some(entry)) = (&result, &entry) {
        shared.get_inbox()?.delete_entry(&thread.id, entry, u32::MAX).await?;
    }
    hand_over_thread(shared, thread, claimed, None).await;
    result
}

/// Fails if another process has accepted a different answer to one of the questions first.
async fn insert_answer(shared: &Shared, thread: &str, entry: &InboxEntry) -> Result<(), DispatchError> {
    shared.get_inbox()?.insert_entry(thread, entry).await?;
    if entry.kind != EntryKind::Answer {
        return Ok(());
    }
    let (entries, history) = read_thread(&*shared.store, thread).await?;
    let mut accepted = Vec::new();
    for run in history.iter().flat_map(History::runs) {
        accepted.extend(
            run.list_answered_questions()?
                .into_iter()
                .map(|answered| (answered.question.id, answered.answer)),
        );
    }
    for stored in entries.iter().filter(|stored| stored.kind == EntryKind::Answer) {
        accepted.extend(decode_answers(stored)?);
    }
    for (id, value) in decode_answers(entry)? {
        if accepted
            .iter()
            .find(|(accepted_id, _)| *accepted_id == id)
            .is_some_and(|(_, first)| *first != value)
        {
            return Err(create_conflict_error(&id));
        }
    }
    Ok(())
}

fn create_conflict_error(question_id: &str) -> DispatchError {
    RunError::BadAnswer(format!("question {question_id} has been answered already")).into()
}

/// `None` if there is nothing to store, as for a resume of a run that is running or done.
fn create_answer_entry(
    history: &History,
    entries: &[InboxEntry],
    Resumption { answers, message_id, .. }: &Resumption,
) -> Result<Option<InboxEntry>, DispatchError> {
    let Some(run) = history.runs().last() else { return Ok(None) };
    if answers.is_empty() {
        let can_resume = decide_next_action(Some(history), Request::Resume)? == NextAction::Resume
            && run.status() != Status::Running;
        return Ok(can_resume
            .then(|| InboxEntry::new(EntryKind::Resume, history.count_transitions().to_string(), "")));
    }
    let answers = run.check_answers(answers.clone())?;
    for entry in entries.iter().filter(|entry| entry.kind == EntryKind::Answer) {
        if let Some((id, _)) =
            decode_answers(entry)?.iter().find(|(stored_id, _)| answers.iter().any(|(id, _)| id == stored_id))
        {
            return Err(create_conflict_error(id));
        }
    }
    Ok(Some(InboxEntry::new(
        EntryKind::Answer,
        message_id.clone().unwrap_or_else(threads::new_id),
        serde_json::to_vec(&answers).map_err(Error::from)?,
    )))
}

/// With `message_id`, only if the running run is that message's.
pub(crate) async fn cancel_run(
    shared: &Arc<Shared>,
    thread: &str,
    message_id: Option<&str>,
    version: Option<usize>,
) -> Result<(), DispatchError> {
    let history = History::load(&*shared.store, thread).await?;
    check_version(&history, version)?;
    let is_other_run =
        message_id.is_some_and(|id| find_run_index(&history, id) != Some(history.runs().len() - 1));
    if !is_dispatched(&history) || is_other_run {
        return Err(DispatchError::NotRunning(thread.to_owned()));
    }
    let entry = InboxEntry::new(EntryKind::Cancel, history.count_transitions().to_string(), "");
    shared.get_inbox()?.insert_entry(thread, &entry).await?;
    let local_thread = shared.threads.get_or_create_thread(thread);
    if !apply_cancel(&local_thread, &[entry]) {
        // If this is lost, the owner finds the entry in its next scan.
        let _ = publish_signal(shared, Signal::InboxChanged { thread: thread.to_owned() }).await;
        spawn_worker(shared, local_thread, None);
    }
    Ok(())
}

pub(crate) async fn abandon_run(
    shared: &Arc<Shared>,
    thread: &str,
    version: Option<usize>,
) -> Result<(), DispatchError> {
    threads::check_id(thread)?;
    let thread = shared.threads.get_or_create_thread(thread);
    let claimed = ClaimedThread::try_claim(&shared.store, &thread.id).await?;
    let claimed = claimed.ok_or_else(|| StoreError::Busy(thread.id.to_string()))?;
    if let Some(Err(error)) = claimed.history.as_ref().map(|history| check_version(history, version)) {
        hand_over_thread(shared, &thread, Some(claimed), None).await;
        return Err(error);
    }
    schedule_notification(shared, &thread.id, claimed.count_transitions()).await?;
    threads::abandon(&claimed.into_store(), &thread.id).await?;
    spawn_delivery(shared, &thread);
    spawn_worker(shared, thread, None);
    Ok(())
}

fn check_version(history: &History, version: Option<usize>) -> Result<(), DispatchError> {
    match version {
        Some(version) if version != history.count_transitions() => {
            Err(DispatchError::ThreadChanged(history.thread().to_owned()))
        }
        _ => Ok(()),
    }
}

/// Cancels the run that this process is executing, if the inbox says so.
pub(crate) async fn check_for_cancel(shared: &Shared, thread: &LocalThread) {
    // After an error the next scan tries again.
    if let Ok(inbox) = shared.get_inbox()
        && let Ok(entries) = inbox.list_entries(&thread.id).await
    {
        apply_cancel(thread, &entries);
    }
}

fn apply_cancel(thread: &LocalThread, entries: &[InboxEntry]) -> bool {
    let state = thread.state.lock();
    let is_cancelled = |count: usize| {
        entries.iter().any(|entry| entry.kind == EntryKind::Cancel && entry.key == count.to_string())
    };
    state
        .execution
        .as_ref()
        .filter(|(transition_count, _)| is_cancelled(*transition_count))
        .map(|(_, token)| token.cancel())
        .is_some()
}
