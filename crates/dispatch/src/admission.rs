//! Accepts or refuses a message.
//!
//! A message for an idle thread is stored as the start of its run. Any other goes to the inbox.

use std::sync::Arc;
use std::time::Duration;

use consort_core::store::{EntryKind, InboxEntry};
use consort_core::{Answer, History, RunError, threads};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::claim::ClaimedThread;
use crate::control::store_answers;
use crate::execution::{Execution, Resumption};
use crate::local_thread::{LocalThread, Notice};
use crate::message::Identity;
use crate::next_action::find_run_index;
use crate::shared::{Shared, list_work_entries, read_thread};
use crate::user_answer::match_user_answers;
use crate::worker::{hand_over_thread, spawn_worker};
use crate::{DispatchError, Message, NextAction, Request, Ticket, decide_next_action, retry};

/// A write that fails may have been committed. Another attempt finds out, so that the client is not told otherwise.
const MAX_ADMISSION_ATTEMPTS: usize = 4;
const ADMISSION_RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) async fn admit_message(
    shared: Arc<Shared>,
    mut message: Message,
) -> Result<Ticket, DispatchError> {
    shared.get_teams().get_team(&message.team)?;
    retry::identify_message(&shared, &mut message).await?;
    threads::check_id(message.get_thread())?;
    let thread = shared.threads.get_or_create_thread(message.get_thread());
    let _guard = thread.admission_lock.lock().await;
    // Before the run can start, so that the ticket misses nothing.
    let mut notices = thread.add_waiter(&message.id);
    let mut store_error = None;
    for _ in 0..MAX_ADMISSION_ATTEMPTS {
        match Box::pin(try_admit_message(&shared, &thread, &message, &mut notices)).await {
            Ok(()) => {
                shared.first_attempts.remove_message(&message);
                return Ok(Ticket::new(shared, thread.clone(), message, notices));
            }
            Err(error) if error.is_transient() => store_error = Some(error),
            // The failed write may still be committed, so a refusal could be untrue.
            Err(error) => return Err(store_error.unwrap_or(error)),
        }
        tokio::time::sleep(ADMISSION_RETRY_INTERVAL).await;
    }
    Err(store_error.unwrap_or(DispatchError::ShuttingDown))
}

async fn try_admit_message(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    message: &Message,
    notices: &mut UnboundedReceiver<Notice>,
) -> Result<(), DispatchError> {
    let claimed = if thread.is_executing() {
        None
    } else {
        ClaimedThread::try_claim(&shared.store, &thread.id).await?
    };
    let Some(claimed) = claimed else {
        let (entries, history) = read_thread(&*shared.store, &thread.id).await?;
        if let Some(answers) = find_answers(shared, message, history.as_ref(), &entries)? {
            return answer_thread(shared, thread, message, answers, (entries, history), None).await;
        }
        let action = check_message(shared, message, history.as_ref(), &entries)?;
        return queue_message(shared, thread, message, action, &entries, None).await;
    };
    let is_unused_id =
        message.thread.is_none() && matches!(message.identity, Identity::Unique | Identity::Attempt(0));
    let entries =
        if is_unused_id { Vec::new() } else { list_work_entries(&*shared.store, &thread.id).await? };
    match find_answers(shared, message, claimed.history.as_ref(), &entries) {
        Ok(None) => {}
        Ok(Some(answers)) => {
            let history = claimed.history.clone();
            return answer_thread(shared, thread, message, answers, (entries, history), Some(claimed)).await;
        }
        Err(error) => {
            hand_over_thread(shared, thread, Some(claimed), None).await;
            return Err(error);
        }
    }
    let permit = shared.acquire_permit();
    let execution = match (check_message(shared, message, claimed.history.as_ref(), &entries), permit) {
        (Ok(Some(NextAction::Start)), Ok(permit)) if entries.is_empty() => {
            Execution::start(shared, thread, claimed, message.clone(), Some(permit)).await?
        }
        (Ok(Some(NextAction::Resume)), Ok(permit)) => {
            Execution::resume(
                shared,
                thread,
                claimed,
                Resumption::from_message(message, Vec::new()),
                Some(permit),
            )
            .await?
        }
        (Ok(action), permit) => {
            drop(permit);
            return queue_message(shared, thread, message, action, &entries, Some(claimed)).await;
        }
        (Err(error), _) => {
            hand_over_thread(shared, thread, Some(claimed), None).await;
            return Err(error);
        }
    };
    // These are about the previous run, and each would make the ticket read the thread again.
    while notices.try_recv().is_ok() {}
    spawn_worker(shared, thread.clone(), Some(execution));
    Ok(())
}

