use consort_llm::Message;
use serde::{Deserialize, Serialize};

/// One thing that happened in a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// The user's message.
    User(Message),
    /// An agent's message, or the results of its tool calls.
    Said {
        /// The agent's name.
        agent: String,
        /// What it said.
        message: Message,
    },
    /// Work that only its owner sees in full: a nested team's, or an agent's private work.
    Aside {
        /// The name of the team or the agent.
        owner: String,
        /// What the owner sees.
        entries: Vec<Entry>,
        /// What everyone else sees the owner say. If it is empty, they see nothing.
        text: String,
    },
    /// An agent passed control to another.
    Transferred {
        /// The agent's name.
        from: String,
        /// To whom, and why.
        transfer: Transfer,
    },
}

/// A handoff that an agent made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transfer {
    /// The next agent's name.
    pub to: String,
    /// What it is told about why.
    pub reason: String,
}

impl Transfer {
    /// A transfer to the agent with this name.
    pub fn new(to: &str, reason: &str) -> Self {
        Self { to: to.to_owned(), reason: reason.to_owned() }
    }
}

impl Entry {
    /// An [`Entry::Said`].
    pub fn said(agent: &str, message: Message) -> Self {
        Self::Said { agent: agent.to_owned(), message }
    }

    /// An [`Entry::Aside`].
    pub fn aside(owner: &str, entries: Vec<Entry>, text: String) -> Self {
        Self::Aside { owner: owner.to_owned(), entries, text }
    }

    /// Whether the agent called `name` wrote this entry, or gets control by it.
    pub(crate) fn involves_agent(&self, name: &str) -> bool {
        match self {
            Self::User(_) => false,
            Self::Said { agent, .. } | Self::Aside { owner: agent, .. } => agent == name,
            Self::Transferred { transfer, .. } => transfer.to == name,
        }
    }
}
