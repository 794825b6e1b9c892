//! What a person is asked about a tool call.

use consort_core::Question;
use consort_llm::ToolCall;
use serde_json::{Value, json};

use crate::Tool;

/// The kinds of question that are asked about a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolQuestion {
    /// Whether the call may run.
    Approval,
    /// What to do about a call that may have taken effect.
    InDoubt,
}

impl ToolQuestion {
    /// From a [`Question::kind`]. `None` for a question that is not about a tool call.
    pub fn from_kind(kind: &str) -> Option<Self> {
        [Self::Approval, Self::InDoubt].into_iter().find(|question| question.get_kind() == kind)
    }

    /// Fails if no question of this kind accepts `answer`, whatever its tool.
    pub fn check_answer(self, answer: &Value) -> Result<(), String> {
        let call = ToolCall::new("", "", Value::Null);
        let question = match self {
            Self::Approval => approval_with(&call, json!(true)),
            Self::InDoubt => in_doubt(&call, None, ""),
        };
        question.accept(answer.clone()).map(drop)
    }

    fn get_kind(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::InDoubt => "in_doubt",
        }
    }
}

pub(super) fn approval(call: &ToolCall, tool: Option<&dyn Tool>) -> Question {
    approval_with(
        &restore_name(call, tool),
        tool.map_or(json!(false), |tool| tool.spec().parameters.normalized().clone()),
    )
}

pub(super) fn in_doubt(call: &ToolCall, tool: Option<&dyn Tool>, why: &str) -> Question {
    let call = &restore_name(call, tool);
    let schema = json!({"type": "string", "pattern": r"^(retry|skip|result:[\s\S]*\S[\s\S]*)$"});
    let prompt = format!("{} was started, but {why}. It may have taken effect.", describe(call));
    question(ToolQuestion::InDoubt, prompt, schema, call).hint("`retry`, `skip`, or `result: TEXT`")
}

/// What to do about a call that is no tool's, such as one to another system. `cause` says why its outcome is unknown.
///
/// The answer is `retry`, `skip` or `result: TEXT`.
pub fn create_in_doubt_question(name: &str, arguments: Value, cause: &str) -> Question {
    in_doubt(&ToolCall::new("", name, arguments), None, cause)
}

/// `arguments` is the schema of those that may be given instead.
fn approval_with(call: &ToolCall, mut arguments: Value) -> Question {
    if let Some(schema) = arguments.as_object_mut() {
        // Makes it a document of its own, so that its `$ref`s still lead where they did.
        schema.entry("$id").or_insert("urn:consort:arguments".into());
    }
    let words = json!({"type": "string", "pattern": r"^(approve|reject(:[\s\S]*)?)$"});
    let schema = json!({"if": {"type": "object"}, "then": arguments, "else": words});
    question(ToolQuestion::Approval, format!("Run {}?", describe(call)), schema, call)
        .hint("`approve`, `reject`, `reject: REASON`, or a JSON object of arguments to use instead")
}

fn question(kind: ToolQuestion, prompt: String, schema: Value, call: &ToolCall) -> Question {
    Question::with_schema(kind.get_kind(), prompt, schema)
        .about(json!({"tool": call.name, "arguments": call.arguments}))
}

/// A person cannot read the portable form of a name that is not ASCII.
fn restore_name(call: &ToolCall, tool: Option<&dyn Tool>) -> ToolCall {
    let mut call = call.clone();
    if let Some(name) = tool.map(|tool| &tool.spec().name).filter(|name| !name.is_ascii()) {
        call.name.clone_from(name);
    }
    call
}

fn describe(call: &ToolCall) -> String {
    format!("{} {}", call.name, call.arguments)
}
