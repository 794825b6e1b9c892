//! Runs one approved call at most once, and asks a person if its outcome is in doubt.

use std::panic::AssertUnwindSafe;

use consort_core::{
    Attempt, CallKind, CallMetrics, Context, Error, ErrorCode, Halt, Question, Reporter, Result,
};
use consort_llm::{Part, ToolCall, ToolResult};
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::events::{create_text_result, emit_call, emit_result};
use super::{call_with_timeout, questions};
use crate::policy::hook::ActiveHooks;
use crate::run::{notes, spans};
use crate::stored_names::{note, path};
use crate::tool::CallId;
use crate::{Tool, ToolError, ToolInput, find_interceptor};

/// How one attempt ended. It is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ToolOutcome {
    #[serde(rename = "gave")]
    Success(Vec<Part>),
    Failed(String),
    /// The tool may have acted.
    Unknown(String),
    InputRequired {
        questions: Vec<Question>,
        state: Value,
    },
    /// The tool asked a question through its context. It is called again when the run resumes.
    Suspended,
}

impl ToolOutcome {
    fn to_result(&self, call: &ToolCall) -> ToolResult {
        match self {
            Self::Success(parts) => call.result(parts.clone(), false),
            Self::Failed(problem) | Self::Unknown(problem) => create_text_result(call, problem, true),
            Self::InputRequired { .. } | Self::Suspended => {
                create_text_result(call, "the tool asked for input that it cannot get", true)
            }
        }
    }
}

pub(super) async fn execute_call(
    call: &ToolCall,
    tool: Option<&dyn Tool>,
    cx: &mut Context,
) -> Result<ToolResult> {
    // One context for all attempts, so that they share an idempotency key.
    let work_context = cx.child(path::TOOL_WORK);
    notes::note_tool_run(cx, call)?;
    let execution = Execution { call, tool, hooks: ActiveHooks::from_context(cx), reporter: cx.reporter() };
    match tool {
        Some(tool) if tool.is_journalled() => execution.run_journalled(tool, work_context, cx).await,
        _ => execution.run_as_action(work_context, cx).await,
    }
}

struct Execution<'a> {
    call: &'a ToolCall,
    tool: Option<&'a dyn Tool>,
    hooks: Option<ActiveHooks>,
    reporter: Reporter,
}

