//! Decides whether a call runs: hooks, argument validation, and a person's approval.

use consort_core::{Context, Result};
use consort_llm::{ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::events::{create_text_result, emit_call, emit_result};
use super::questions;
use crate::Tool;
use crate::policy::hook::ActiveHooks;
use crate::stored_names::path;
use crate::stored_names::text::UNKNOWN_TOOL_PREFIX;

/// Recorded, so that editing a tool cannot change what became of a call that was already made.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CallDecision {
    Refuse(String),
    Ask,
    Run,
    /// Run, but only when the earlier calls of the same reply that need approval have ended.
    Defer,
}

pub(super) enum Approval {
    Approved,
    Edited(Value),
    Rejected(ToolResult),
}

/// Returns the call as the hooks left it, and what to do with it.
pub(super) async fn decide_call(
    call: &ToolCall,
    tool: Option<&dyn Tool>,
    available_names: &[&str],
    follows_approval: bool,
    cx: &mut Context,
) -> Result<(ToolCall, CallDecision)> {
    let (call, veto) = match ActiveHooks::from_context(cx).filter(|_| tool.is_some()) {
        Some(hooks) => {
            let run_hooks =
                async || Ok(hooks.before_tool(call.clone()).await.map_err(|veto| veto.to_string()));
            match cx.run_ordinal_effect(path::TOOL_HOOKS, call, run_hooks).await? {
                Ok(changed_call) => (changed_call, None),
                Err(veto) => (call.clone(), Some(veto)),
            }
        }
        None => (call.clone(), None),
    };
    let reporter = cx.reporter();
    let is_repeat = tool.is_some_and(|tool| repeats_origin(&call, tool, cx));
    let is_required =
        |tool: &dyn Tool| tool.policy().needs_approval_in_context(&call.arguments, cx.thread_context());
    let needs_approval = is_repeat || tool.is_some_and(is_required);
    let decision = cx.remember(path::TOOL_DECISION, || {
        let validated_tool = match veto {
            Some(veto) => Err(format!("this call is not allowed: {veto}")),
            None => validate_call(&call, tool, available_names),
        };
        match validated_tool {
            Ok(tool) if needs_approval || tool.needs_approval(&call.arguments) => CallDecision::Ask,
            Ok(_) if follows_approval => CallDecision::Defer,
            Ok(_) => CallDecision::Run,
            Err(problem) => {
                emit_call(&call, &reporter);
                emit_result(&create_text_result(&call, &problem, true), &reporter);
                CallDecision::Refuse(problem)
            }
        }
    })?;
    Ok((call, decision))
}

pub(super) async fn request_approval(
    call: &ToolCall,
    tool: Option<&dyn Tool>,
    cx: &mut Context,
) -> Result<Approval> {
    let mut question = questions::approval(call, tool);
    if tool.is_some_and(|tool| repeats_origin(call, tool, cx)) {
        question.prompt += " This thread is a fork, and the original has already made this call.";
    } else if let Some(tool) = tool {
        question.responder = tool.policy().responder;
    }
    let Some(answer) =
        cx.ask_with_timeout(question, tool.and_then(|tool| tool.policy().approval_timeout)).await?
    else {
        return Ok(Approval::Rejected(create_text_result(
            call,
            "this call was rejected: nobody approved it before its timeout",
            true,
        )));
    };
    Ok(match answer {
        Value::String(answer) if answer == "approve" => Approval::Approved,
        Value::String(answer) => {
            let text = format!("a person rejected this call{}", answer.trim_start_matches("reject"));
            Approval::Rejected(create_text_result(call, text, true))
        }
        arguments => Approval::Edited(arguments),
    })
}

fn repeats_origin(call: &ToolCall, tool: &dyn Tool, cx: &Context) -> bool {
    !tool.is_idempotent() && cx.is_repeat_of_origin(&(&call.name, &call.arguments))
}

fn validate_call<'a>(
    call: &ToolCall,
    tool: Option<&'a dyn Tool>,
    available_names: &[&str],
) -> Result<&'a dyn Tool, String> {
    let tool = tool.ok_or_else(|| match available_names {
        [] => format!("{UNKNOWN_TOOL_PREFIX}{}`; you have no tools", call.name),
        names => format!("{UNKNOWN_TOOL_PREFIX}{}`; your tools are {}", call.name, names.join(", ")),
    })?;
    if let Value::String(written) = &call.arguments {
        return Err(format!(
            "the arguments must be a JSON object, with any whole number beyond 64 bits as a string, but were: {written}"
        ));
    }
    let checked = tool.spec().parameters.check(&call.arguments);
    checked.map(|()| tool).map_err(|problem| format!("the arguments miss the tool's schema: {problem}"))
}
