//! Follows an accepted message to its result, whichever process executes it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use consort_agent::Report;
use consort_core::store::{EntryKind, Filter, StoreError};
use consort_core::{Event, EventData, RunError, Status};
use tokio::sync::mpsc;

use crate::control::cancel_run;
use crate::events::relay::request_events;
use crate::events::{ShownText, TextChunk};
use crate::local_thread::{LocalThread, Notice};
use crate::next_action::find_run_index;
use crate::shared::{Shared, load_history};
use crate::{DispatchError, Message, withdraw_message};

/// Only in case a notification is lost, or the thread's owner is no dispatcher.
const FALLBACK_POLL_INTERVAL: Duration = Duration::from_secs(3);

/// An accepted message. Dropping it changes nothing, unless the message [says so](Message::cancel_when_dropped).
pub struct Ticket {
    shared: Arc<Shared>,
    thread: Arc<LocalThread>,
    message_id: String,
    notices: mpsc::UnboundedReceiver<Notice>,
    cancel_delay: Option<Duration>,
    has_started: bool,
    shown_text: ShownText,
    /// When the thread's status had last been set, if its journal then showed the run as running.
    running_since: Option<SystemTime>,
}

/// What has become of a message.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress {
    /// Its run has started.
    Started,
    /// More text for the user. This and `Event` come only from an execution that the message causes in the ticket's own dispatcher.
    Text(TextChunk),
    /// A tool call or a tool result of an agent that faces the user, or the start or the end of any member's turn.
    /// The end of a turn has that member's text, which may be a draft.
    Event(Arc<Event>),
    /// Its run has stopped.
    Stopped(Box<Report>),
}

impl Ticket {
    /// A ticket for a message that was accepted earlier. It reads the result from the store.
    pub(crate) fn follow_message(shared: Arc<Shared>, message: Message) -> Self {
        let thread = shared.threads.get_or_create_thread(message.get_thread());
        let notices = thread.add_waiter(&message.id);
        thread.notify_waiters(Some(&message.id), &Notice::Changed);
        Self::new(shared, thread, message, notices)
    }

    pub(crate) fn new(
        shared: Arc<Shared>,
        thread: Arc<LocalThread>,
        message: Message,
        notices: mpsc::UnboundedReceiver<Notice>,
    ) -> Self {
        Self {
            shared,
            thread,
            message_id: message.id,
            notices,
            cancel_delay: message.cancel_delay,
            has_started: false,
            shown_text: ShownText::default(),
            running_since: None,
        }
    }

    /// The id of the message's thread.
    pub fn get_thread(&self) -> &str {
        &self.thread.id
    }

    /// The message's id.
    pub fn get_message_id(&self) -> &str {
        &self.message_id
    }

    /// Waits for what happens next. It waits out a failure of the store, as the run does.
    ///
    /// If the run ahead stops to ask a question, the message is withdrawn, and this fails with [`RunError::Waiting`].
    pub async fn wait_for_progress(&mut self) -> Result<Progress, DispatchError> {
        let halt = self.shared.halt.clone();
        let result = halt.run_until_cancelled(self.receive_progress()).await;
        // A result that arrived just before the shutdown is still delivered.
        let result =
            result.or_else(|| std::iter::from_fn(|| self.notices.try_recv().ok()).find_map(convert_ending));
        let result = result.unwrap_or(Err(DispatchError::ShuttingDown));
        self.cancel_delay
            .take_if(|_| !matches!(result, Ok(Progress::Started | Progress::Text(_) | Progress::Event(_))));
        result
    }

    /// Waits for the run to stop. See [`wait_for_progress`](Self::wait_for_progress).
    pub async fn wait_for_report(mut self) -> Result<Report, DispatchError> {
        loop {
            if let Progress::Stopped(report) = self.wait_for_progress().await? {
                return Ok(*report);
            }
        }
    }

    /// What must follow the [`Text`](Progress::Text) so far, for its last message to be `answer`.
    /// `None` if part of an answer was sent, and the model then generated a different one.
    pub fn find_remaining_text(&self, answer: &str) -> Option<TextChunk> {
        self.shown_text.find_remainder(answer)
    }

