//! Calls an agent: its child context, events, span and checks.

use std::fmt;
use std::sync::Arc;

use consort_core::{Context, Error, ErrorCode, EventData, Result, Shape, Work};
use consort_llm::{ChatModel, Message, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use crate::run::notes::{self, PrivateWork};
use crate::run::spans;
use crate::{Agent, Entry, Guard, HandoffTarget, Input, Reply, ReplyMode, Transcript};

/// Any agent. It is cheap to clone, and a [`Runner`](crate::Runner) runs it.
#[derive(Clone)]
pub struct AgentHandle {
    agent: Arc<dyn Agent>,
    description: Option<Arc<str>>,
    shape: Option<Arc<Shape>>,
    guards: Vec<Arc<TeamGuard>>,
}

struct TeamGuard {
    guard: Guard,
    model: Arc<dyn ChatModel>,
}

impl AgentHandle {
    /// Wraps an agent.
    pub fn new(agent: impl Agent) -> Self {
        Self { agent: Arc::new(agent), description: None, shape: None, guards: Vec::new() }
    }

    /// The same agent under another description.
    #[must_use]
    pub fn described(self, description: &str) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// The same agent, drawn and checked on a resume as having this structure: that of a graph which
    /// its function invokes, say.
    #[must_use]
    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape: Some(Arc::new(Shape::renamed(shape.clone(), &shape.kind, self.name()))), ..self }
    }

    /// The same agent or team, but `model` checks each message with `guard` first, whichever member would answer it.
    #[must_use]
    pub fn guarded(mut self, guard: Guard, model: impl ChatModel) -> Self {
        self.guards.push(Arc::new(TeamGuard { guard, model: Arc::new(model) }));
        self
    }

    /// Whether the two are clones of one handle.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.agent, &other.agent)
    }

    /// See [`Agent::name`].
    pub fn name(&self) -> &str {
        self.agent.name()
    }

    /// See [`Agent::description`].
    pub fn description(&self) -> &str {
        self.description.as_deref().unwrap_or(self.agent.description())
    }

    /// See [`Agent::get_public_description`].
    pub fn get_public_description(&self) -> String {
        self.description.as_deref().map_or_else(|| self.agent.get_public_description(), String::from)
    }

    /// See [`Agent::shape`].
    pub fn shape(&self) -> Shape {
        self.shape.as_deref().cloned().unwrap_or_else(|| self.agent.shape())
    }

    /// See [`Agent::list_tool_names`].
    pub fn list_tool_names(&self) -> Vec<&str> {
        self.agent.list_tool_names()
    }

    /// See [`Agent::has_tools`].
    pub fn has_tools(&self) -> bool {
        self.agent.has_tools()
    }

    /// See [`Agent::check_context`].
    pub fn check_context(&self, context: &Value) -> Result<()> {
        self.agent.check_context(context)
    }

    /// Has the agent take a turn, in a child of `cx` that has its name.
    ///
    /// The child is made at once and the future does not borrow `cx`, so several calls can be joined.
    ///
    /// A resume finds the call by its conversation, so calls may come in another order then.
    pub fn call(&self, input: impl Into<Input>, cx: &mut Context) -> Work<Reply> {
        let input = input.into();
        if !cx.has_content_keys() {
            return self.call_in_order(input, cx);
        }
        let question =
            if let ReplyMode::Decision { question, .. } = &input.reply_mode { Some(question) } else { None };
        let key = (input.transcript.compute_hash(), question.is_some());
        match cx.create_keyed_named_child(self.name(), &key, &(self.agent.describe_configuration(), question))
        {
            Ok(cx) => self.start_turn(input, cx),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }

    /// As [`call`](Self::call), but a resume finds it by the number of earlier calls to this agent in `cx`.
    pub(crate) fn call_in_order(&self, input: impl Into<Input>, cx: &mut Context) -> Work<Reply> {
        self.start_turn(input.into(), cx.named(self.name()))
    }

    fn start_turn(&self, input: Input, cx: Context) -> Work<Reply> {
        let (agent, guards) = (self.agent.clone(), self.guards.clone());
        Box::pin(async move {
            let (reporter, span) = (cx.reporter(), spans::create_agent_span(agent.name(), &cx));
            reporter.send_event(|| EventData::AgentStart {});
            let result = take_turn(&*agent, &guards, input, cx).instrument(span.clone()).await;
            if let Err(error) = &result
                && !error.is_halt()
            {
                spans::record_failure(&span, error.code());
            }
            reporter.send_event(|| match &result {
                Ok(reply) => EventData::AgentEnd { text: reply.text.clone() },
                Err(error) => {
                    EventData::AgentStopped { code: error.code().to_owned(), error: error.to_string() }
                }
            });
            result
        })
    }

    /// Has the agent decide something about a conversation. Its answer is constrained to `schema`
    /// and checked against that and against `T`. A model whose answer cannot be used is asked twice more, and then
    /// this fails with the code `invalid_output`.
    pub async fn decide<T: DeserializeOwned>(
        &self,
        about: impl Into<Transcript>,
        question: &str,
        schema: Schema,
        cx: &mut Context,
    ) -> Result<T> {
        let schema = schema.require_type::<T>();
        let reply_mode = ReplyMode::Decision { question: question.to_owned(), schema: schema.clone() };
        let Reply { text, data, .. } = self.call(Input::from(about).with_reply_mode(reply_mode), cx).await?;
        let answer = data.map_or(text, |data| data.to_string());
        schema.parse(&answer).map_err(|error| Error::new(error.kind.code(), error).context(self.name()))
    }
}

impl<A: Agent> From<A> for AgentHandle {
    fn from(agent: A) -> Self {
        Self::new(agent)
    }
}

impl fmt::Debug for AgentHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AgentHandle").field(&self.name()).finish()
    }
}

async fn take_turn(
    agent: &dyn Agent,
    guards: &[Arc<TeamGuard>],
    input: Input,
    mut cx: Context,
) -> Result<Reply> {
    for TeamGuard { guard, model } in guards.iter().map(Arc::as_ref) {
        // Boxed, so that an agent with no guard does not hold the memory for it.
        Box::pin(guard.enforce_on_input(&**model, &input.transcript.render_task_with_files(), &mut cx))
            .await?;
    }
    let (targets, reporter) = (input.targets.clone(), cx.reporter());
    let is_turn = !matches!(input.reply_mode, ReplyMode::Decision { .. });
    let is_private_work = cx.extension::<PrivateWork>().is_some();
    let mut reply = agent.respond(input, cx).await?;
    check_targets(agent.name(), &reply, &targets)?;
    // An `impl Agent` that returns only text has not added its turn to the conversation.
    if is_turn && reply.entries.is_empty() && !reply.text.is_empty() && !reply.private {
        let entry = Entry::said(agent.name(), Message::assistant(&reply.text));
        notes::note_final_turn(&reporter, &entry, &reply.text, is_private_work)?;
        reply.entries.push(entry);
    }
    Ok(reply)
}

fn check_targets(agent: &str, reply: &Reply, targets: &[HandoffTarget]) -> Result<()> {
    let transfers = reply.transfer.iter().map(|transfer| &transfer.to);
    let mut names = transfers.chain(reply.assignments.iter().map(|assignment| &assignment.member));
    let Some(name) = names.find(|name| !targets.iter().any(|target| target.to == **name)) else {
        return Ok(());
    };
    let targets = targets.iter().map(|target| &*target.to).collect::<Vec<_>>().join(", ");
    let message =
        format!("agent `{agent}` transferred to `{name}`, which is not among its targets: [{targets}]");
    Err(Error::new(ErrorCode::Route, message))
}
