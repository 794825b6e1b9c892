use std::fmt;

use serde::{Deserialize, Serialize};

/// The state of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It has no outcome yet: it is executing, or its process died.
    Running,
    /// It finished, or was [rejected](crate::Outcome::Rejected).
    Done,
    /// See [`Outcome::Waiting`](crate::Outcome::Waiting).
    Waiting,
    /// See [`Outcome::Limit`](crate::Outcome::Limit).
    Limit,
    /// See [`Outcome::Cancelled`](crate::Outcome::Cancelled).
    Cancelled,
    /// See [`Outcome::Failed`](crate::Outcome::Failed).
    Failed,
    /// It was abandoned, and cannot be resumed.
    Abandoned,
}

impl Status {
    /// Whether there is nothing left to resume.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Abandoned)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Status {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
