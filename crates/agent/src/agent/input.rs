//! What an agent is given for a turn.

use std::sync::Arc;

use consort_llm::Schema;
use serde_json::{Map, Value};

use crate::{HandoffTarget, Transcript};

/// What an agent is given for its turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Input {
    /// The conversation so far.
    pub transcript: Transcript,
    /// The agents that it may pass control to. It need not choose one.
    pub targets: Arc<[HandoffTarget]>,
    /// What is asked of it.
    pub reply_mode: ReplyMode,
}

/// What an agent is asked for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum ReplyMode {
    /// An answer, or a [transfer](crate::Reply::transfer) to one of the targets.
    #[default]
    Turn,
    /// An answer, with no handoff tools. A model then answers the follow-up, if there is one. Any other
    /// agent may return a transfer instead, and make its answer [private](crate::Reply::private).
    Contribution(Option<Arc<FollowUp>>),
    /// An answer, or [assignments](crate::Reply::assignments) for some of the targets. Their results come
    /// back as the results of its calls, before it is asked again.
    Delegation,
    /// An answer from what it has, with no more tools.
    Answer,
    /// [Data](crate::Reply::data) that meets a schema. That is no turn, and no part of the conversation.
    Decision {
        /// What is to be decided, and the options in words.
        question: String,
        /// The valid answers.
        schema: Schema,
    },
}

/// A decision that a model makes after its answer. The result is the reply's [`decision`](crate::Reply::decision).
#[derive(Clone, Debug)]
pub struct FollowUp {
    /// What is to be decided, and the options in words.
    pub question: String,
    /// The schema of each property of the decision.
    pub properties: Map<String, Value>,
    /// The name and the schema of the property in which a model with no tools writes its answer, so
    /// that one call gives both.
    pub answer_property: (String, Value),
}

impl Input {
    /// The text of the user's latest message.
    pub fn task(&self) -> String {
        self.transcript.task()
    }

    /// Sets the agents that it may pass control to.
    #[must_use]
    pub fn with_targets(self, targets: impl Into<Arc<[HandoffTarget]>>) -> Self {
        Self { targets: targets.into(), ..self }
    }

    /// Sets what is asked of it.
    #[must_use]
    pub fn with_reply_mode(self, reply_mode: ReplyMode) -> Self {
        Self { reply_mode, ..self }
    }
}

impl<T: Into<Transcript>> From<T> for Input {
    fn from(transcript: T) -> Self {
        Self { transcript: transcript.into(), ..Self::default() }
    }
}
