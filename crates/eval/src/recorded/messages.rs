//! Messages in OpenAI's chat format. What cannot be read is an error, because a skipped tool call would pass `not_tools`.

use consort_agent::{Activity, ToolUse};
use consort_llm::Message;
use serde_json::Value;

use crate::Exchange;

/// The agent's name in a transcript.
const ASSISTANT: &str = "assistant";

/// Splits the `input` of a data set into the history and the last message, which must be the user's.
///
/// The team has instructions of its own, so a system message has only a user's authority.
pub fn parse_input_messages(messages: &[Value]) -> Result<(Vec<Message>, String), String> {
    let mut history = Vec::new();
    for (number, message) in (1..).zip(messages) {
        let text = read_text(&message["content"], false)
            .map_err(|problem| format!("message {number}: {problem}"))?;
        history.push(match message["role"].as_str() {
            Some("user" | "system" | "developer") => Message::user(text),
            Some("assistant") if list_calls(message).is_ok_and(|calls| calls.is_empty()) => {
                Message::assistant(text)
            }
            _ => {
                return Err(format!("message {number} must be text with the role user, assistant or system"));
            }
        });
    }
    let last = history.pop().filter(|_| messages.last().is_some_and(|message| message["role"] == "user"));
    Ok((history, last.ok_or("the last message must be the user's")?.text()))
}

/// Returns the exchanges, and the number of the user's messages. Each text of the assistant ends an
/// exchange, because the user saw them all.
pub(super) fn convert_transcript(messages: &[Value]) -> Result<(Vec<Exchange>, usize), String> {
    let mut builder = TranscriptBuilder::default();
    for (number, message) in (1..).zip(messages) {
        builder.add_message(message).map_err(|problem| format!("message {number}: {problem}"))?;
    }
    if builder.exchanges.is_empty() {
        return Err("`messages` has no message of the user or the assistant".into());
    }
    builder.exchanges.iter_mut().for_each(|exchange| exchange.activity.shrink_to_fit());
    Ok((builder.exchanges, builder.turn_count))
}

#[derive(Default)]
struct TranscriptBuilder<'a> {
    exchanges: Vec<Exchange>,
    turn_count: usize,
    /// The calls that have no result yet: each one's id, and the indices of its exchange and its activity.
    open_calls: Vec<(&'a Value, usize, usize)>,
}

impl<'a> TranscriptBuilder<'a> {
    fn add_message(&mut self, message: &'a Value) -> Result<(), String> {
        let role = message["role"].as_str().ok_or("it has no `role`")?.to_lowercase();
        let read_content = || read_text(message.get("content").ok_or("it has no `content`")?, true);
        match &*role {
            "system" | "developer" => {}
            "user" => {
                self.exchanges.push(Exchange { user: read_content()?, ..Exchange::default() });
                self.turn_count += 1;
            }
            "assistant" => {
                let calls = list_calls(message)?;
                let text = match message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
                    Some(refusal) => refusal.to_owned(),
                    None if message.get("content").is_none() && !calls.is_empty() => String::new(),
                    None => read_content()?,
                };
                if !text.trim().is_empty() {
                    let index = self.open_exchange();
                    self.exchanges[index].reply = Some(text);
                }
                for call in calls {
                    let index = self.open_exchange();
                    self.open_calls.push((&call["id"], index, self.exchanges[index].activity.len()));
                    self.exchanges[index].activity.push(Activity::Tool(convert_call(call)?));
                }
            }
            "tool" | "function" => self.add_result(message)?,
            _ => {
                return Err(format!(
                    "its role is `{role}`; expected user, assistant, tool, system or developer"
                ));
            }
        }
        Ok(())
    }

    fn add_result(&mut self, message: &Value) -> Result<(), String> {
        let id = &message["tool_call_id"];
        let position = self.open_calls.iter().position(|(call_id, ..)| id.is_null() || *call_id == id);
        let position = position.ok_or_else(|| {
            format!("it is the result of the call {id}, which no earlier message leaves unanswered")
        })?;
        let (_, exchange_index, activity_index) = self.open_calls.remove(position);
        if let Activity::Tool(call) = &mut self.exchanges[exchange_index].activity[activity_index] {
            // Some logs have a tool's JSON as it is, and not as text.
            call.result =
                Some(read_text(&message["content"], true).unwrap_or_else(|_| message["content"].to_string()));
        }
        Ok(())
    }

    /// The index of an exchange that has no reply yet.
    fn open_exchange(&mut self) -> usize {
        if self.exchanges.last().is_none_or(|exchange| exchange.reply.is_some()) {
            self.exchanges.push(Exchange::default());
        }
        self.exchanges.len() - 1
    }
}

fn list_calls(message: &Value) -> Result<Vec<&Value>, String> {
    let mut calls = Vec::new();
    for (key, value) in message.as_object().into_iter().flatten() {
        match (&**key, value) {
            (_, Value::Null) => {}
            ("tool_calls", Value::Array(items)) => calls.extend(items),
            ("function_call", call) => calls.push(call),
            _ if ["toolcall", "toolinvocation", "functioncall"]
                .iter()
                .any(|name| key.to_lowercase().replace(['_', '-', ' '], "").starts_with(name)) =>
            {
                return Err(format!("`{key}` cannot be read; calls must be a list in `tool_calls`"));
            }
            _ => {}
        }
    }
    Ok(calls)
}

fn convert_call(call: &Value) -> Result<ToolUse, String> {
    let function = call.get("function").or(call.get("custom")).unwrap_or(call);
    let name = function["name"].as_str().ok_or("a tool call has no `function.name`")?;
    let arguments = match function.get("arguments").or(function.get("input")) {
        Some(Value::String(json)) => serde_json::from_str(json).unwrap_or_else(|_| json.clone().into()),
        Some(arguments) => arguments.clone(),
        None => return Err(format!("the call of `{name}` has no `arguments`")),
    };
    Ok(ToolUse::new(ASSISTANT, name.to_owned(), arguments))
}

/// With `allows_media`, an attachment becomes a placeholder.
fn read_text(content: &Value, allows_media: bool) -> Result<String, String> {
    let parts = match content {
        Value::String(text) => return Ok(text.clone()),
        Value::Null => return Ok(String::new()),
        Value::Array(parts) => parts,
        _ => return Err("its `content` must be text or a list of parts".into()),
    };
    let mut texts = Vec::new();
    for part in parts {
        let kind = part["type"].as_str().unwrap_or_default();
        match (kind, part["text"].as_str().or(part["refusal"].as_str())) {
            ("text" | "input_text" | "output_text" | "refusal", Some(text)) => texts.push(text),
            ("reasoning" | "thinking", _) => {}
            ("image_url" | "input_image" | "image" | "file" | "input_file" | "input_audio", _)
                if allows_media =>
            {
                texts.push("[attachment]")
            }
            _ => {
                return Err(format!(
                    "its `content` has a part of the type `{kind}`, which cannot be read as text in OpenAI's chat format"
                ));
            }
        }
    }
    Ok(texts.join("\n\n"))
}
