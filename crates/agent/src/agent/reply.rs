//! What an agent returns from a turn.

use consort_core::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Assignment, Entry, Transfer};

/// What an agent gives back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// The answer.
    pub text: String,
    /// The answer parsed, where it has a schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// What this turn adds to the conversation, tool calls included.
    pub entries: Vec<Entry>,
    /// The handoff that it makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    /// The work that it gives to others.
    #[serde(skip)]
    pub assignments: Vec<Assignment>,
    /// Its answer to the input's [`FollowUp`](crate::FollowUp), if it gave one.
    #[serde(skip)]
    pub decision: Option<Value>,
    /// Whether its peers are not to see this turn.
    #[serde(skip)]
    pub private: bool,
    /// Whether it ends the turn-taking of its team.
    #[serde(skip)]
    pub stops: bool,
    /// The tokens that its models said they used.
    #[serde(skip)]
    pub tokens: u64,
    /// The condition that ended it, if it did not simply finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// For a team: each member or subtask that answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<MemberOutput>,
    /// For a team: each member or subtask whose failure it tolerated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

impl Reply {
    /// Gives one of the input's targets a task, when asked for a [delegation](crate::ReplyMode::Delegation).
    #[must_use]
    pub fn assign(mut self, worker: &str, task: &str) -> Self {
        self.assignments.push(Assignment::new(worker, "", task));
        self
    }

    /// Keeps this turn from the peers in a swarm.
    #[must_use]
    pub fn private(self) -> Self {
        Self { private: true, ..self }
    }

    /// Makes this a stop message: the team whose turn it is takes no more.
    #[must_use]
    pub fn stop(self) -> Self {
        Self { stops: true, ..self }
    }

    /// Passes control to one of the input's targets.
    #[must_use]
    pub fn transfer_to(self, agent: &str, reason: &str) -> Self {
        Self { transfer: Some(Transfer::new(agent, reason)), ..self }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// What one member or subtask of a team answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemberOutput {
    /// The member's name.
    pub name: String,
    /// The subtask's id, or else the member's name.
    pub id: String,
    /// What it was asked.
    pub input: String,
    /// What it answered.
    pub output: String,
    /// The answer parsed, where it has a schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Whether it was kept from the other members of a swarm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
}

/// A member or subtask that failed, in a team that continued.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The member's name.
    pub agent: String,
    /// The subtask's id, or else the member's name.
    pub id: String,
    /// What went wrong.
    pub error: String,
}

impl MemberOutput {
    /// For patterns.
    pub fn new(name: &str, id: &str, input: &str, reply: &Reply) -> Self {
        let (name, id, input) = (name.to_owned(), id.to_owned(), input.to_owned());
        Self { name, id, input, output: reply.text.clone(), data: reply.data.clone(), private: reply.private }
    }
}

impl Failure {
    /// For patterns. The error need not name the member again.
    pub fn new(agent: &str, id: &str, error: &Error) -> Self {
        let error = error.to_string();
        let error = error.strip_prefix(&format!("{agent}: ")).unwrap_or(&error).to_owned();
        Self { agent: agent.to_owned(), id: id.to_owned(), error }
    }
}
