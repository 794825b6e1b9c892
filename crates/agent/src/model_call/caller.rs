use consort_core::{Context, EventData, Reporter, Result};
use consort_llm::{ChatModel, Message, Part, Request, Role};

use super::live_call::{LiveCall, MAX_ATTEMPTS, RecordedReply, Verdict};
use super::streaming::StreamMode;
use super::validation::{self, Defect, Validator};
use crate::stored_names::path;

/// Has a model answer one request as an agent's would: recorded, budgeted, streamed as events, and
/// asked again if its reply is empty, cut off or outside the request's schema. A resume finds the
/// reply by the request's messages.
pub async fn call_model(model: &dyn ChatModel, request: Request, cx: &mut Context) -> Result<Message> {
    call_model_checked(model, request, |_| None, cx).await
}

/// As [`call_model`], and asks again if `find_problem` returns one. It is shown every new reply.
pub async fn call_model_checked(
    model: &dyn ChatModel,
    request: Request,
    find_problem: impl Fn(&Message) -> Option<String> + Sync,
    cx: &mut Context,
) -> Result<Message> {
    let find_defect = |message: &Message| find_problem(message).map(Defect::Invalid);
    let mut keyed_context = None;
    if cx.has_content_keys() {
        let detail = (model.id(), &request.instructions, &request.tools, &request.schema);
        keyed_context = Some(cx.create_keyed_child(path::DIRECT_MODEL_CALL, &request.messages, &detail)?);
    }
    let cx = keyed_context.as_mut().unwrap_or(cx);
    ModelCaller::new(model).call_with_validation(request, StreamMode::Text, &find_defect, cx).await
}

/// Makes the model calls of one turn, and counts them against its `max_steps`.
pub(crate) struct ModelCaller<'a> {
    model: &'a dyn ChatModel,
    max_steps: u32,
    step_count: u32,
    /// What its calls reported.
    pub(crate) token_count: u64,
    /// The part of the instructions that no hook may remove. `None` means all of them.
    pub(crate) required_instructions: Option<String>,
    /// The tools that a hook removed from the request of the latest reply.
    pub(crate) removed_tools: Vec<String>,
    /// Has the message id of the latest reply.
    pub(crate) reply_reporter: Option<Reporter>,
    /// To be stored with the next reply. See [`RecordedReply::input_hash`].
    pub(crate) input_hash: Option<u64>,
}

impl<'a> ModelCaller<'a> {
    pub(crate) fn new(model: &'a dyn ChatModel) -> Self {
        Self::with_step_limit(model, u32::MAX)
    }

    pub(crate) fn with_step_limit(model: &'a dyn ChatModel, max_steps: u32) -> Self {
        Self {
            model,
            max_steps,
            step_count: 0,
            token_count: 0,
            required_instructions: Some(String::new()),
            removed_tools: Vec::new(),
            reply_reporter: None,
            input_hash: None,
        }
    }

    /// For a guard or a summary, whose instructions are the framework's.
    pub(crate) fn for_internal_call(model: &'a dyn ChatModel) -> Self {
        Self { required_instructions: None, ..Self::new(model) }
    }

    /// Calls the model until its reply has no defect. The model is told of each one.
    pub(crate) async fn call_with_validation(
        &mut self,
        mut request: Request,
        stream_mode: StreamMode,
        validator: &Validator<'_>,
        cx: &mut Context,
    ) -> Result<Message> {
        let required_instructions =
            self.required_instructions.clone().unwrap_or_else(|| request.instructions.clone());
        let mut call = LiveCall::new(self.model, stream_mode, required_instructions, cx)?;
        let mut attempt = 0;
        loop {
            attempt += 1;
            self.count_step(cx)?;
            call.reporter = cx.create_message_reporter(path::MODEL_CALL);
            let input_hash = self.input_hash.take();
            let get_reply = async || {
                Ok(RecordedReply {
                    input_hash,
                    ..call.get_reply(&request, validator, attempt == MAX_ATTEMPTS).await?
                })
            };
            let RecordedReply { verdict, tokens, removed_tools, .. } =
                cx.run_ordinal_effect(path::MODEL_CALL, &request, get_reply).await?;
            self.token_count = self.token_count.saturating_add(tokens.unwrap_or(0));
            match verdict {
                Verdict::Usable(message) => {
                    (self.removed_tools, self.reply_reporter) = (removed_tools, Some(call.reporter));
                    return Ok(message);
                }
                Verdict::Unusable { message, problem } => {
                    let error = stream_mode.mask_problem(&problem).to_owned();
                    call.reporter.send_event(|| EventData::Retry { attempt, seconds: 0.0, error });
                    request.prefers_schema = validation::is_attempted_answer(&message);
                    append_user_text(
                        &mut request,
                        format!("[Your last reply could not be used: {problem}. Try again.]"),
                    );
                }
            }
        }
    }

    /// The next reply, if it is recorded, valid, and was requested with this `input_hash`.
    pub(crate) fn reuse_recorded_reply(
        &mut self,
        input_hash: u64,
        cx: &mut Context,
    ) -> Result<Option<Message>> {
        let reporter = cx.create_message_reporter(path::MODEL_CALL);
        let is_unchanged = |reply: &RecordedReply| {
            reply.input_hash == Some(input_hash) && matches!(reply.verdict, Verdict::Usable(_))
        };
        let Some(RecordedReply { verdict: Verdict::Usable(message), tokens, removed_tools, .. }) =
            cx.reuse_ordinal_effect(path::MODEL_CALL, is_unchanged)?
        else {
            return Ok(None);
        };
        self.count_step(cx)?;
        self.token_count = self.token_count.saturating_add(tokens.unwrap_or(0));
        (self.removed_tools, self.reply_reporter) = (removed_tools, Some(reporter));
        Ok(Some(message))
    }

    fn count_step(&mut self, cx: &Context) -> Result<()> {
        self.step_count += 1;
        if self.step_count <= self.max_steps {
            return Ok(());
        }
        let (agent, limit) = (cx.path().last().map_or("", String::as_str), self.max_steps);
        Err(cx.limit("max_steps", format_args!("`{agent}` made {limit} model calls in one turn without answering; raise `max_steps`, and resume")))
    }
}

fn append_user_text(request: &mut Request, text: String) {
    match request.messages.last_mut() {
        Some(last) if last.role == Role::User => last.parts.push(Part::Text(text)),
        _ => request.messages.push(Message::user(text)),
    }
}
