//! How a run ends.

use std::fmt;

use crate::stored_names::REJECTED;
use crate::{Question, Reason, Status};

/// How a run ended. All but [`Done`](Self::Done) and [`Rejected`](Self::Rejected) can be resumed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "a run may have stopped before it was done"]
pub enum Outcome<T> {
    /// It finished.
    Done(T),
    /// A guard rejected it, with this explanation. Its status is done, with the reason `rejected`.
    Rejected(String),
    /// It needs answers to these questions.
    Waiting(Vec<Question>),
    /// It reached the limit that the reason's code names.
    Limit(Reason),
    /// It was cancelled.
    Cancelled,
    /// It failed.
    Failed(Reason),
}

/// The error of [`Outcome::done`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct NotDone {
    /// How it ended instead.
    pub status: Status,
    /// Why.
    pub reason: Reason,
}

impl<T> Outcome<T> {
    /// The output, for callers to whom any other outcome is an error.
    pub fn done(self) -> Result<T, NotDone> {
        match self {
            Self::Done(output) => Ok(output),
            other => Err(NotDone { status: other.status(), reason: other.reason() }),
        }
    }

    /// The outcome without its contents.
    pub fn status(&self) -> Status {
        match self {
            Self::Done(_) | Self::Rejected(_) => Status::Done,
            Self::Waiting(_) => Status::Waiting,
            Self::Limit(_) => Status::Limit,
            Self::Cancelled => Status::Cancelled,
            Self::Failed(_) => Status::Failed,
        }
    }

    /// The open questions; none unless the run is waiting.
    pub fn questions(&self) -> &[Question] {
        match self {
            Self::Waiting(questions) => questions,
            _ => &[],
        }
    }

    /// What ended the run.
    pub fn reason(&self) -> Reason {
        let (code, message) = match self {
            Self::Limit(reason) | Self::Failed(reason) => return reason.clone(),
            Self::Done(_) => ("finished", "the run finished"),
            Self::Rejected(explanation) => (REJECTED, &**explanation),
            Self::Waiting(_) => ("waiting", "the run is waiting for an answer"),
            Self::Cancelled => ("cancelled", "the run was cancelled"),
        };
        Reason { code: code.to_owned(), message: message.to_owned() }
    }
}

impl fmt::Display for NotDone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Status::Done => write!(f, "the run was rejected: {}", self.reason),
            status => write!(f, "the run is not done ({status}): {}", self.reason),
        }
    }
}
