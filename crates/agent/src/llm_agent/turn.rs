//! One turn of a plain agent, in each `ReplyMode`.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{Context, Error, Result, Shape};
use consort_llm::{Message, Request, Role, Schema, ToolChoice};
use serde_json::{Value, json};

use super::available_tools::AvailableTools;
use super::config::AgentConfig;
use super::request_builder::RequestBuilder;
use crate::model_call::{Defect, StreamMode};
use crate::run::notes;
use crate::stored_names::path;
use crate::tool::{CallerTranscript, ClientTools};
use crate::{Agent, Entry, FollowUp, Input, PromptScope, Reply, ReplyMode, Tool, Transcript};

/// How often in a row a model is told which agents it can transfer to, before such a reply counts as unusable.
const MAX_UNKNOWN_AGENT_REPLIES: u32 = 2;

#[async_trait]
impl Agent for AgentConfig {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        self.description.as_ref().unwrap_or(&self.instructions)
    }

    fn get_public_description(&self) -> String {
        self.description.clone().unwrap_or_default()
    }

    fn shape(&self) -> Shape {
        let mut shape = Shape::new("agent", &self.name);
        shape.streams_messages = self.output_guard.is_none() && self.output.is_none();
        shape
    }

    fn describe_configuration(&self) -> String {
        format!("{} {}", self.model.id(), self.instructions)
    }

    fn list_tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.spec().name.as_str()).collect()
    }

    fn has_tools(&self) -> bool {
        !self.tools.is_empty() || !self.toolsets.is_empty()
    }

    fn check_context(&self, context: &Value) -> Result<()> {
        self.context_checks
            .iter()
            .try_for_each(|check| check(context).map_err(|error| error.context(&self.name)))?;
        self.tools.iter().try_for_each(|tool| tool.check_context(context))
    }

    async fn respond(&self, input: Input, mut cx: Context) -> Result<Reply> {
        let agent = self;
        agent.hooks.apply_to_context(&mut cx);
        let instructions = match &agent.render_instructions {
            Some(render) => {
                let now = cx.get_time()?;
                render(&PromptScope { context: cx.thread_context(), task: &input.task(), now })?.into()
            }
            None => Cow::from(&agent.instructions),
        };
        if let Some(guard) = &agent.guard {
            guard
                .enforce_on_input(&*agent.model, &input.transcript.render_task_with_files(), &mut cx)
                .await?;
        }
        let mut turn = Turn {
            agent,
            input: &input,
            instructions,
            request_builder: RequestBuilder::new(agent, &input),
            reply: Reply::default(),
        };
        match &input.reply_mode {
            ReplyMode::Decision { question, schema } => {
                let data = turn.request_decision(question, schema, &mut cx).await?;
                return Ok(Reply { text: data.to_string(), data: Some(data), ..Reply::default() });
            }
            ReplyMode::Contribution(Some(follow_up)) => {
                turn.answer_with_follow_up(follow_up, &mut cx).await?
            }
            _ => turn.run_tool_loop(&mut cx).await?,
        }
        notes::note_turn(&mut cx, &turn.reply.text)?;
        Ok(Reply { tokens: turn.request_builder.caller.token_count, ..turn.reply })
    }
}

struct Turn<'a> {
    agent: &'a AgentConfig,
    input: &'a Input,
    instructions: Cow<'a, str>,
    request_builder: RequestBuilder<'a>,
    reply: Reply,
}