/// `None` if `message` is no answer, or a retry.
fn find_answers(
    shared: &Shared,
    message: &Message,
    history: Option<&History>,
    entries: &[InboxEntry],
) -> Result<Option<Vec<Answer>>, DispatchError> {
    let is_retry = entries.iter().any(|entry| entry.key == message.id)
        || history.is_some_and(|history| find_run_index(history, &message.id).is_some());
    if is_retry {
        return Ok(None);
    }
    shared.get_teams().check_owner(&message.team, history)?;
    history.map(|history| message.check_context(history)).transpose()?;
    match_user_answers(history, message)
}

async fn answer_thread(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    message: &Message,
    answers: Vec<Answer>,
    stored: (Vec<InboxEntry>, Option<History>),
    claimed: Option<ClaimedThread>,
) -> Result<(), DispatchError> {
    store_answers(shared, thread, Resumption::from_message(message, answers), stored, claimed, None).await
}

/// `None` if the message is in the inbox already.
fn check_message(
    shared: &Shared,
    message: &Message,
    history: Option<&History>,
    entries: &[InboxEntry],
) -> Result<Option<NextAction>, DispatchError> {
    let mut queued = entries.iter().filter(|entry| entry.kind == EntryKind::Message);
    let has_run = history.and_then(|history| find_run_index(history, &message.id)).is_some();
    if let Some(entry) = queued.clone().find(|entry| entry.key == message.id && !has_run) {
        return message.check_is_retry(&Message::decode_entry(entry)?.task).map(|()| None);
    }
    shared.get_teams().check_owner(&message.team, history)?;
    if !has_run && entries.iter().any(|entry| entry.kind == EntryKind::Answer && entry.key == message.id) {
        return Ok(None);
    }
    // A thread that has not begun gets its team and its context from the first message in its inbox.
    if let Some(first) = queued.next().filter(|_| history.is_none()).map(Message::decode_entry).transpose()? {
        let thread = message.get_thread().to_owned();
        if first.team != message.team {
            return Err(DispatchError::OtherTeam(thread));
        } else if message.context.iter().any(|context| context != first.context.first().unwrap_or_default()) {
            return Err(RunError::ContextChanged(thread).into());
        }
    }
    decide_next_action(history, Request::Message(message)).map(Some)
}

/// Inserts the message, unless `action` shows that the store has it.
async fn queue_message(
    shared: &Arc<Shared>,
    thread: &Arc<LocalThread>,
    message: &Message,
    action: Option<NextAction>,
    entries: &[InboxEntry],
    claimed: Option<ClaimedThread>,
) -> Result<(), DispatchError> {
    let insert_message = async {
        if !matches!(action, Some(NextAction::Start | NextAction::Queue)) {
            return Ok(None);
        }
        let queued_count = entries
            .iter()
            .filter(|entry| entry.kind == EntryKind::Message && entry.attempt_count == 0)
            .count();
        let permit = shared.acquire_permit()?;
        if queued_count >= shared.options.max_queued {
            return Err(DispatchError::QueueFull(shared.options.max_queued));
        }
        shared.get_inbox()?.insert_entry(&thread.id, &message.encode_entry()?).await?;
        Ok(Some(permit))
    };
    let (result, permit) = match insert_message.await {
        Ok(permit) => (Ok(()), permit),
        Err(error) => (Err(error), None),
    };
    if permit.is_none() {
        // A retry's ticket may find that the run has started, or stopped.
        thread.notify_waiters(Some(&message.id), &Notice::Changed);
    }
    hand_over_thread(shared, thread, claimed, permit).await;
    result
}
