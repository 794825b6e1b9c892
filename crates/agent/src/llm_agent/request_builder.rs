//! Builds a request from the conversation, compacted if it exceeds the context window, and sends it.

use consort_core::{Context, Error, EventData, Result};
use consort_llm::{ErrorKind, Message, ModelError, Request};

use super::config::AgentConfig;
use super::summary;
use crate::conversation::compaction::{BYTES_PER_TOKEN, CompactionPlan};
use crate::conversation::transcript::mark_optional;
use crate::model_call::{ModelCaller, StreamMode, Validator};
use crate::stored_names::path;
use crate::{Compaction, Input, RejectOversizedTask, ReplyMode, Transcript};

pub(super) struct RequestBuilder<'a> {
    agent: &'a AgentConfig,
    pub(super) caller: ModelCaller<'a>,
    /// The bytes that a request may have, as the model says or an overflow has shown.
    max_request_bytes: Option<usize>,
    /// An agent that only routes or delegates need not read the task's attachments itself.
    are_attachments_optional: bool,
}

impl<'a> RequestBuilder<'a> {
    pub(super) fn new(agent: &'a AgentConfig, input: &Input) -> Self {
        Self {
            agent,
            caller: ModelCaller::with_step_limit(&*agent.model, agent.max_steps),
            max_request_bytes: agent.model.context_window().map(convert_to_bytes),
            are_attachments_optional: matches!(
                input.reply_mode,
                ReplyMode::Decision { .. } | ReplyMode::Delegation
            ),
        }
    }

    /// `template` is the request without its messages. After an overflow, this compacts and tries once more.
    pub(super) async fn send_request(
        &mut self,
        template: Request,
        transcript: &Transcript,
        stream: StreamMode,
        validator: &Validator<'_>,
        cx: &mut Context,
    ) -> Result<Message> {
        let input_hash = self.hash_input(&template, transcript)?;
        if let Some(input_hash) = input_hash
            && let Some(reply) = self.caller.reuse_recorded_reply(input_hash, cx)?
        {
            return Ok(reply);
        }
        self.caller.input_hash = input_hash;
        let request = self.build_request(template.clone(), transcript, cx).await?;
        let size = request.messages.iter().map(Message::size).sum::<usize>();
        // Recorded, because how a task was divided must not change with the window.
        if cx.extension::<RejectOversizedTask>().is_some()
            && transcript.entries().nth(1).is_none()
            && cx.remember(path::TASK_OVERFLOWS, || {
                self.max_request_bytes.is_some_and(|max_request_bytes| request.size() > max_request_bytes)
            })?
        {
            return Err(Error::new(ErrorKind::Overflow.code(), "the task is larger than its model's window"));
        }
        let overflow = match self.caller.call_with_validation(request, stream, validator, cx).await {
            Err(error) if error.has_code(ErrorKind::Overflow) => error,
            reply => return reply,
        };
        // The estimate was wrong or there was none, so the limit is set low.
        let halved_size = template.size() + size / 2;
        let model_error = ModelError::from_stored(overflow.code(), &overflow.reason().message);
        let window = model_error.and_then(|error| error.get_context_window());
        self.max_request_bytes =
            Some(window.map_or(halved_size, |window| halved_size.min(convert_to_bytes(window) * 3 / 4)));
        let request = self.build_request(template, transcript, cx).await?;
        if request.messages.iter().map(Message::size).sum::<usize>() >= size {
            return Err(overflow);
        }
        self.caller.call_with_validation(request, stream, validator, cx).await
    }

    /// A hash of all that a request is built from. `None` if building it may call a model for a summary.
    fn hash_input(&self, template: &Request, transcript: &Transcript) -> Result<Option<u64>> {
        if self.agent.compaction == Compaction::Summarize && self.max_request_bytes.is_some() {
            return Ok(None);
        }
        let team_members: Vec<_> = transcript.get_team_members().collect();
        // Another release may render the same conversation differently.
        let input = (
            env!("CARGO_PKG_VERSION"),
            template,
            transcript.compute_hash(),
            &self.agent.name,
            team_members,
            self.max_request_bytes,
        );
        Ok(Some(xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&input)?)))
    }

    async fn build_request(
        &self,
        template: Request,
        transcript: &Transcript,
        cx: &mut Context,
    ) -> Result<Request> {
        let mut request = self.add_messages(template, transcript, cx).await?;
        if self.are_attachments_optional {
            request.messages.iter_mut().flat_map(|message| &mut message.parts).for_each(mark_optional);
        }
        Ok(request)
    }

    async fn add_messages(
        &self,
        mut template: Request,
        transcript: &Transcript,
        cx: &mut Context,
    ) -> Result<Request> {
        let (speaker, view) = (&self.agent.name, transcript.view(&self.agent.name));
        let max_request_bytes =
            self.max_request_bytes.map(|max_request_bytes| max_request_bytes.saturating_sub(template.size()));
        let Some(max_request_bytes) = max_request_bytes
            .filter(|max_request_bytes| view.iter().map(Message::size).sum::<usize>() > *max_request_bytes)
        else {
            template.messages = view;
            return Ok(template);
        };
        let summarises = self.agent.compaction == Compaction::Summarize;
        let mut plan = CompactionPlan::new(
            transcript,
            speaker,
            if summarises { max_request_bytes * 3 / 4 } else { max_request_bytes },
        );
        let summary = match summarises && plan.left_out() > 0 {
            true => Some(
                Box::pin(summary::summarise(&*self.agent.model, &mut plan, max_request_bytes, cx)).await?,
            ),
            false => None,
        };
        if plan.left_out() + plan.cut_results > 0 {
            cx.send_event(|| EventData::Compacted {
                left_out: plan.left_out(),
                cut_results: plan.cut_results,
                summarized: summary.is_some(),
            });
        }
        template.messages = transcript.replace_entries(plan.into_entries(summary.as_deref())).view(speaker);
        Ok(template)
    }
}

fn convert_to_bytes(tokens: u32) -> usize {
    tokens as usize * BYTES_PER_TOKEN
}
