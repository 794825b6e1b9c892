//! What the model is shown at each stage. Its chat template knows nothing of tools.

use consort_llm::{Message, Request, Role, ToolSpec};
use serde_json::json;

use crate::vocabulary::Turn;

const REPLY: &str = "Answer the user yourself. For greetings, for what your instructions cover, and when you have what you need.";

pub(crate) struct Prompt {
    pub(crate) turns: Vec<Turn>,
    /// The start of the assistant's turn.
    pub(crate) opening: String,
}

/// The prompt, and how it may go on: with each tool's name in turn, and last with the choice to reply.
pub(crate) fn choice(request: &Request) -> (Prompt, Vec<String>) {
    let mut reply = "reply".to_owned();
    while request.tools.iter().any(|tool| tool.name == reply) {
        reply += "_now";
    }
    let actions: Vec<_> =
        request.tools.iter().map(|tool| (&tool.name, &*tool.description)).chain([(&reply, REPLY)]).collect();
    let menu: String =
        actions.iter().map(|(name, description)| format!("- {name}: {description}\n")).collect();
    let system = format!(
        "{}\n\nChoose your next action:\n{menu}\nAnswer as JSON: {{\"action\": \"<name>\"}}",
        request.instructions
    );

    let mut prompt = Prompt::new(&system, r#"{"action": ""#);
    for message in &request.messages {
        prompt.add(message.role, message.text());
        for call in message.calls() {
            prompt.add(
                Role::Assistant,
                format!(r#"{{"action": "{}", "arguments": {}}}"#, call.name, call.arguments_object()),
            );
        }
        prompt.add_results(message, "Now reply to the user, unless you need another action.");
    }
    (prompt, actions.iter().map(|(name, _)| format!("{name}\"")).collect())
}

/// Each option's meaning is shown as a message that was answered with its name. A small model
/// chooses far better so than from the list alone.
pub(crate) fn option(request: &Request, options: &[(&str, &str)]) -> Prompt {
    let mut prompt = Prompt::new(&format!("{}\n\nAnswer with only the name.", request.instructions), "");
    for (name, meaning) in options {
        prompt.add(
            Role::User,
            if meaning.trim().is_empty() { name.replace('_', " ") } else { (*meaning).to_owned() },
        );
        prompt.add(Role::Assistant, (*name).to_owned());
    }
    prompt.with_prose(request)
}

/// In the `<tool_call>` form that SmolLM2 was trained to write.
pub(crate) fn arguments(request: &Request, tool: &ToolSpec) -> Prompt {
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters.portable()});
    let system = format!(
        "{}\n\nCall this tool, with arguments taken from the conversation:\n<tools>[{function}]</tools>\n\n\
         Write only the call:\n<tool_call>[{{\"name\": \"tool_name\", \"arguments\": {{\"argument\": \"value\"}}}}]</tool_call>",
        request.instructions
    );
    Prompt::new(&system, &format!(r#"<tool_call>[{{"name": "{}", "arguments": "#, tool.name))
        .with_prose(request)
}

pub(crate) fn reply(request: &Request) -> Prompt {
    let mut prompt = Prompt::new(&request.instructions_with_schema(), "").with_prose(request);
    // After other agents' words, a small model copies them unless it is reminded of its own job.
    if request
        .messages
        .last()
        .is_some_and(|last| last.role == Role::User && (last.parts.len() > 1 || last.text().starts_with('[')))
    {
        prompt.add(Role::User, request.instructions.clone());
    }
    prompt
}

impl Prompt {
    fn new(system: &str, opening: &str) -> Self {
        let system = Some(system.trim()).filter(|system| !system.is_empty());
        Self {
            turns: Vec::from_iter(system.map(|system| Turn { role: "system", content: system.to_owned() })),
            opening: opening.to_owned(),
        }
    }

    /// The conversation without the calls themselves, which the model would imitate in its reply.
    fn with_prose(mut self, request: &Request) -> Self {
        for message in &request.messages {
            self.add(message.role, message.text());
            self.add_results(message, "");
        }
        self
    }

    fn add_results(&mut self, message: &Message, advice: &str) {
        for result in message.tool_results() {
            self.add(Role::User, format!("Result of {}: {}", result.name, result.text()));
        }
        if message.role == Role::Tool {
            self.add(Role::User, advice.to_owned());
        }
    }

    /// Neighbours of one role are merged, because many templates insist that roles alternate.
    fn add(&mut self, role: Role, content: String) {
        let role = if role == Role::Assistant { "assistant" } else { "user" };
        match self.turns.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == role => last.content += &format!("\n\n{content}"),
            _ => self.turns.push(Turn { role, content }),
        }
    }
}
