//! Exit codes, and the errors that end a command.

use std::fmt::Display;

use consort_core::store::StoreError;
use consort_core::{RunError, Status};
use consort_dispatch::DispatchError;
use consort_eval::EvalError;
use consort_team::FileError;

use crate::output::text::tell;

pub(crate) const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
pub(crate) const CANCELLED: u8 = 130;

/// An exit code, or why the command could not be carried out.
pub(crate) type Exit = Result<u8, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    code: u8,
    message: String,
}

pub(crate) fn exit_code(status: Status) -> u8 {
    match status {
        Status::Done => 0,
        Status::Waiting => 3,
        Status::Limit => 4,
        Status::Cancelled => CANCELLED,
        _ => FAILED,
    }
}

impl Failure {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self { code: FAILED, message: message.to_string() }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { code: BAD_USAGE, message: message.to_string() }
    }

    pub(crate) fn print(&self) -> u8 {
        self.message.lines().for_each(|line| tell(format_args!("error: {line}")));
        self.code
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::usage(error)
    }
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Cancelled => {
                Self { code: CANCELLED, message: format!("{error}; the same command goes on") }
            }
            EvalError::BudgetSpent { .. } => {
                Self { code: exit_code(Status::Limit), message: error.to_string() }
            }
            EvalError::Store(_) | EvalError::Delegated(_) => Self::failed(error),
            _ => Self::usage(error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::failed(error)
    }
}

impl From<DispatchError> for Failure {
    fn from(error: DispatchError) -> Self {
        if let DispatchError::Run(error) = error { error.into() } else { Self::usage(error) }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<consort_core::Error> for Failure {
    fn from(error: consort_core::Error) -> Self {
        Self::failed(error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match &error {
            RunError::Store(StoreError::Moved(_)) => Self::usage(error),
            RunError::Store(_) => Self::failed(error),
            RunError::Waiting(thread) => Self::usage(format_args!(
                "{error}: `{}` shows how",
                crate::output::result::resume_command(thread)
            )),
            RunError::NoSuchThread(_) => {
                Self::usage(format_args!("{error}; `consort threads list` shows those that are"))
            }
            _ => Self::usage(error),
        }
    }
}
