use std::path::{Path, PathBuf};

use consort_core::{BuildError, RunError};

/// Why there are no results. What goes wrong in one trial is no such error, but its [`Grade`](crate::Grade).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// The suite has mistakes.
    #[error(transparent)]
    Suite(#[from] BuildError),
    /// A store failed.
    #[error(transparent)]
    Store(#[from] RunError),
    /// A file or a folder cannot be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        problem: String,
    },
    /// A line of a transcript file or of a cassette is malformed.
    #[error("{}:{line}: {problem}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// The line's number, from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The suite's budget is spent. With a larger one, the evaluation resumes.
    #[error(
        "the suite's `budget` stopped the evaluation after {scored_count} of {trial_count} trials: {reason}"
    )]
    BudgetSpent {
        /// Which limit was reached.
        reason: String,
        /// How many trials of the current team have passed or failed.
        scored_count: usize,
        /// How many it has in all.
        trial_count: usize,
    },
    /// Two sets of results, or results and a suite, do not belong together.
    #[error("{0}")]
    Mismatch(String),
    /// A trial could not be run elsewhere.
    #[error("{0}")]
    Delegated(String),
    /// It was cancelled. Run again on the same stores, it goes on where it stopped.
    #[error("the evaluation was cancelled")]
    Cancelled,
}

impl EvalError {
    pub(crate) fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn from_line(path: &Path, line: usize, problem: impl ToString) -> Self {
        Self::Malformed { path: path.to_owned(), line, problem: problem.to_string() }
    }
}

impl From<consort_core::Error> for EvalError {
    fn from(error: consort_core::Error) -> Self {
        Self::Store(error.into())
    }
}

/// The message of `error` with its column, but without its line, which the caller reports.
pub(crate) fn describe_json_error(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column", error.line()), " at column")
}
