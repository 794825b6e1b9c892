//! The agents that a pattern lets one pass control or work to, and the tools that stand for them.

use std::sync::LazyLock;

use consort_llm::{Part, Schema, ToolCall, ToolResult, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::stored_names::text::{SECOND_TRANSFER, UNKNOWN_TOOL_PREFIX};

const TRANSFER_PREFIX: &str = "transfer_to_";
const ASK_PREFIX: &str = "ask_";

static REASON: LazyLock<Schema> =
    LazyLock::new(|| create_text_schema("reason", "Why, in one short sentence."));
pub(crate) static TASK: LazyLock<Schema> =
    LazyLock::new(|| create_text_schema("task", "What to do, with all that is needed to do it."));

/// An agent that control may be passed to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandoffTarget {
    /// Its name.
    pub to: String,
    /// When to choose it.
    pub description: String,
}

/// A piece of work for one member of a team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assignment {
    /// The member's name.
    pub member: String,
    /// The subtask's id, or that of the call which asked for it.
    pub id: String,
    /// What to do.
    pub task: String,
}

impl Assignment {
    /// A task for the member with this name.
    pub fn new(member: &str, id: impl Into<String>, task: impl Into<String>) -> Self {
        Self { member: member.to_owned(), id: id.into(), task: task.into() }
    }

    /// As the result of the tool call that asked for it.
    pub fn answered(&self, answer: &str) -> ToolResult {
        let call = ToolCall::new(
            &self.id,
            ToolSpec::portable_name(&format!("{ASK_PREFIX}{}", self.member)),
            json!({}),
        );
        call.result(vec![Part::Text(answer.to_owned())], false)
    }
}

impl HandoffTarget {
    /// A target for the agent with this name.
    pub fn new(to: &str, description: &str) -> Self {
        Self { to: to.to_owned(), description: description.to_owned() }
    }

    /// The tool that transfers to this target: `transfer_to_<name>`, in the characters that every provider
    /// accepts. Where two of an agent's tools would have the same name, a hash is appended.
    pub fn tool_name(&self) -> String {
        ToolSpec::portable_name(&format!("{TRANSFER_PREFIX}{}", self.to))
    }

    pub(crate) fn build_transfer_spec(&self) -> ToolSpec {
        let description = format!("Transfer the conversation to {}. {}", self.to, self.description);
        ToolSpec::new(format!("{TRANSFER_PREFIX}{}", self.to), description.trim_end(), REASON.clone())
    }

    pub(crate) fn build_ask_spec(&self) -> ToolSpec {
        let description = format!("Give {} a task, and get its answer. {}", self.to, self.description);
        ToolSpec::new(format!("{ASK_PREFIX}{}", self.to), description.trim_end(), TASK.clone())
    }
}

pub(crate) fn format_transfer_result(agent: &str) -> String {
    format!("Transferred to {agent}.")
}

/// Whether a call was a handoff, made or refused, and not a call to a tool such as `transfer_to_savings`.
pub(crate) fn is_handoff_call(tool: &str, result_text: &str, is_agent: impl Fn(&str) -> bool) -> bool {
    if !tool.starts_with(TRANSFER_PREFIX) {
        return false;
    }
    match result_text.strip_prefix("Error: ") {
        Some(problem) => problem == SECOND_TRANSFER || problem.starts_with(UNKNOWN_TOOL_PREFIX),
        None => result_text
            .strip_prefix("Transferred to ")
            .and_then(|rest| rest.strip_suffix('.'))
            .is_some_and(is_agent),
    }
}

/// Whether the name begins like those of the tools that transfer and ask.
pub(crate) fn has_agent_prefix(tool: &str) -> bool {
    tool.starts_with(TRANSFER_PREFIX) || tool.starts_with(ASK_PREFIX)
}

fn create_text_schema(name: &str, description: &str) -> Schema {
    let properties = json!({name: {"type": "string", "description": description}});
    Schema::unchecked(json!({"type": "object", "properties": properties, "required": [name]}))
}
