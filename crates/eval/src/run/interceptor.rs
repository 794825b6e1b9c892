//! Executes one trial's calls: with mocks, from a cassette, or live within the budget.
//!
//! An infrastructure failure becomes a limit. No pattern or agent can tolerate a limit, so the team
//! never answers around an outage, and its run resumes at the failed call.

use std::sync::{Arc, LazyLock, OnceLock};

use async_trait::async_trait;
use consort_agent::{
    CommandTool, Context, Error, Interceptor, Report, Result, Tool, ToolError, call_with_timeout,
};
use consort_core::{ErrorCode, Reporter, Status};
use consort_llm::{ChatModel, ErrorKind, ModelError, Observer, Part, Request, Response};
use futures_util::future::BoxFuture;
use regex::Regex;
use serde_json::{Value, json};

use super::context::EvaluationContext;
use super::queue_time::QueueClock;
use crate::cassette::{CallKey, CallKind, Outcome, Tape};
use crate::mock::find_mock_result;

/// The failures that say nothing about the team.
const OUTAGE_KINDS: [ErrorKind; 5] =
    [ErrorKind::Transient, ErrorKind::RateLimit, ErrorKind::Quota, ErrorKind::Auth, ErrorKind::BadRequest];
/// The names of limits. They are stored.
const OUTAGE: &str = "outage";
const CASSETTE_MISS: &str = "cassette_miss";
const SUITE_BUDGET: &str = "suite_budget";

type ToolResult = Result<Vec<Part>, ToolError>;

pub(super) struct TrialInterceptor {
    context: Arc<EvaluationContext>,
    scenario_index: usize,
    pub(super) tape: Option<Tape>,
    queue_clock: QueueClock,
    first_failure: OnceLock<Error>,
}

pub(crate) fn is_infrastructure_failure(report: &Report) -> bool {
    report.status == Status::Limit && [OUTAGE, CASSETTE_MISS, SUITE_BUDGET].contains(&&*report.stop_reason)
        || report.has_error_code(ErrorCode::Store)
        || OUTAGE_KINDS.iter().any(|kind| report.has_error_code(kind))
}

fn is_outage(error: &Error) -> bool {
    error.has_code(CommandTool::NOT_STARTED) || OUTAGE_KINDS.iter().any(|kind| error.has_code(kind))
}

impl TrialInterceptor {
    pub(super) fn new(context: Arc<EvaluationContext>, scenario_index: usize, tape: Option<Tape>) -> Self {
        Self {
            context,
            scenario_index,
            tape,
            queue_clock: QueueClock::default(),
            first_failure: OnceLock::new(),
        }
    }

    /// A question or a failure of another member can hide it in the run's report.
    pub(super) fn get_failure(&self) -> Option<&Error> {
        self.first_failure.get()
    }

    pub(super) fn has_missed_cassette(&self) -> bool {
        self.get_failure().is_some_and(|error| error.code() == CASSETTE_MISS)
    }

    /// Calls `setup` or `check`. Its description, which has its version, stands for it in a cassette.
    pub(super) async fn run_command(
        &self,
        name: &str,
        command: &dyn Tool,
        arguments: Value,
        cx: Context,
    ) -> ToolResult {
        let key = CallKey {
            kind: CallKind::Command,
            path: Vec::new(),
            name: name.to_owned(),
            request: json!({"version": command.spec().description}),
        };
        self.execute_tool(key, command, arguments, cx).await
    }

    async fn execute_tool(
        &self,
        mut key: CallKey,
        tool: &dyn Tool,
        arguments: Value,
        cx: Context,
    ) -> ToolResult {
        match self.replay_call(&mut key)? {
            Some(Outcome::Result(parts)) => return Ok(parts),
            Some(Outcome::Error { code, message }) => return Err(Error::new(code, message).into()),
            Some(Outcome::InDoubt(cause)) => return Err(ToolError::Unknown(cause)),
            Some(Outcome::InputRequired { questions, state }) => {
                return Err(ToolError::InputRequired { questions, state });
            }
            Some(Outcome::Reply(_) | Outcome::Listing(_)) | None => {}
        }
        let reporter = cx.reporter();
        let _timed_call = self.queue_clock.begin_call(&reporter, &());
        let result = call_with_timeout(tool, arguments, cx).await;
        let expects_doubt =
            key.kind == CallKind::Tool && self.context.suite.scenarios[self.scenario_index].expects_doubt();
        let create_outage = |cause: &dyn std::fmt::Display| {
            self.halt_trial(OUTAGE, format_args!("`{}` is unavailable: {cause}", key.name)).into()
        };
        let outcome = match &result {
            Ok(parts) => Outcome::Result(parts.clone()),
            Err(ToolError::Failed(error)) if is_outage(error) => return Err(create_outage(error)),
            Err(ToolError::Failed(error)) if !error.is_halt() => {
                Outcome::Error { code: error.code().to_owned(), message: error.to_string() }
            }
            Err(ToolError::Unknown(cause)) if !expects_doubt => return Err(create_outage(cause)),
            Err(ToolError::Unknown(cause)) => Outcome::InDoubt(cause.clone()),
            Err(ToolError::InputRequired { questions, state }) => {
                Outcome::InputRequired { questions: questions.clone(), state: state.clone() }
            }
            Err(_) => return result,
        };
        self.record_call(key, || outcome);
        result
    }

