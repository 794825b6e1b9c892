//! A model call that has no recorded reply: its hooks, its budget, its log entry and its validation.

use std::borrow::Cow;
use std::sync::Arc;

use consort_core::{CallKind, CallMetrics, Context, Error, EventData, Reporter, Result};
use consort_llm::{ChatModel, ErrorKind, Message, ModelError, Request, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::request_log::{CallNote, RequestLog};
use super::streaming::{self, StreamMode};
use super::validation::{self, Defect, Validator};
use crate::policy::budget::Meter;
use crate::policy::hook::ActiveHooks;
use crate::run::notes;
use crate::stored_names::note;
use crate::{Interceptor, find_interceptor};

/// How many times a model is asked for one valid reply.
pub(super) const MAX_ATTEMPTS: u32 = 3;

/// The value of the effect. The verdict is stored with the reply, so that a resumed run takes the same path.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedReply {
    pub(super) verdict: Verdict,
    pub(super) tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) removed_tools: Vec<String>,
    /// The id of its request in the request log.
    #[serde(default, rename = "request", skip_serializing_if = "Option::is_none")]
    pub(crate) request_id: Option<u64>,
    /// A hash of all that the request was built from. While that is the same, it need not be built again.
    #[serde(default, rename = "input", skip_serializing_if = "Option::is_none")]
    pub(super) input_hash: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Usable(Message),
    Unusable { message: Message, problem: String },
}

pub(super) struct LiveCall<'a> {
    model: &'a dyn ChatModel,
    stream_mode: StreamMode,
    pub(super) reporter: Reporter,
    /// The run's own, and one that it shares.
    meters: [Option<Arc<Meter>>; 2],
    hooks: Option<ActiveHooks>,
    interceptor: Option<Arc<dyn Interceptor>>,
    request_log: Option<Arc<RequestLog>>,
    required_instructions: String,
}

impl<'a> LiveCall<'a> {
    pub(super) fn new(
        model: &'a dyn ChatModel,
        stream_mode: StreamMode,
        required_instructions: String,
        cx: &Context,
    ) -> Result<Self> {
        Ok(Self {
            model,
            stream_mode,
            reporter: cx.reporter(),
            meters: [Meter::get_for_run(cx)?, cx.extension()],
            hooks: ActiveHooks::from_context(cx),
            interceptor: find_interceptor(cx),
            request_log: RequestLog::get_for_run(cx)?,
            required_instructions,
        })
    }

    pub(super) async fn get_reply(
        &self,
        request: &Request,
        validator: &Validator<'_>,
        is_last_attempt: bool,
    ) -> Result<RecordedReply> {
        let (mut sent_request, mut removed_tools) = (Cow::Borrowed(request), Vec::new());
        if let Some(hooks) = &self.hooks {
            sent_request =
                Cow::Owned(hooks.before_model(request.clone(), &self.required_instructions).await?);
            let is_removed = |name: &String| !sent_request.tools.iter().any(|tool| tool.name == *name);
            removed_tools.extend(request.tools.iter().map(|tool| tool.name.clone()).filter(is_removed));
        }
        let (Response { mut message, finish, usage, .. }, request_id) =
            self.send_request(&sent_request).await?;
        let schema = request.schema.as_ref();
        if schema.is_some() {
            validation::unwrap_fenced_json(&mut message);
        }
        let verdict = match validation::find_standard_defect(&message, finish, schema).or(validator(&message))
        {
            None => Verdict::Usable(message),
            Some(Defect::Suspected(_)) if is_last_attempt => Verdict::Usable(message),
            // An error and not a value, so that a resumed run calls the model again.
            Some(Defect::Invalid(problem)) if is_last_attempt => {
                let (id, problem) = (self.model.id(), self.stream_mode.mask_problem(&problem));
                let message = format_args!("{id} gave no usable reply in {MAX_ATTEMPTS} tries: {problem}");
                return Err(Error::new(ErrorKind::BadOutput, message));
            }
            Some(Defect::Invalid(problem) | Defect::Suspected(problem)) => {
                notes::log_retry(&self.reporter, self.stream_mode.mask_problem(&problem))?;
                Verdict::Unusable { message, problem }
            }
        };
        Ok(RecordedReply { verdict, tokens: usage.tokens(), removed_tools, request_id, input_hash: None })
    }

    /// Returns the response after the hooks, and the request's id in the log.
    async fn send_request(&self, request: &Request) -> Result<(Response, Option<u64>)> {
        let allows_streaming = self.hooks.as_ref().is_none_or(ActiveHooks::allows_streaming);
        let stream_mode = if allows_streaming { self.stream_mode } else { StreamMode::Buffered };
        let start_time = Instant::now();
        let result = self.send_within_budget(request, stream_mode).await?;

        let usage = result.as_ref().map_or_else(|error| *error.usage, |response| response.usage);
        // With fallbacks, the reply names the model that wrote it.
        let model = result
            .as_ref()
            .ok()
            .and_then(|response| response.message.model.as_deref())
            .unwrap_or(self.model.id());
        let kind = if usage.cache_hits > 0 { CallKind::Cache } else { CallKind::Model };
        let agent = self.reporter.get_path().last().map_or("", String::as_str);
        let metrics = CallMetrics {
            is_error: result.is_err(),
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            usd: usage.cost(),
            ..CallMetrics::new(kind, agent, model, start_time.elapsed())
        };

        let mut result = result.map_err(|error| match &self.interceptor {
            Some(interceptor) => interceptor.convert_model_error(error),
            None => Error::new(error.kind, error),
        });
        if let (Ok(response), Some(hooks)) = (&mut result, &self.hooks)
            && let Err(error) = hooks.after_model(&mut response.message).await
        {
            result = Err(error);
        }
        let error = result.as_ref().err().map(|error| &*error.reason().message);
        let write_note =
            |request| self.reporter.log_call(note::USAGE, &metrics, &CallNote { usage, error, request });
        let reply = result.as_ref().ok().map(|response| &response.message);
        let request_id = match &self.request_log {
            Some(log) => Some(log.record_request(request, reply, |stored| write_note(Some(stored)))?),
            None => write_note(None).map(|()| None)?,
        };
        let response = result?;
        if self.stream_mode.shows_text() && !stream_mode.shows_text() {
            self.reporter.send_event(|| EventData::Text {
                text: response.message.text(),
                is_answer: false,
                is_message: self.stream_mode != StreamMode::Text,
            });
        }
        Ok((response, request_id))
    }

    /// The outer error means that the budget is spent, and no request was sent.
    async fn send_within_budget(
        &self,
        request: &Request,
        stream_mode: StreamMode,
    ) -> Result<Result<Response, ModelError>> {
        let meters = self.meters.iter().flatten().filter(|_| !self.model.has_cached_reply(request));
        let reservations: Vec<_> =
            meters.map(|meter| meter.reserve_call(self.reporter.active_time())).collect::<Result<_>>()?;
        let result = streaming::stream_reply(
            self.model,
            request,
            stream_mode,
            &self.reporter,
            self.interceptor.as_deref(),
        )
        .await?;
        let usage = result.as_ref().map_or_else(|error| *error.usage, |response| response.usage);
        for reservation in reservations {
            reservation.record_usage(usage);
        }
        if usage != consort_llm::Usage::NONE {
            self.reporter.send_event(|| EventData::Cost {
                model: self.model.id().to_owned(),
                token_count: usage.tokens(),
                usd: usage.cost(),
                usage: json!(usage),
            });
        }
        Ok(result)
    }
}
