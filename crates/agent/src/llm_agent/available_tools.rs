//! What a model may call in one turn, under the names that it is told.

use std::collections::HashSet;
use std::sync::Arc;

use consort_core::{Context, Error, Result};
use consort_llm::{Message, ToolCall, ToolChoice, ToolResult, ToolSpec};

use super::transfer_phrases;
use crate::agent::target;
use crate::model_call::{Defect, find_written_call};
use crate::stored_names::text::SECOND_TRANSFER;
use crate::tool_call::{CallTarget, create_text_result, execute_batch, read_tool_output};
use crate::{Assignment, HandoffTarget, Input, Reply, ReplyMode, Tool, Transfer};

pub(super) struct AvailableTools<'a> {
    /// With names that every provider accepts.
    pub(super) specs: Vec<ToolSpec>,
    /// Parallel to `specs`.
    targets: Vec<AvailableTool<'a>>,
}

#[derive(Clone, Copy)]
enum AvailableTool<'a> {
    Tool(&'a Arc<dyn Tool>),
    Handoff(&'a HandoffTarget),
    Worker(&'a HandoffTarget),
}

impl<'a> AvailableTools<'a> {
    pub(super) fn new(tools: &'a [Arc<dyn Tool>], input: &'a Input) -> Result<Self> {
        let mut entries = Vec::new();
        if !matches!(input.reply_mode, ReplyMode::Answer) {
            entries.extend(tools.iter().map(|tool| (tool.spec().clone(), AvailableTool::Tool(tool))));
        }
        for target in input.targets.iter() {
            match input.reply_mode {
                ReplyMode::Turn => {
                    entries.push((target.build_transfer_spec(), AvailableTool::Handoff(target)))
                }
                ReplyMode::Delegation => {
                    entries.push((target.build_ask_spec(), AvailableTool::Worker(target)))
                }
                _ => {}
            }
        }
        let (mut specs, targets): (Vec<_>, Vec<_>) = entries.into_iter().unzip();

        let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str()).collect();
        let mut seen_names = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen_names.insert(**name)) {
            return Err(Error::msg(format_args!(
                "it has two tools called `{name}`; rename its own, or give the MCP server a `prefix`"
            )));
        }
        for ((name, spec), target) in
            ToolSpec::assign_portable_names(&names).into_iter().zip(&mut specs).zip(&targets)
        {
            // Nothing is left of such a name, and instructions may refer to it.
            if matches!(target, AvailableTool::Tool(_)) && !spec.name.is_ascii() {
                spec.description =
                    format!("{} (also called {})", spec.description, spec.name).trim_start().into();
            }
            spec.name = name;
        }
        Ok(Self { specs, targets })
    }

    /// `instructions`, followed by those of the tools, each once.
    pub(super) fn extend_instructions(&self, instructions: &str) -> String {
        let mut sections = Vec::from_iter(Some(instructions).filter(|text| !text.is_empty()));
        for target in &self.targets {
            if let AvailableTool::Tool(tool) = target
                && let Some(text) = tool.instructions()
                && !sections.contains(&text)
            {
                sections.push(text);
            }
        }
        sections.join("\n\n")
    }

    /// `choice`, with the name that the model is told.
    pub(super) fn resolve_choice(&self, choice: &ToolChoice) -> Result<ToolChoice> {
        let ToolChoice::Tool(name) = choice else { return Ok(choice.clone()) };
        let has_name = |(spec, target): &(&ToolSpec, &AvailableTool<'_>)| {
            spec.name == *name || matches!(target, AvailableTool::Tool(tool) if tool.spec().name == *name)
        };
        match self.specs.iter().zip(&self.targets).find(has_name) {
            Some((spec, _)) => Ok(ToolChoice::Tool(spec.name.clone())),
            None => Err(Error::msg(format_args!("`tool_choice` is `{name}`, which is not among its tools"))),
        }
    }

    /// The outputs of the tools that end a turn, joined. `None` if there is none, or if any call failed.
    pub(super) fn find_direct_answer(&self, results: &[ToolResult]) -> Option<String> {
        let is_direct = |result: &&ToolResult| matches!(self.find_target(&result.name), Some(AvailableTool::Tool(tool)) if tool.policy().returns_direct);
        let answer = results.iter().filter(is_direct).map(read_tool_output).collect::<Vec<_>>().join("\n\n");
        (!answer.trim().is_empty() && results.iter().all(|result| !result.is_error)).then_some(answer)
    }

    /// Whether `answer` stands for a call that was not made.
    pub(super) fn find_missing_call(&self, answer: &str) -> Option<Defect> {
        if let Some(tool) = find_written_call(answer).filter(|tool| self.find_target(tool).is_some()) {
            return Some(Defect::Invalid(format!(
                "it is a call to `{tool}` written as text; make the call, or answer"
            )));
        }
        let handoffs: Vec<_> = (self.specs.iter().zip(&self.targets))
            .filter_map(|(spec, target)| match target {
                AvailableTool::Handoff(target) => Some((spec.name.as_str(), target.to.as_str())),
                _ => None,
            })
            .collect();
        // An agent with a tool of its own may have used that to transfer the user elsewhere.
        let has_own_tools = handoffs.len() < self.targets.len();
        let has_own_transfer =
            self.specs.iter().filter(|spec| spec.name.contains("transfer")).count() > handoffs.len();
        let tools = match transfer_phrases::find_announced_handoff(answer, &handoffs, has_own_transfer) {
            Some(tool) => vec![tool],
            None if !has_own_tools
                && !handoffs.is_empty()
                && transfer_phrases::announces_transfer(answer) =>
            {
                handoffs.iter().map(|(tool, _)| *tool).collect()
            }
            None => return None,
        };
        Some(Defect::Suspected(format!(
            "it speaks of a transfer, which happens only by calling `{}`; call that, or answer yourself",
            tools.join("` or `")
        )))
    }

    /// Whether all calls of `message` address agents that are not available here.
    pub(super) fn find_unknown_agent_call(&self, message: &Message) -> Option<Defect> {
        let first_call = message.calls().next()?;
        let is_unknown_agent =
            |call: &ToolCall| target::has_agent_prefix(&call.name) && self.find_target(&call.name).is_none();
        let problem =
            || format!("it calls `{}`, which is no agent that it can turn to here", first_call.name);
        message.calls().all(is_unknown_agent).then(|| Defect::Invalid(problem()))
    }

    pub(super) fn is_agent_tool(&self, name: &str) -> bool {
        matches!(self.find_target(name), Some(AvailableTool::Handoff(_) | AvailableTool::Worker(_)))
    }

    /// Puts handoffs and assignments in `reply`, and runs the other calls. An assignment gets its result later.
    pub(super) async fn execute_calls(
        &self,
        agent: &str,
        calls: &[ToolCall],
        removed_tools: &[String],
        reply: &mut Reply,
        cx: &mut Context,
    ) -> Result<Vec<ToolResult>> {
        let mut batch = Vec::new();
        for call in calls {
            let target = if removed_tools.contains(&call.name) {
                Some(CallTarget::UnknownTool)
            } else {
                self.resolve_call(call, reply)
            };
            batch.extend(target.map(|target| (call, target)));
        }
        let names: Vec<_> = self
            .specs
            .iter()
            .map(|spec| &spec.name)
            .filter(|name| !removed_tools.contains(name))
            .map(String::as_str)
            .collect();
        execute_batch(agent, batch, &names, cx).await
    }

    fn resolve_call(&self, call: &ToolCall, reply: &mut Reply) -> Option<CallTarget> {
        let get_argument = |name: &str| call.arguments[name].as_str().unwrap_or_default();
        let result = match self.find_target(&call.name) {
            None => return Some(CallTarget::UnknownTool),
            Some(AvailableTool::Tool(tool)) => return Some(CallTarget::Tool(tool.clone())),
            Some(AvailableTool::Handoff(_)) if reply.transfer.is_some() => {
                create_text_result(call, SECOND_TRANSFER, true)
            }
            Some(AvailableTool::Handoff(HandoffTarget { to, .. })) => {
                reply.transfer = Some(Transfer::new(to, get_argument("reason")));
                create_text_result(call, target::format_transfer_result(to), false)
            }
            Some(AvailableTool::Worker(_)) if get_argument("task").trim().is_empty() => {
                create_text_result(call, "the argument `task` must be text that says what to do", true)
            }
            Some(AvailableTool::Worker(worker)) => {
                reply.assignments.push(Assignment::new(&worker.to, &call.id, get_argument("task")));
                return None;
            }
        };
        Some(CallTarget::Resolved(result))
    }

    fn find_target(&self, name: &str) -> Option<AvailableTool<'a>> {
        self.specs.iter().position(|spec| spec.name == name).map(|index| self.targets[index])
    }
}
