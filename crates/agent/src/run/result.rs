//! A report as either an answer or an error.

use std::fmt;
use std::ops::Deref;

use consort_core::{Error, Result, Status};
use consort_llm::ErrorKind;
use serde::de::DeserializeOwned;

use crate::{OpenQuestion, Report};

/// The report of a run that has an answer. It prints as that answer, and dereferences to the [`Report`].
#[derive(Clone, Debug, PartialEq)]
pub struct Completion(Report);

/// Why a run has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunFailure {
    /// A guard rejected the message or the answer.
    #[error("a guard rejected the run: {explanation}")]
    Rejected {
        /// In words for the user.
        explanation: String,
    },
    /// It continues when its questions are [answered](crate::Runner::answer).
    #[error("thread {thread} is waiting for an answer: {}", questions.first().map_or("", |open| &open.question.prompt))]
    Waiting {
        /// The thread's id.
        thread: String,
        /// The open questions.
        questions: Vec<OpenQuestion>,
    },
    /// It failed, reached a limit or was cancelled.
    #[error("thread {thread} stopped as {status}: {message}")]
    Stopped {
        /// The thread's id.
        thread: String,
        /// Which of those it was.
        status: Status,
        /// The name of the limit, or the error's code.
        stop_reason: String,
        /// The cause, and the fix where one is known.
        message: String,
    },
}

impl Report {
    /// The answer, or why there is none.
    pub fn into_result(self) -> Result<Completion, RunFailure> {
        match self.status {
            _ if self.is_rejected() => {
                Err(RunFailure::Rejected { explanation: self.output.unwrap_or_default() })
            }
            Status::Done => Ok(Completion(self)),
            Status::Waiting => Err(RunFailure::Waiting { thread: self.thread, questions: self.waiting }),
            status => Err(RunFailure::Stopped {
                thread: self.thread,
                status,
                message: self.error.unwrap_or_else(|| self.stop_reason.clone()),
                stop_reason: self.stop_reason,
            }),
        }
    }
}

impl Completion {
    /// The answer's text.
    pub fn get_text(&self) -> &str {
        self.0.output.as_deref().unwrap_or_default()
    }

    /// The answer as a `T`, for an agent with that [output type](crate::LlmAgent::output_type).
    pub fn parse_output<T: DeserializeOwned>(&self) -> Result<T> {
        let to_error = |problem: &dyn fmt::Display| {
            let type_name = std::any::type_name::<T>();
            let message = format!(
                "the answer does not deserialise as `{type_name}` ({problem}); give the agent that answers this `output_type`"
            );
            Error::new(ErrorKind::BadOutput, message)
        };
        let data = self.0.data.as_ref().ok_or_else(|| to_error(&"it has no schema"))?;
        T::deserialize(data).map_err(|error| to_error(&error))
    }
}

impl Deref for Completion {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get_text())
    }
}
