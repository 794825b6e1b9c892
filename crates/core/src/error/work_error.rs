//! The error that nodes, effects and agents return.

use std::any::Any;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ErrorCode;

/// The result of a node, an effect or an agent.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a piece of work did not finish. `?` makes one from any standard error, or from an `anyhow::Error`.
///
/// It holds a code and a message, and no source to downcast: an error read back from the journal
/// must be the same as the live one, or a resumed run could take another branch.
#[derive(Clone)]
pub struct Error(Box<Details>);

/// A short code for programs, and a message for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Reason {
    /// The kind of failure or the name of the limit, such as `panic` or `step_limit`.
    pub code: String,
    /// What happened, and what to do about it.
    pub message: String,
}

impl Error {
    /// A failure with a code that callers can match on.
    pub fn new(code: impl AsRef<str>, message: impl Display) -> Self {
        Self::create(None, code.as_ref(), message)
    }

    /// A failure with the code `error`.
    pub fn msg(message: impl Display) -> Self {
        Self::new(ErrorCode::Unspecified, message)
    }

    /// Ends the run as [`Outcome::Limit`](crate::Outcome::Limit) when an effect or a node returns it.
    /// Elsewhere use [`Context::limit`](crate::Context::limit), which no caller can swallow.
    pub fn limit(name: &str, message: impl Display) -> Self {
        Self::create(Some(Halt::Limit), name, message)
    }

    /// A failure for a caught panic.
    pub fn panicked(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::new(ErrorCode::Panic, format_args!("panicked: {}", text.unwrap_or("no message")))
    }

    /// Puts `context` in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.reason.message = format!("{context}: {}", self.0.reason.message);
        self
    }

    /// The kind of failure, or the name of the limit.
    pub fn code(&self) -> &str {
        &self.0.reason.code
    }

    /// The code and the message.
    pub fn reason(&self) -> &Reason {
        &self.0.reason
    }

    /// Whether this is a failure with `code`, such as an [`ErrorCode`] or a model's kind of error.
    pub fn has_code(&self, code: impl AsRef<str>) -> bool {
        !self.is_halt() && self.code() == code.as_ref()
    }

    /// Whether this is a [`Halt`]: something to pass up, never to retry.
    pub fn is_halt(&self) -> bool {
        self.0.halt.is_some()
    }

    /// `None` for a failure.
    pub fn get_halt(&self) -> Option<Halt> {
        self.0.halt
    }

    pub(crate) fn create(halt: Option<Halt>, code: &str, message: impl Display) -> Self {
        let reason = Reason { code: code.to_owned(), message: message.to_string() };
        Self(Box::new(Details { halt, reason, effects: Vec::new() }))
    }

    pub(crate) fn cancelled() -> Self {
        Self::create(Some(Halt::Cancelled), "cancelled", "the run was cancelled")
    }

    pub(crate) fn in_effect(reason: Reason, path: String) -> Self {
        Self(Box::new(Details { halt: None, reason, effects: vec![path] }))
    }

    /// The paths of the effects that failed, if any did.
    pub(crate) fn get_failed_effects(&self) -> &[String] {
        &self.0.effects
    }

    /// This failure together with those of concurrent tasks. It keeps its own code.
    pub(crate) fn merge_with(mut self, others: Vec<Self>) -> Self {
        const MAX_LISTED_ERRORS: usize = 20;
        let omitted_count = others.len().saturating_sub(MAX_LISTED_ERRORS);
        for (index, other) in others.into_iter().enumerate() {
            if index < MAX_LISTED_ERRORS {
                self.0.reason.message += &format!("; {other}");
            }
            self.0.effects.extend(other.0.effects);
        }
        if omitted_count > 0 {
            self.0.reason.message += &format!("; and {omitted_count} more");
        }
        self
    }
}

#[derive(Clone)]
struct Details {
    halt: Option<Halt>,
    reason: Reason,
    effects: Vec<String>,
}

/// What stops a run that has not failed. Of several in one run, the last in this list decides its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Halt {
    /// A limit or a budget was reached.
    Limit,
    /// A question has no answer yet.
    Waiting,
    /// The run was [rejected](crate::Context::reject).
    Rejected,
    /// The run was cancelled.
    Cancelled,
}

impl<'a, E: Into<Box<dyn std::error::Error + 'a>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::msg(message)
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        Box::new(error.0.reason)
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::new(error.0.reason)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.reason.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.code())
    }
}
