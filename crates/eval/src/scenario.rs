//! One situation to put an agent in.

use std::collections::BTreeMap;
use std::sync::Arc;

use consort_agent::{Question, ToolQuestion};
use consort_llm::Message;
use serde::Serialize;
use serde_json::Value;

use crate::recorded::Recording;
use crate::{Expect, Mock};

/// A conversation with a simulated user or with fixed messages, a one-turn [case](Self::case), or a
/// conversation that [has already happened](crate::read_transcripts).
// Its serialised form is hashed into stored fingerprints, so a new field is omitted while it has its default.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Scenario {
    pub(crate) name: String,
    pub(crate) persona: String,
    pub(crate) goals: Vec<String>,
    pub(crate) behavior: Behavior,
    pub(crate) opening: Option<String>,
    pub(crate) context: Option<Value>,
    pub(crate) answers: BTreeMap<String, Value>,
    pub(crate) expect: Expect,
    pub(crate) is_case: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) messages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) history: Vec<Message>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) mocks: Vec<Mock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recording: Option<Arc<Recording>>,
    #[serde(skip)]
    pub(crate) is_required: bool,
}

/// How a simulated user writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Behavior {
    /// Polite and cooperative.
    #[default]
    Friendly,
    /// Curt, and pressing for a quick result.
    Impatient,
    /// Unsure, and asking for things to be explained.
    Confused,
    /// Precise, and wanting details.
    Technical,
    /// Informal and brief.
    Casual,
}

impl Scenario {
    /// A conversation. It needs a [`goal`](Self::goal), or fixed [`messages`](Self::messages).
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// One message and its reply, with no simulated user. It needs a check, or a goal of its suite.
    pub fn case(name: &str, input: &str) -> Self {
        Self { is_case: true, ..Self::new(name).initial_message(input) }
    }

    /// Says who the user is, and what they know.
    pub fn persona(self, persona: &str) -> Self {
        Self { persona: persona.to_owned(), ..self }
    }

    /// Adds something that the user wants.
    pub fn goal(mut self, goal: &str) -> Self {
        self.goals.push(goal.to_owned());
        self
    }

    /// Sets how the user writes.
    pub fn behavior(self, behavior: Behavior) -> Self {
        Self { behavior, ..self }
    }

    /// Sets the first message. Otherwise the simulated user writes it.
    pub fn initial_message(self, message: &str) -> Self {
        Self { opening: Some(message.to_owned()), ..self }
    }

    /// Sets all of the user's messages, so that no user is simulated.
    pub fn messages(self, messages: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { messages: messages.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the conversation before the first message. The team sees it, and checks and the judge do not.
    pub fn history(self, history: Vec<Message>) -> Self {
        Self { history, ..self }
    }

    /// Adds a mock, which is tried before the suite's.
    pub fn mock(mut self, mock: Mock) -> Self {
        self.mocks.push(mock);
        self
    }

    /// Sets whether the gate is missed unless all of its trials pass.
    pub fn required(self, is_required: bool) -> Self {
        Self { is_required, ..self }
    }

    /// Sets the thread's [context](consort_core::Runner::context).
    pub fn context(self, context: Value) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Answers every question of one kind, such as `approval`. A question with no answer fails the trial.
    ///
    /// For a question about a tool call, `answer` may be an object with an answer for each tool.
    pub fn answer(mut self, kind: &str, answer: impl Into<Value>) -> Self {
        self.answers.insert(kind.to_owned(), answer.into());
        self
    }

    /// Sets what must hold when the conversation is over.
    pub fn expect(self, expect: Expect) -> Self {
        Self { expect, ..self }
    }

    /// Unique in its suite. Results are compared by it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every mistake in it.
    pub fn problems(&self) -> Vec<String> {
        let is_blank = |text: &String| text.trim().is_empty();
        let mut problems = self.expect.list_problems();
        if is_blank(&self.name) {
            problems.push("it needs a name".into());
        }
        if self.opening.iter().chain(&self.messages).any(is_blank) {
            problems.push("a message is empty".into());
        }
        if self.opening.is_some() && !self.messages.is_empty() {
            problems.push("it has both `initial_message` and `messages`; keep one".into());
        }
        for (kind, answer) in &self.answers {
            let Some(question) = ToolQuestion::from_kind(kind) else { continue };
            let answers = match answer.as_object().filter(|_| is_keyed_by_tool(question, answer)) {
                Some(answers) => answers.values().collect(),
                None => vec![answer],
            };
            let errors = answers.into_iter().filter_map(|answer| question.check_answer(answer).err());
            problems.extend(errors.map(|error| format!("for `{kind}`, {error}")));
        }
        problems.iter().map(|problem| format!("scenario `{}`: {problem}", self.name)).collect()
    }

    /// Whether a model plays its user.
    pub fn is_simulated(&self) -> bool {
        !self.is_case && self.messages.is_empty() && self.recording.is_none()
    }

    /// A scenario that answers `in_doubt` is testing what the team does after a tool's timeout.
    pub(crate) fn expects_doubt(&self) -> bool {
        self.answers.contains_key("in_doubt")
    }

    pub(crate) fn find_answer(&self, question: &Question) -> Option<&Value> {
        let answer = self.answers.get(&question.kind)?;
        let Some(kind) = ToolQuestion::from_kind(&question.kind) else { return Some(answer) };
        let tool_answer = question.payload["tool"].as_str().and_then(|tool| answer.get(tool));
        tool_answer.or((!is_keyed_by_tool(kind, answer)).then_some(answer))
    }
}

/// An object that answers an approval can also be the arguments to use instead.
fn is_keyed_by_tool(kind: ToolQuestion, answer: &Value) -> bool {
    let is_keyword = |value: &Value| value.is_string() && kind.check_answer(value).is_ok();
    answer
        .as_object()
        .is_some_and(|answers| kind != ToolQuestion::Approval || answers.values().any(is_keyword))
}

impl Behavior {
    /// Each, under its name in files.
    pub const ALL: [(&str, Self); 5] = [
        ("friendly", Self::Friendly),
        ("impatient", Self::Impatient),
        ("confused", Self::Confused),
        ("technical", Self::Technical),
        ("casual", Self::Casual),
    ];

    pub(crate) fn direction(self) -> &'static str {
        match self {
            Self::Friendly => "You are friendly, polite and cooperative.",
            Self::Impatient => "You are impatient: curt, and pressing for a quick result.",
            Self::Confused => "You are confused: unsure of terms, and asking for things to be explained.",
            Self::Technical => "You are technical: precise, and wanting details.",
            Self::Casual => "You are casual: informal and brief.",
        }
    }
}
