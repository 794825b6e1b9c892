//! Tools that the user's front end executes.

use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{Context, Error, Question, Responder, Shape};
use consort_llm::{Part, Schema, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Tool, ToolError};
use crate::Input;
use crate::agent::target::has_agent_prefix;

/// A tool that the sender of a [`Task`](crate::Task) executes. Only the agents that face the user get it.
///
/// A call is a question to the user, whose payload is `{id, tool, arguments}`. Its answer is `{"result": TEXT}` or `{"error": TEXT}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientTool {
    /// Its name. It never replaces a tool of the team that has this name.
    pub name: String,
    /// What the model is told.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its arguments, or null if it has none.
    #[serde(default)]
    pub parameters: Value,
}

/// A context extension with the tools of the run's task.
pub(crate) struct ClientTools {
    tools: Vec<Arc<dyn Tool>>,
    team: Shape,
}

/// A context extension with the id of the call that a journalled tool is executing.
pub(crate) struct CallId(pub(crate) String);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ClientOutcome {
    Result(String),
    Error(String),
}

struct ClientCall(ToolSpec);

impl ClientTool {
    /// The [kind](Question::kind) of the question that a call opens. It is stored.
    pub const QUESTION_KIND: &str = "client_tool";
}

impl ClientTools {
    pub(crate) fn new(tools: &[ClientTool], team: Shape) -> Self {
        let create_tool = |tool: &ClientTool| {
            let mut parameters = tool.parameters.as_object().cloned().unwrap_or_default();
            parameters.entry("type").or_insert("object".into());
            let spec = ToolSpec::new(&tool.name, &tool.description, Schema::lenient(parameters.into()));
            Arc::new(ClientCall(spec)) as Arc<dyn Tool>
        };
        Self { tools: tools.iter().map(create_tool).collect(), team }
    }

    /// Adds them to the `tools` of the agent at `path`, if that faces the user.
    pub(crate) fn extend_tools(&self, tools: &mut Vec<Arc<dyn Tool>>, input: &Input, path: &[String]) {
        for tool in self.tools.iter().filter(|_| self.team.is_user_facing(path.get(1..).unwrap_or_default()))
        {
            let name = &tool.spec().name;
            let names_target =
                has_agent_prefix(name) && input.targets.iter().any(|target| name.ends_with(&target.to));
            if !names_target && tools.iter().all(|other| other.spec().name != *name) {
                tools.push(tool.clone());
            }
        }
    }
}

#[async_trait]
impl Tool for ClientCall {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn is_journalled(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Value, mut cx: Context) -> Result<Vec<Part>, ToolError> {
        let properties = json!({"result": {"type": "string"}, "error": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "additionalProperties": false, "minProperties": 1, "maxProperties": 1});
        let (name, id) = (&self.0.name, cx.extension::<CallId>().map(|id| id.0.clone()));
        let question = Question::with_schema(
            ClientTool::QUESTION_KIND,
            format!("What is the result of {name} {arguments}?"),
            schema,
        )
        .about(json!({"id": id, "tool": name, "arguments": arguments}))
        .hint(r#"`{"result": "TEXT"}` or `{"error": "TEXT"}`"#);
        match cx.ask(question.for_responder(Responder::User)).await? {
            ClientOutcome::Result(text) => Ok(vec![Part::Text(text)]),
            ClientOutcome::Error(text) => Err(Error::msg(text).into()),
        }
    }
}
