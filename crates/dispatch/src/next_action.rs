//! Whether to start, resume, report or refuse. It reads nothing but its arguments.

use consort_core::{History, RunError, RunLog, Status};

use crate::stored_names::{ANSWER_LABEL, MESSAGE_LABEL, THREAD_LABEL};
use crate::{DispatchError, Message};

/// After this many attempts that recorded nothing, the work is taken to be what ends its processes.
pub(crate) const MAX_ATTEMPTS: usize = 5;

/// What is asked of a thread.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// That this message runs once.
    Message(&'a Message),
    /// That the latest run continues, however it has stopped.
    Resume,
    /// That the latest run continues if it was interrupted. Nobody has asked for it.
    Recover,
}

/// What to do about a [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextAction {
    /// Start a new run.
    Start,
    /// Resume the latest run.
    Resume,
    /// Execute nothing: the run with this index has the result.
    Report(usize),
    /// An earlier message's run is unfinished, and comes first.
    Queue,
    /// End the latest run as failed, with [`create_crash_error`](Self::create_crash_error).
    Fail,
}

impl NextAction {
    /// The reason of a run that is ended by [`Fail`](Self::Fail).
    pub fn create_crash_error() -> consort_core::Error {
        consort_core::Error::new(
            "crashed",
            format_args!(
                "its process ended {MAX_ATTEMPTS} times before the run made any progress; check the logs, and resume it"
            ),
        )
    }
}

/// `history` is `None` for a thread that has not begun.
pub fn decide_next_action(
    history: Option<&History>,
    request: Request<'_>,
) -> Result<NextAction, DispatchError> {
    let Some((history, latest_run)) = history.and_then(|history| Some((history, history.runs().last()?)))
    else {
        return Ok(NextAction::Start);
    };
    let (latest_index, thread) = (history.runs().len() - 1, || history.thread().to_owned());
    let message = match (request, latest_run.status()) {
        (Request::Message(message), _) => message,
        (Request::Resume, Status::Abandoned) => return Err(RunError::Abandoned(thread()).into()),
        (Request::Resume, Status::Done) => return Ok(NextAction::Report(latest_index)),
        (Request::Recover, Status::Running)
            if latest_run.count_resumes_without_progress() >= MAX_ATTEMPTS =>
        {
            return Ok(NextAction::Fail);
        }
        (Request::Resume, _) | (Request::Recover, Status::Running) => return Ok(NextAction::Resume),
        (Request::Recover, _) => return Ok(NextAction::Report(latest_index)),
    };
    message.check_context(history)?;
    if let Some(index) = find_run_index(history, &message.id) {
        if history.runs()[index].label(MESSAGE_LABEL) == Some(&message.id) {
            message.check_is_retry(&history.runs()[index].input()?)?;
        }
        let can_resume =
            index == latest_index && matches!(latest_run.status(), Status::Cancelled | Status::Failed);
        return Ok(if can_resume && message.resumes_stopped_run {
            NextAction::Resume
        } else {
            NextAction::Report(index)
        });
    }
    match latest_run.status() {
        Status::Waiting => Err(RunError::Waiting(thread()).into()),
        _ if is_dispatched(history) => Ok(NextAction::Queue),
        _ => Ok(NextAction::Start),
    }
}

/// The index of the run that the message with this id started or answered.
pub(crate) fn find_run_index(history: &History, message_id: &str) -> Option<usize> {
    history.runs().iter().rposition(|run| list_message_ids(run).any(|id| id == message_id))
}

/// The messages that answered the run, latest first, and the one that started it.
pub(crate) fn list_message_ids(run: &RunLog) -> impl Iterator<Item = &str> {
    run.list_label_values(ANSWER_LABEL).chain(run.label(MESSAGE_LABEL))
}

/// Whether the latest run is running, and a dispatcher's to finish. A fork's or a command's is not.
pub fn is_dispatched(history: &History) -> bool {
    history.runs().last().is_some_and(|run| {
        run.status() == Status::Running && run.label(THREAD_LABEL) == Some(history.thread())
    })
}
