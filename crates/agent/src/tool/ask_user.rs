use std::sync::LazyLock;

use async_trait::async_trait;
use consort_core::{Context, Question, Responder};
use consort_llm::{Part, Schema, ToolSpec};
use serde_json::{Value, json};

use super::{Tool, ToolError};

/// The kind is stored.
const INPUT_KIND: &str = "input";

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let properties = json!({"question": {"type": "string", "minLength": 1}});
    let parameters = json!({"type": "object", "properties": properties, "required": ["question"], "additionalProperties": false});
    ToolSpec::new(
        "ask_user",
        "Ask the user for information that you need and do not have, and get their reply.",
        Schema::unchecked(parameters),
    )
});

/// The tool `ask_user`. The run waits for the user's reply, at any depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskUser;

/// A question of the kind `input`, whose answer is any text that is not blank.
pub fn create_input_question(prompt: impl Into<String>) -> Question {
    Question::with_schema(INPUT_KIND, prompt, json!({"type": "string", "pattern": r"\S"}))
        .hint("with any text")
}

#[async_trait]
impl Tool for AskUser {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn is_journalled(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Value, mut cx: Context) -> Result<Vec<Part>, ToolError> {
        let question = create_input_question(arguments["question"].as_str().unwrap_or_default());
        Ok(vec![Part::Text(cx.ask(question.for_responder(Responder::User)).await?)])
    }
}