    fn convert_event(&mut self, event: Arc<Event>) -> Option<Progress> {
        match &event.data {
            EventData::Text { text, is_answer, .. } => {
                return self.shown_text.push_text(event.message_id, text, *is_answer).map(Progress::Text);
            }
            EventData::Retry { .. } => self.shown_text.retract_message(event.message_id),
            EventData::Lagged { .. } => self.shown_text.mark_incomplete(),
            _ => return Some(Progress::Event(event)),
        }
        None
    }

    async fn receive_progress(&mut self) -> Result<Progress, DispatchError> {
        loop {
            let progress = match tokio::time::timeout(FALLBACK_POLL_INTERVAL, self.notices.recv()).await {
                Ok(Some(Notice::Started)) => Some(Progress::Started),
                Ok(Some(Notice::Event(event))) => self.convert_event(event),
                Ok(Some(Notice::Ended(result))) => {
                    return result.map(|report| Progress::Stopped(Box::new(report)));
                }
                Err(_) if self.thread.is_executing() => None,
                // Boxed, so that a waiting ticket does not hold the memory that reading takes.
                _ => match Box::pin(self.read_progress()).await {
                    Err(error) if error.is_transient() => None,
                    progress => progress?,
                },
            };
            match progress {
                Some(Progress::Started) if std::mem::replace(&mut self.has_started, true) => {}
                Some(progress) => return Ok(progress),
                None => {}
            }
        }
    }

    /// The journal is read only if the message has left the inbox, and the thread's status has been set since the last read.
    async fn read_progress(&mut self) -> Result<Option<Progress>, DispatchError> {
        let (store, thread) = (&*self.shared.store, &*self.thread.id);
        if !self.thread.is_executing() {
            request_events(&self.shared, &self.thread);
        }
        let entries =
            if self.has_started { Vec::new() } else { self.shared.get_inbox()?.list_entries(thread).await? };
        let info = store.list(Filter { id: Some(thread), ..Filter::ALL }).await?.pop();
        let has_entry = |kind, key: &str| {
            entries.iter().any(|entry| entry.kind == kind && (key.is_empty() || entry.key == key))
        };
        if has_entry(EntryKind::Moved, "") {
            return Err(StoreError::Moved(thread.to_owned()).into());
        }
        if has_entry(EntryKind::Message, &self.message_id) {
            let is_blocked =
                info.is_some_and(|info| info.status == Status::Waiting) && !has_entry(EntryKind::Answer, "");
            return match is_blocked && withdraw_message(store, thread, &self.message_id).await.is_ok() {
                true => Err(RunError::Waiting(thread.to_owned()).into()),
                false => Ok(None),
            };
        }
        let running_since = info.filter(|info| info.status == Status::Running).map(|info| info.updated);
        if running_since.is_some() && running_since == self.running_since {
            return Ok(None);
        }
        let history = load_history(store, thread).await?;
        let run = history
            .as_ref()
            .and_then(|history| history.runs().get(find_run_index(history, &self.message_id)?));
        if run.is_none() && has_entry(EntryKind::Answer, &self.message_id) {
            return Ok(None);
        }
        let run = run.ok_or_else(|| DispatchError::Withdrawn(self.message_id.clone()))?;
        self.running_since = running_since;
        Ok(Some(if run.status() == Status::Running {
            Progress::Started
        } else {
            Progress::Stopped(Box::new(Report::of_run(thread, run)?))
        }))
    }
}

fn convert_ending(notice: Notice) -> Option<Result<Progress, DispatchError>> {
    let Notice::Ended(result) = notice else { return None };
    Some(result.map(|report| Progress::Stopped(Box::new(report))))
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.notices.close();
        let (Some(delay), Ok(runtime)) = (self.cancel_delay, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (shared, thread, message_id) =
            (self.shared.clone(), self.thread.clone(), self.message_id.clone());
        runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            let has_joined =
                !thread.list_waiters(Some(&message_id)).is_empty() || shared.events.is_watched(&thread.id);
            if !has_joined && !shared.tasks.is_closed() {
                // The run may have stopped.
                let _ = cancel_run(&shared, &thread.id, Some(&message_id), None).await;
            }
        });
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket")
            .field("thread", &self.thread.id)
            .field("message_id", &self.message_id)
            .finish_non_exhaustive()
    }
}