impl Turn<'_> {
    /// Calls the model and its tools, until it answers or passes control to another agent.
    async fn run_tool_loop(&mut self, cx: &mut Context) -> Result<()> {
        let (agent, tools) = (self.agent, self.list_tools(cx).await?);
        if !cx.is_replay() {
            tools.iter().try_for_each(|tool| tool.check_dependencies(cx))?;
        }
        let available = AvailableTools::new(&tools, self.input)?;
        if tools.iter().any(|tool| tool.is_journalled()) {
            cx.provide(CallerTranscript(self.input.transcript.clone()));
        }
        let stream_mode = if agent.output_guard.is_some() {
            StreamMode::Buffered
        } else if available.specs.is_empty() && agent.output.is_none() {
            StreamMode::Answer
        } else {
            StreamMode::Message
        };
        let instructions = available.extend_instructions(&self.instructions);
        let mut tool_choice = if self.is_choice_due(&available) {
            available.resolve_choice(&agent.tool_choice)?
        } else {
            ToolChoice::Auto
        };
        let mut unknown_agent_replies = 0;
        loop {
            let mut request = Request::default().instructions(&instructions).tools(available.specs.clone());
            request.schema.clone_from(&agent.output);
            let tool_choice = std::mem::take(&mut tool_choice);
            request.tool_choice = tool_choice.clone();
            let validator = |message: &Message| match message.calls().next() {
                _ if let Some(requirement) = tool_choice.describe_requirement() => {
                    let is_met = message.calls().any(|call| tool_choice.allows_tool(&call.name));
                    (!is_met).then(|| Defect::Invalid(format!("it must {requirement}")))
                }
                Some(_) if unknown_agent_replies < MAX_UNKNOWN_AGENT_REPLIES => None,
                Some(_) => available.find_unknown_agent_call(message),
                None if agent.output.is_some() => None,
                None => available.find_missing_call(&message.text()),
            };
            let message = self
                .request_builder
                .send_request(request, &self.build_transcript(), stream_mode, &validator, cx)
                .await?;
            unknown_agent_replies =
                available.find_unknown_agent_call(&message).map_or(0, |_| unknown_agent_replies + 1);
            let calls: Vec<_> = message.calls().cloned().collect();
            // A handoff's reason and a worker's task are text for a peer too.
            let texts_for_peers = (calls.iter().filter(|call| available.is_agent_tool(&call.name)))
                .flat_map(|call| ["reason", "task"].map(|key| call.arguments[key].as_str()))
                .flatten()
                .collect();
            self.record_message(message, texts_for_peers, stream_mode, cx).await?;
            if calls.is_empty() {
                self.reply.data =
                    agent.output.as_ref().and_then(|_| serde_json::from_str(&self.reply.text).ok());
                return Ok(());
            }
            let removed_tools = &self.request_builder.caller.removed_tools;
            let results =
                available.execute_calls(&agent.name, &calls, removed_tools, &mut self.reply, cx).await?;
            let direct_answer = available.find_direct_answer(&results);
            if !results.is_empty() {
                self.reply.entries.push(Entry::said(&agent.name, Message::results(results)));
            }
            if self.reply.transfer.is_some() || !self.reply.assignments.is_empty() {
                return Ok(());
            }
            // An output that misses the agent's schema is left to the model.
            if let Some(answer) = direct_answer
                && let Ok(data) = agent.output.as_ref().map(|schema| schema.parse(&answer)).transpose()
            {
                self.reply.data = data;
                self.request_builder.caller.reply_reporter =
                    Some(cx.create_message_reporter(path::MODEL_CALL));
                return self
                    .record_message(Message::assistant(answer), Vec::new(), StreamMode::Buffered, cx)
                    .await;
            }
        }
    }

    /// A supervisor that gets its workers' results continues its turn.
    fn is_choice_due(&self, available: &AvailableTools<'_>) -> bool {
        let is_own_result = |entry: &Entry| matches!(entry, Entry::Said { agent, message } if *agent == self.agent.name && message.role == Role::Tool);
        let continues_turn = matches!(self.input.reply_mode, ReplyMode::Delegation)
            && self.input.transcript.entries().next_back().is_some_and(is_own_result);
        !available.specs.is_empty() && !continues_turn
    }

    /// Makes one call for both, unless the agent has tools or an output schema.
    async fn answer_with_follow_up(&mut self, follow_up: &FollowUp, cx: &mut Context) -> Result<()> {
        let (answer_name, answer_schema) = &follow_up.answer_property;
        let mut properties = serde_json::Map::new();
        if self.agent.has_tools() || self.agent.output.is_some() {
            self.run_tool_loop(cx).await?;
        } else {
            properties.insert(answer_name.clone(), answer_schema.clone());
        }
        properties.extend(follow_up.properties.clone());
        let required: Vec<_> = properties.keys().collect();
        let schema = Schema::unchecked(
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
        );
        let decision = self.request_decision(&follow_up.question, &schema, cx).await?;
        if let Some(text) = decision[answer_name].as_str() {
            self.record_message(Message::assistant(text), Vec::new(), StreamMode::Buffered, cx).await?;
        }
        self.reply.decision = Some(decision);
        Ok(())
    }

    /// One constrained call, with no tools.
    async fn request_decision(&mut self, question: &str, schema: &Schema, cx: &mut Context) -> Result<Value> {
        let instructions = format!("{}\n\n{question}", self.instructions);
        let request = Request::default().instructions(instructions.trim_start()).schema(schema.clone());
        let stream =
            if self.agent.output_guard.is_some() { StreamMode::Buffered } else { StreamMode::ReasoningOnly };
        self.request_builder.caller.required_instructions = Some(question.to_owned());
        let message = self
            .request_builder
            .send_request(request, &self.build_transcript(), stream, &|_| None, cx)
            .await?;
        serde_json::from_str(&message.text()).map_err(Error::from)
    }

    fn build_transcript(&self) -> Transcript {
        self.input.transcript.with(self.reply.entries.iter().cloned())
    }

    async fn list_tools(&self, cx: &mut Context) -> Result<Vec<Arc<dyn Tool>>> {
        let mut tools = self.agent.tools.clone();
        for toolset in
            self.agent.toolsets.iter().filter(|_| !matches!(self.input.reply_mode, ReplyMode::Answer))
        {
            tools.extend(toolset.tools(cx.child(path::TOOL_LISTING)).await?);
        }
        if let Some(client_tools) = cx.extension::<ClientTools>() {
            client_tools.extend_tools(&mut tools, self.input, cx.path());
        }
        Ok(tools)
    }

    /// `stream` is how the message was shown while it was written.
    async fn record_message(
        &mut self,
        message: Message,
        texts_for_peers: Vec<&str>,
        stream: StreamMode,
        cx: &mut Context,
    ) -> Result<()> {
        self.reply.text = message.text();
        let text = Some(&self.reply.text).filter(|text| !text.trim().is_empty());
        if let Some(guard) = &self.agent.output_guard {
            let checked_text =
                text.map(String::as_str).into_iter().chain(texts_for_peers).collect::<Vec<_>>().join("\n\n");
            if !checked_text.trim().is_empty() {
                Box::pin(guard.enforce_on_reply(&*self.agent.model, &checked_text, cx)).await?;
            }
        }
        if let (Some(text), Some(reporter)) = (text, &self.request_builder.caller.reply_reporter)
            && !stream.shows_text()
        {
            reporter.send_event(|| StreamMode::Message.create_text_event(text.clone()));
        }
        let entry = Entry::said(&self.agent.name, message);
        notes::note_entry(cx, &entry).map(|()| self.reply.entries.push(entry))
    }
}
