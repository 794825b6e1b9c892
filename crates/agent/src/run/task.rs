use consort_llm::{Message, Part, Role};
use serde::{Deserialize, Serialize};

use crate::{ClientTool, Entry};

/// What an agent's run starts with. A string or a [`Message`] is one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The user's message.
    pub parts: Vec<Part>,
    /// A conversation that was held elsewhere, and that this message continues.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Entry>,
    /// Tools that the sender executes, for this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub client_tools: Vec<ClientTool>,
}

impl Task {
    /// Sets [`earlier`](Self::earlier).
    #[must_use]
    pub fn after(self, earlier: Vec<Entry>) -> Self {
        Self { earlier, ..self }
    }

    /// The message's text.
    pub fn text(&self) -> String {
        Message::new(Role::User, self.parts.clone()).text()
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.earlier.into_iter().chain([Entry::User(Message::new(Role::User, self.parts))])
    }
}

impl<T: Into<Message>> From<T> for Task {
    fn from(message: T) -> Self {
        Self { parts: message.into().parts, earlier: Vec::new(), client_tools: Vec::new() }
    }
}
