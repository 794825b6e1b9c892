//! The simulated user. It sees only what a real user would: its own messages and the replies.

use std::sync::LazyLock;

use consort_agent::{Context, Result, call_model_checked};
use consort_llm::{ChatModel, Message, Request, Schema};
use serde::Deserialize;
use serde_json::json;

use crate::Scenario;

pub(crate) const RULES: &str = "You play a user who is talking to an assistant. You are the user, never the assistant. \
Write the user's next message: one or two sentences, in the first person. Give details from your persona when you are \
asked, and invent none. Set `done` to true once your goals are met, or clearly cannot be; `message` may then be empty. \
A polite farewell from the assistant does not end the conversation while a goal is still open.";

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let fields = json!({"message": {"type": "string"}, "done": {"type": "boolean"}});
    Schema::unchecked(
        json!({"type": "object", "properties": fields, "required": ["message", "done"], "additionalProperties": false}),
    )
});

#[derive(Deserialize)]
pub(crate) struct Utterance {
    pub(crate) message: String,
    pub(crate) done: bool,
}

/// What the user says after these messages and their replies.
pub(crate) async fn speak(
    model: &dyn ChatModel,
    scenario: &Scenario,
    suite_goals: &[String],
    so_far: &[(String, String)],
    cx: &mut Context,
) -> Result<Utterance> {
    let Scenario { persona, goals, behavior, .. } = scenario;
    // The suite's goals are usually rules for the assistant, which a user would not pursue.
    let goals = if goals.is_empty() { suite_goals } else { goals };
    let instructions = format!(
        "{RULES}\n\nYour persona: {persona}\n{}\nYour goals:\n- {}",
        behavior.direction(),
        goals.join("\n- ")
    );
    // The roles are swapped, and each request extends the one before, so prompt caches hit.
    let exchanges = so_far.iter().flat_map(|(message, reply)| {
        let asked = format!("The assistant replied: {}\nWhat do you, the user, say next?", json!(reply));
        [Message::assistant(json!({"message": message, "done": false}).to_string()), Message::user(asked)]
    });
    let messages = [Message::user("Write your first message to the assistant.")].into_iter().chain(exchanges);
    let request = Request::new(messages).instructions(instructions).schema(SCHEMA.clone());
    let problem = |reply: &Message| {
        let Utterance { message, done } = serde_json::from_str(&reply.text()).ok()?;
        match (message.trim(), so_far.first()) {
            ("", opening) if !done || opening.is_none() => Some("the user said nothing".to_owned()),
            (message, Some((opening, _))) if message == opening.trim() => {
                Some("the user only repeated their first message".to_owned())
            }
            _ => None,
        }
    };
    Ok(serde_json::from_str(&call_model_checked(model, request, problem, cx).await?.text())?)
}
