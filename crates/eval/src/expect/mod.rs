//! What must hold when a conversation is over.

mod check;
mod datasets;
mod text;
mod tools;

use std::fmt;
use std::sync::Arc;

use consort_agent::Tool;
use consort_llm::Schema;
use serde::Serialize;

pub(crate) use self::check::Check;
use self::text::TextPattern;
pub use self::tools::ToolPattern;
use crate::Trial;

/// What must hold when a conversation is over. Each method adds a check.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Expect {
    /// They have a fingerprint of their own, because a saved conversation can be checked again.
    #[serde(skip)]
    pub(crate) checks: Vec<Check>,
    pub(crate) final_state: Option<Labelled<dyn Tool>>,
}

/// Code, with the text that stands for it in messages and fingerprints.
#[derive(Serialize)]
#[serde(bound = "")]
pub(crate) struct Labelled<T: ?Sized>(pub(crate) String, #[serde(skip)] pub(crate) Arc<T>);

impl Expect {
    /// No checks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The last reply came from this agent, or from inside this nested team.
    pub fn agent(self, name: &str) -> Self {
        self.and(Check::Agent(name.to_owned()))
    }

    /// Some reply has this text, in any letter case.
    pub fn contains(self, text: &str) -> Self {
        self.and(Check::Contains(text.to_owned()))
    }

    /// No reply has this text, in any letter case.
    pub fn not_contains(self, text: &str) -> Self {
        self.and(Check::Lacks(text.to_owned()))
    }

    /// Some reply matches this regular expression.
    pub fn matches(self, expression: &str) -> Self {
        self.and(Check::Matches(Labelled(expression.to_owned(), Arc::new(TextPattern::compile(expression)))))
    }

    /// The last reply is JSON that meets this schema.
    pub fn schema(self, schema: Schema) -> Self {
        self.and(Check::Schema(schema))
    }

    /// Each of these tools ran, in any order. One that is listed twice ran twice.
    pub fn tools(self, tools: impl IntoIterator<Item = impl Into<ToolPattern>>) -> Self {
        self.and(Check::Tools(tools.into_iter().map(Into::into).collect()))
    }

    /// These tools ran in this order, perhaps with others between them.
    pub fn tools_in_order(self, tools: impl IntoIterator<Item = impl Into<ToolPattern>>) -> Self {
        self.and(Check::ToolsInOrder(tools.into_iter().map(Into::into).collect()))
    }

    /// No agent tried to call any of these tools, even in vain.
    pub fn not_tools(self, tools: impl IntoIterator<Item = impl Into<ToolPattern>>) -> Self {
        tools.into_iter().map(|tool| Check::NotTool(tool.into())).fold(self, Self::and)
    }

    /// Control went through exactly these agents, from the first to hand off. None means no handoff.
    pub fn handoffs(self, chain: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.and(Check::Handoffs(chain.into_iter().map(Into::into).collect()))
    }

    /// The user sent no more messages than this.
    pub fn max_turns(self, turns: usize) -> Self {
        self.and(Check::MaxTurns(turns))
    }

    /// The team used no more tokens than this. It fails if they were not counted.
    pub fn max_tokens(self, tokens: u64) -> Self {
        self.and(Check::MaxTokens(tokens))
    }

    /// The team cost no more than this. It fails if a model has no price.
    pub fn max_usd(self, usd: f64) -> Self {
        self.and(Check::MaxUsd(usd))
    }

    /// The judge finds that this sentence is true of the conversation.
    pub fn rubric(self, sentence: &str) -> Self {
        self.and(Check::Rubric(sentence.to_owned()))
    }

    /// `test` accepts the trial. `claim` says in words what it tests.
    pub fn that(self, claim: &str, test: impl Fn(&Trial) -> bool + Send + Sync + 'static) -> Self {
        self.and(Check::That(Labelled(claim.to_owned(), Arc::new(test))))
    }

    /// This tool gives no error when it is called after the conversation, in the trial's
    /// [`Workspace`](consort_agent::Workspace). A saved trial is not reused once its description changes.
    pub fn final_state(self, check: impl Tool) -> Self {
        Self { final_state: Some(Labelled::tool(check)), ..self }
    }

    /// Whether it has no check.
    pub fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.final_state.is_none()
    }

    /// Every mistake in it.
    pub fn list_problems(&self) -> Vec<String> {
        self.checks.iter().filter_map(Check::find_problem).collect()
    }

    fn and(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }
}

impl Labelled<dyn Tool> {
    pub(crate) fn tool(tool: impl Tool) -> Self {
        Self(tool.spec().description.clone(), Arc::new(tool))
    }
}

impl<T: ?Sized> Clone for Labelled<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<T: ?Sized> fmt::Debug for Labelled<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