    fn replay_call(&self, key: &mut CallKey) -> Result<Option<Outcome>> {
        self.tape.as_ref().map_or(Ok(None), |tape| {
            tape.replay_call(key).map_err(|miss| self.halt_trial(CASSETTE_MISS, miss))
        })
    }

    fn record_call(&self, key: CallKey, create_outcome: impl FnOnce() -> Outcome) {
        if let Some(tape) = &self.tape {
            tape.record_call(key, create_outcome());
        }
    }

    fn halt_trial(&self, limit_name: &str, message: impl std::fmt::Display) -> Error {
        let error = Error::limit(limit_name, message);
        self.first_failure.get_or_init(|| error.clone());
        error
    }
}

#[async_trait]
impl Interceptor for TrialInterceptor {
    async fn call_model(
        &self,
        model: &dyn ChatModel,
        request: &Request,
        observer: &dyn Observer,
        reporter: &Reporter,
    ) -> Result<Result<Response, ModelError>> {
        let request_json = if self.tape.is_some() { json!(request) } else { Value::Null };
        let mut key = CallKey {
            kind: CallKind::Model,
            path: reporter.get_path().to_vec(),
            name: model.id().to_owned(),
            request: request_json,
        };
        match self.replay_call(&mut key)? {
            Some(Outcome::Reply(response)) => return Ok(Ok(response)),
            Some(Outcome::Error { code, message }) => {
                return ModelError::from_stored(&code, &message)
                    .map(Err)
                    .ok_or_else(|| Error::new(code, message));
            }
            _ => {}
        }
        let budget = self.context.budget.as_ref().filter(|_| !model.has_cached_reply(request));
        let reservation = budget
            .map(|budget| budget.reserve_call())
            .transpose()
            .map_err(|error| self.halt_trial(SUITE_BUDGET, error))?;
        let result = model.chat(request, &self.queue_clock.begin_call(reporter, observer)).await;
        if let Some((budget, reservation)) = budget.zip(reservation) {
            let usage = result.as_ref().map_or_else(|error| *error.usage, |response| response.usage);
            budget
                .record_usage(reservation, usage)
                .map_err(|error| self.halt_trial(OUTAGE, error.context("cannot record the spending")))?;
        }
        self.record_call(key, || match &result {
            Ok(response) => Outcome::Reply(response.clone()),
            Err(error) => {
                Outcome::Error { code: error.kind.code().to_owned(), message: remove_urls(&error.message) }
            }
        });
        Ok(result)
    }

    fn convert_model_error(&self, error: ModelError) -> Error {
        let error = Error::new(error.kind, error);
        if is_outage(&error) { self.halt_trial(OUTAGE, error) } else { error }
    }

    async fn call_tool(&self, tool: &dyn Tool, arguments: Value, cx: Context) -> ToolResult {
        let (suite, name) = (&self.context.suite, &tool.spec().name);
        if let Some(result) = find_mock_result(
            suite.scenarios[self.scenario_index].mocks.iter().chain(&suite.mocks),
            name,
            &arguments,
        ) {
            return result;
        }
        if tool.is_journalled() {
            // Its own calls are intercepted.
            return tool.call(arguments, cx).await;
        }
        let request = json!({"arguments": arguments, "context": cx.thread_context()});
        let key = CallKey { kind: CallKind::Tool, path: cx.path().to_vec(), name: name.clone(), request };
        self.execute_tool(key, tool, arguments, cx).await
    }

    async fn list_tools(&self, server: &str, fetch_listing: BoxFuture<'_, Result<String>>) -> Result<String> {
        let mut key = CallKey {
            kind: CallKind::Listing,
            path: Vec::new(),
            name: server.to_owned(),
            request: Value::Null,
        };
        if let Some(Outcome::Listing(listing)) = self.replay_call(&mut key)? {
            return Ok(listing.to_string());
        }
        let listing = fetch_listing.await.map_err(|error| self.halt_trial(OUTAGE, error))?;
        self.record_call(key, || Outcome::Listing(serde_json::from_str(&listing).unwrap_or_default()));
        Ok(listing)
    }
}

/// A provider's error may name its base URL, which a cassette must not hold.
fn remove_urls(message: &str) -> String {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"https?://\S+").ok());
    URL.as_ref().map_or_else(String::new, |url| url.replace_all(message, "[url]").into_owned())
}
