//! What the user of a conversation is shown of a run while it executes.

use consort_core::{Event, EventData, MessageId, Shape};

/// More text from the agent that faces the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextChunk {
    /// The text.
    pub text: String,
    /// Whether it is the first chunk of a message.
    pub starts_message: bool,
}

impl TextChunk {
    /// The first chunk of a message.
    pub fn start_message(text: String) -> Self {
        Self { text, starts_message: true }
    }
}

/// Tracks the latest message that a ticket has passed on.
#[derive(Default)]
pub(crate) struct ShownText {
    message_id: Option<MessageId>,
    text: String,
    /// Whether any of `text` has been passed on. Leading whitespace alone is held back.
    has_started: bool,
    /// Whether the message is from an agent with no tools, so that it must be all of the reply.
    is_answer: bool,
    /// Some of the answer was lost or is generated again, so the rest must wait for the result.
    is_interrupted: bool,
}

/// Every agent's start and end are visible, and the messages and tool calls of those that face the user.
pub(crate) fn is_visible_to_user(team: &Shape, event: &Event) -> bool {
    match &event.data {
        EventData::Lagged { .. } => true,
        EventData::AgentStart {} | EventData::AgentEnd { .. } | EventData::AgentStopped { .. } => {
            event.path.len() > 1
        }
        EventData::Text { is_message: true, .. }
        | EventData::Retry { .. }
        | EventData::ToolCall { .. }
        | EventData::ToolResult { .. } => event.path.get(1..).is_some_and(|path| team.is_user_facing(path)),
        _ => false,
    }
}

impl ShownText {
    pub(crate) fn push_text(
        &mut self,
        message_id: Option<MessageId>,
        text: &str,
        is_answer: bool,
    ) -> Option<TextChunk> {
        if self.is_interrupted {
            return None;
        } else if message_id != self.message_id {
            *self = Self { message_id, is_answer, ..Self::default() };
        }
        self.text.push_str(text);
        if self.has_started {
            return Some(TextChunk { text: text.to_owned(), starts_message: false });
        }
        self.has_started = !text.trim().is_empty();
        self.has_started.then(|| TextChunk { text: self.text.clone(), starts_message: true })
    }

    /// The message with this id is generated again.
    pub(crate) fn retract_message(&mut self, message_id: Option<MessageId>) {
        match message_id == self.message_id {
            true if self.has_started && self.is_answer => self.is_interrupted = true,
            true => *self = Self::default(),
            false => {}
        }
    }

    pub(crate) fn mark_incomplete(&mut self) {
        self.is_interrupted = true;
    }

    /// What must follow for the latest message to be `answer`. `None` if an interrupted answer has changed.
    pub(crate) fn find_remainder(&self, answer: &str) -> Option<TextChunk> {
        let shown = if self.has_started { &*self.text } else { "" };
        // A provider may trim the reply that it has streamed.
        let rest = answer.strip_prefix(shown).or((answer.trim() == shown.trim()).then_some(""));
        match rest {
            Some(rest) => Some(TextChunk { text: rest.to_owned(), starts_message: !self.has_started }),
            None if self.is_interrupted && self.is_answer => None,
            None => Some(TextChunk { text: answer.to_owned(), starts_message: true }),
        }
    }
}