impl Execution<'_> {
    async fn run_journalled(
        &self,
        tool: &dyn Tool,
        mut work_context: Context,
        cx: &mut Context,
    ) -> Result<ToolResult> {
        cx.remember(path::TOOL_ANNOUNCED, || emit_call(self.call, &self.reporter))?;
        work_context.provide(CallId(self.call.id.clone()));
        let start_time = Instant::now();
        let outcome = self.invoke_tool(tool, work_context).await?;
        let outcome = cx
            .run_ordinal_effect(path::TOOL_OUTCOME, &(), || self.report_outcome(outcome, start_time))
            .await?;
        Ok(outcome.to_result(self.call))
    }

    /// At most one attempt is live in each pass, because an outcome that leads to another attempt
    /// first waits for an answer.
    async fn run_as_action(&self, work_context: Context, cx: &mut Context) -> Result<ToolResult> {
        let (call, mut work_context) = (self.call, Some(work_context));
        let is_idempotent = self.tool.is_some_and(Tool::is_idempotent);
        loop {
            let attempt = async || {
                emit_call(call, &self.reporter);
                let start_time = Instant::now();
                let outcome = match self.tool.zip(work_context.take()) {
                    Some((tool, work_context)) => self.invoke_tool(tool, work_context).await?,
                    None => ToolOutcome::Failed("this tool is no longer there".into()),
                };
                self.report_outcome(outcome, start_time).await
            };
            let cause = match cx.action(path::TOOL_ATTEMPT, &(&call.name, &call.arguments), attempt).await? {
                Attempt::Finished(ToolOutcome::InputRequired { questions, state })
                    if !questions.is_empty() =>
                {
                    let answers = ask_all(questions, cx).await?;
                    if let Some(work_context) = &mut work_context {
                        work_context.provide(ToolInput { state, answers });
                    }
                    continue;
                }
                Attempt::Finished(ToolOutcome::Suspended) => continue,
                Attempt::Finished(ToolOutcome::Unknown(cause)) => cause,
                Attempt::Finished(outcome) => return Ok(outcome.to_result(call)),
                Attempt::InDoubt if cx.remember(path::TOOL_IDEMPOTENT, || is_idempotent)? => continue,
                Attempt::InDoubt => "it was interrupted".to_owned(),
            };
            let answer: String = cx.ask(questions::in_doubt(call, self.tool, &cause)).await?;
            if let Some(result) = answer.strip_prefix("result:") {
                return Ok(create_text_result(call, result.trim(), false));
            }
            if answer == "skip" {
                let text = format!("outcome unknown: {cause}, and a person chose not to run it again");
                return Ok(create_text_result(call, text, true));
            }
        }
    }

    async fn invoke_tool(&self, tool: &dyn Tool, cx: Context) -> Result<ToolOutcome> {
        let span = spans::create_tool_span(self.call);
        let call_tool = async {
            match find_interceptor(&cx) {
                Some(interceptor) => interceptor.call_tool(tool, self.call.arguments.clone(), cx).await,
                None => call_with_timeout(tool, self.call.arguments.clone(), cx).await,
            }
        };
        let result = spans::trace_call(&span, AssertUnwindSafe(call_tool).catch_unwind())
            .await
            .unwrap_or_else(|panic| Err(ToolError::Failed(Error::panicked(&*panic))));
        // From the context, because a halt that passed through another error type looks like a failure.
        if let (Err(_), Some(halt)) = (&result, self.reporter.find_halt()) {
            let is_question = halt.get_halt() == Some(Halt::Waiting) && !tool.is_journalled();
            return if is_question { Ok(ToolOutcome::Suspended) } else { Err(halt) };
        }
        if matches!(result, Err(ToolError::Failed(_) | ToolError::Unknown(_))) {
            spans::record_failure(&span, "tool_error");
        }
        match result {
            Ok(parts) => Ok(ToolOutcome::Success(parts)),
            // An agent that is a tool fails as any member would, so that the run can be resumed.
            Err(ToolError::Failed(error))
                if error.is_halt() || tool.is_journalled() && !error.has_code(ErrorCode::Unspecified) =>
            {
                Err(error)
            }
            Err(ToolError::Failed(error)) => Ok(ToolOutcome::Failed(error.to_string())),
            Err(ToolError::Unknown(cause)) if tool.is_idempotent() || tool.is_journalled() => {
                Ok(ToolOutcome::Failed(cause))
            }
            Err(ToolError::Unknown(cause)) => Ok(ToolOutcome::Unknown(cause)),
            Err(ToolError::InputRequired { questions, state }) => {
                Ok(ToolOutcome::InputRequired { questions, state })
            }
        }
    }

    /// Logs the call's metrics, passes the outcome through the hooks, and then emits it.
    async fn report_outcome(&self, outcome: ToolOutcome, start_time: Instant) -> Result<ToolOutcome> {
        if matches!(outcome, ToolOutcome::InputRequired { .. } | ToolOutcome::Suspended) {
            return Ok(outcome);
        }
        let (call, agent) = (self.call, self.reporter.get_path().last().map_or("", String::as_str));
        let metrics = CallMetrics::new(
            CallKind::Tool,
            agent,
            self.tool.map_or(&call.name, |tool| &tool.spec().name),
            start_time.elapsed(),
        );
        let is_error = !matches!(outcome, ToolOutcome::Success(_));
        self.reporter.log_call(note::TOOL_METRICS, &CallMetrics { is_error, ..metrics }, &call.id)?;
        let outcome = match (outcome, &self.hooks) {
            (ToolOutcome::Success(parts), Some(hooks)) => {
                hooks.after_tool(call, parts).await.map(ToolOutcome::Success)
            }
            (ToolOutcome::Failed(problem), Some(hooks)) => {
                let parts = hooks.after_tool(call, vec![Part::Text(problem)]).await;
                parts.map(|parts| ToolOutcome::Failed(call.result(parts, false).text()))
            }
            (outcome, _) => Ok(outcome),
        };
        let outcome = outcome.unwrap_or_else(|veto| {
            ToolOutcome::Failed(format!("the tool ran, but its result is withheld: {veto}"))
        });
        emit_result(&outcome.to_result(call), &self.reporter);
        Ok(outcome)
    }
}

/// Opens all of `questions` together.
async fn ask_all(questions: Vec<Question>, cx: &mut Context) -> Result<Vec<Value>> {
    let contexts: Vec<_> = questions.iter().map(|_| cx.child(path::TOOL_INPUT)).collect();
    let mut answers = Vec::new();
    for (question, mut cx) in questions.into_iter().zip(contexts) {
        answers.push(cx.ask(question).await);
    }
    answers.into_iter().collect()
}
