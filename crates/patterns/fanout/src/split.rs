//! Cutting a task into subtasks.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use consort_agent::pattern::Session;
use consort_agent::{AgentHandle, Context, Error, Result};
use consort_llm::Schema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chunks::split_into_chunks;

/// No tokenizer fits every model, and this is about right for most on English.
const BYTES_PER_TOKEN: usize = 4;
/// Splitting stops one past this, so that the refusal is quick.
pub(crate) const MOST_SUBTASKS: usize = 1_000_000;

/// How a [`MapReduce`](crate::MapReduce) gets its subtasks. Unless they bring ids, they are numbered from 1.
/// If the team follows another agent, as in a sequence, it is that one's output that is cut.
#[derive(Clone)]
#[non_exhaustive]
pub enum Split {
    /// This agent writes them. That is no turn. Each worker gets the task as well as its subtask.
    Mapper(AgentHandle),
    /// Each line that is not blank.
    Lines,
    /// What lies between blank lines.
    Paragraphs,
    /// Pieces of about this many tokens at most, cut at a paragraph, a line or a sentence where there is one.
    Tokens(usize),
    /// Each line is `{"id": .., "input": ..}`.
    JsonLines,
    /// See [`Split::with`].
    Function(Arc<SplitFn>),
}

type SplitFn = dyn Fn(&str) -> Vec<String> + Send + Sync;

impl Split {
    /// The pieces that a function makes of the task.
    pub fn with(split: impl Fn(&str) -> Vec<String> + Send + Sync + 'static) -> Self {
        Self::Function(Arc::new(split))
    }

    /// Each subtask's id and text. `hint` is how many a mapper is asked for.
    pub(crate) async fn subtasks(
        &self,
        session: &Session,
        hint: u32,
        cx: &mut Context,
    ) -> Result<Vec<(String, String)>> {
        let previous = session.given.previous_output();
        let task = previous.as_deref().unwrap_or(&session.task);
        let pieces = match self {
            Self::JsonLines => return json_lines(task),
            Self::Mapper(mapper) => ask(mapper, session, hint, cx).await?,
            Self::Function(split) => split(task),
            Self::Lines => task
                .lines()
                .filter(|line| !is_blank(line))
                .take(MOST_SUBTASKS + 1)
                .map(String::from)
                .collect(),
            Self::Paragraphs => {
                let lines: Vec<_> = task.lines().collect();
                lines
                    .split(|line| is_blank(line))
                    .filter(|lines| !lines.is_empty())
                    .take(MOST_SUBTASKS + 1)
                    .map(|lines| lines.join("\n"))
                    .collect()
            }
            Self::Tokens(tokens) => split_into_chunks(task, tokens.saturating_mul(BYTES_PER_TOKEN))
                .take(MOST_SUBTASKS + 1)
                .map(String::from)
                .collect(),
        };
        Ok((1u64..).map(|number| number.to_string()).zip(pieces).collect())
    }
}

async fn ask(mapper: &AgentHandle, session: &Session, hint: u32, cx: &mut Context) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Plan {
        subtasks: Vec<String>,
    }
    let subtasks =
        json!({"subtasks": {"type": "array", "minItems": 1, "items": {"type": "string", "minLength": 1}}});
    let schema = Schema::unchecked(
        json!({"type": "object", "properties": subtasks, "required": ["subtasks"], "additionalProperties": false}),
    );
    let question = format!(
        "Split the user's task into about {hint} subtasks that can be done independently. Do not do them."
    );
    mapper.decide(session.given.clone(), &question, schema, cx).await.map(|Plan { subtasks }| subtasks)
}

/// Every line is checked before any is worked on.
fn json_lines(task: &str) -> Result<Vec<(String, String)>> {
    let mut ids = HashSet::new();
    let text = |value: Value| if let Value::String(text) = value { text } else { value.to_string() };
    let read = |(line, number): (&str, u64)| {
        let bad =
            |problem: String| Error::new("invalid_task", format_args!("line {number} of the task {problem}"));
        let mut item: serde_json::Map<String, Value> = serde_json::from_str(line).map_err(|error| {
            bad(format!(r#"is not a JSON object such as {{"id": "a", "input": "text"}}: {error}"#))
        })?;
        let mut field = |name| item.remove(name).filter(|value| !value.is_null()).map(text);
        let id = field("id").unwrap_or_else(|| number.to_string());
        let input =
            field("input").filter(|input| !is_blank(input)).ok_or_else(|| bad("has no `input`".into()))?;
        if ids.insert(id.clone()) { Ok((id, input)) } else { Err(bad(format!("has the id `{id}` again"))) }
    };
    task.lines().zip(1..).filter(|(line, _)| !is_blank(line)).take(MOST_SUBTASKS + 1).map(read).collect()
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").finish_non_exhaustive()
    }
}
