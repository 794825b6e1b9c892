//! Finds a message that was accepted earlier, for a client that has only its id.

use std::sync::Arc;

use consort_agent::Report;
use consort_core::store::EntryKind;
use consort_core::{Status, threads};
use serde_json::Value;

use crate::next_action::find_run_index;
use crate::shared::{Shared, read_thread};
use crate::stored_names::MESSAGE_LABEL;
use crate::{DispatchError, Message, Ticket};

/// What [`Dispatcher::find_message`](crate::Dispatcher::find_message) returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct FoundMessage {
    /// The message that started its run. That is another one if this was an answer.
    pub first_message_id: String,
    /// Its run so far. `None` while it is queued.
    pub report: Option<Report>,
    /// The thread's version, for [`control_run`](crate::Dispatcher::control_run), if its run is the latest.
    pub version: Option<usize>,
    /// Waits for its run to stop.
    pub ticket: Ticket,
}

pub(crate) async fn find_message(
    shared: &Arc<Shared>,
    team: &str,
    thread: &str,
    context: Value,
    id: &str,
) -> Result<Option<FoundMessage>, DispatchError> {
    if threads::check_id(thread).is_err() {
        return Ok(None);
    }
    let message =
        Message { id: id.to_owned(), ..Message::new(team, "").with_thread(thread).with_context(context) };
    let (entries, history) = read_thread(&*shared.store, thread).await?;
    let entry = entries.iter().find(|entry| entry.key == id);
    let run_index = history.as_ref().and_then(|history| {
        let is_pending_answer = entry.is_some_and(|entry| entry.kind == EntryKind::Answer);
        find_run_index(history, id).or(history.runs().len().checked_sub(1).filter(|_| is_pending_answer))
    });
    let (first_message_id, report, version) = match (history.as_ref().zip(run_index), entry) {
        (Some((history, index)), _)
            if shared.get_teams().check_owner(team, Some(history)).is_ok()
                && message.check_context(history).is_ok() =>
        {
            let (run, is_latest) = (&history.runs()[index], index + 1 == history.runs().len());
            let mut report = Report::of_run(thread, run)?;
            // A stored answer resumes the run, so its questions must not be asked again.
            if is_latest
                && report.status == Status::Waiting
                && entries.iter().any(|entry| entry.kind == EntryKind::Answer)
            {
                report = Report::bare(thread, Status::Running, None);
            }
            (
                run.label(MESSAGE_LABEL).unwrap_or(id),
                Some(report),
                is_latest.then(|| history.count_transitions()),
            )
        }
        (None, Some(entry))
            if entry.kind == EntryKind::Message
                && Message::decode_entry(entry)
                    .is_ok_and(|queued| queued.team == team && queued.context == message.context) =>
        {
            (id, None, None)
        }
        _ => return Ok(None),
    };
    Ok(Some(FoundMessage {
        first_message_id: first_message_id.to_owned(),
        report,
        version,
        ticket: Ticket::follow_message(shared.clone(), message),
    }))
}
