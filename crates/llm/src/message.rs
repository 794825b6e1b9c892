//! Messages, in no one vendor's form. These types are stored, so their field names are a format.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Media;

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Whose turn it is.
    pub role: Role,
    /// Its contents, in order.
    pub parts: Vec<Part>,
    /// The [id](crate::ChatModel::id) of the model that wrote it. Its reasoning and its opaque
    /// data are sent to no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// Whose turn a message is. Instructions are no message: see [`Request`](crate::Request).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Whoever the model is talking to.
    User,
    /// The model.
    Assistant,
    /// The results of all the calls in the message before.
    Tool,
}

/// A piece of a message or of a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// A picture.
    Image(Media),
    /// A document.
    File(Media),
    /// The model asks for a tool to be run.
    Call(ToolCall),
    /// What a tool gave.
    Result(ToolResult),
    /// The model's thinking.
    Reasoning(String),
    /// The provider's own data about the part before this one, such as a signature. It is stored
    /// and sent back unchanged.
    Opaque(Value),
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique in its conversation.
    pub id: String,
    /// The tool, as the model named it.
    pub name: String,
    /// An object; or, if the model wrote no JSON object or one with a whole number beyond 64 bits, a
    /// string of what it did write.
    pub arguments: Value,
}

/// The result of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The call's name.
    pub name: String,
    /// Text, pictures and documents.
    pub parts: Vec<Part>,
    /// Whether the parts describe a failure.
    pub is_error: bool,
}

impl Message {
    /// A message of these parts.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, model: None }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Part::Text(text.into())])
    }

    /// A model's text.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, vec![Part::Text(text.into())])
    }

    /// The results of one reply's calls.
    pub fn results(results: impl IntoIterator<Item = ToolResult>) -> Self {
        Self::new(Role::Tool, results.into_iter().map(Part::Result).collect())
    }

    /// Its text parts, with a blank line between them.
    pub fn text(&self) -> String {
        text_of(&self.parts)
    }

    /// Its tool calls.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    /// Its tool results.
    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| if let Part::Result(result) = part { Some(result) } else { None })
    }

    /// Its reasoning, if it has any.
    pub fn reasoning(&self) -> Option<String> {
        let mut texts = self
            .parts
            .iter()
            .filter_map(|part| if let Part::Reasoning(text) = part { Some(&**text) } else { None })
            .peekable();
        texts.peek().is_some().then(|| texts.collect())
    }

    /// Roughly how many bytes of text it is worth to a model.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 16;
        FRAMING + self.parts.iter().map(Part::size).sum::<usize>()
    }

    /// Makes up an id for each call that has none, or one that was used before in `earlier` or here.
    pub fn ensure_call_ids(&mut self, earlier: &[Message]) {
        let mut used: Option<HashSet<String>> = None;
        for part in &mut self.parts {
            let Part::Call(call) = part else { continue };
            let used = used.get_or_insert_with(|| {
                earlier.iter().flat_map(Self::calls).map(|call| call.id.clone()).collect()
            });
            let mut serial = used.len();
            while call.id.is_empty() || !used.insert(call.id.clone()) {
                serial += 1;
                call.id = format!("call{serial:05}");
            }
        }
    }
}

impl Part {
    /// The contents of an image or a file.
    pub fn as_media(&self) -> Option<&Media> {
        if let Self::Image(media) | Self::File(media) = self { Some(media) } else { None }
    }

    fn size(&self) -> usize {
        // Providers scale a picture to about a thousand tokens, whatever its file's size.
        const PICTURE: usize = 4000;
        match self {
            Self::Text(text) | Self::Reasoning(text) => text.len(),
            Self::Image(_) => PICTURE,
            Self::File(media) if media.is_pdf() => media.base64.len() / 16,
            Self::File(media) => media.base64.len() / 4 * 3,
            Self::Call(call) => call.name.len() + call.arguments.to_string().len(),
            Self::Result(result) => result.name.len() + result.parts.iter().map(Self::size).sum::<usize>(),
            Self::Opaque(_) => 0,
        }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl ToolCall {
    /// A call. Arguments given as a string are read as JSON, and an empty one as no arguments.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        let arguments = match arguments {
            Value::Object(_) => arguments,
            Value::Null => Value::Object(Default::default()),
            Value::String(text) if text.trim().is_empty() => Value::Object(Default::default()),
            Value::String(text) if has_oversized_integer(&text) => Value::String(text),
            Value::String(text) => serde_json::from_str(&text).map_or(Value::String(text), Value::Object),
            other => Value::String(other.to_string()),
        };
        Self { id: id.into(), name: name.into(), arguments }
    }

    /// The arguments as a history may hold them: servers refuse one with anything but an object.
    pub fn arguments_object(&self) -> Value {
        Value::Object(self.arguments.as_object().cloned().unwrap_or_default())
    }

    /// A result for this call.
    pub fn result(&self, parts: Vec<Part>, is_error: bool) -> ToolResult {
        ToolResult { id: self.id.clone(), name: self.name.clone(), parts, is_error }
    }
}

impl ToolResult {
    /// Its text, marked if it is an error, for models that have no other way to be told.
    pub fn text(&self) -> String {
        let text = text_of(&self.parts);
        if self.is_error { format!("Error: {text}") } else { text }
    }
}

fn text_of(parts: &[Part]) -> String {
    let texts =
        parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// Parsing would round such a number, and a tool would get another id or amount than was written.
fn has_oversized_integer(json: &str) -> bool {
    let json = json.replace(r"\\", "").replace(r#"\""#, "");
    let mut words = json
        .split('"')
        .step_by(2)
        .flat_map(|outside| outside.split([',', ':', '[', ']', '{', '}']))
        .map(str::trim);
    let is_integer = |word: &str| {
        word.len() > 18 && word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
    };
    words.any(|word| is_integer(word) && word.parse::<i64>().is_err() && word.parse::<u64>().is_err())
}
