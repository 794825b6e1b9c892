use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Message, Schema};

const MAX_NAME_LENGTH: usize = 64;

/// What a model is asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt. Being no message, it can only ever come first.
    pub instructions: String,
    /// The conversation. It ends with a user's message or with tool results.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<ToolSpec>,
    /// Whether it must call one.
    #[serde(skip_serializing_if = "ToolChoice::is_auto")]
    pub tool_choice: ToolChoice,
    /// A schema that the reply's text is constrained to.
    pub schema: Option<Schema>,
    /// For a server that cannot combine `tools` with `schema`. If false, the schema is only described in
    /// the prompt. If true, the schema is enforced and the tools are omitted.
    #[serde(skip)]
    pub prefers_schema: bool,
}

/// Whether a model must call a tool. A server that cannot enforce it is told in the prompt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// It may answer instead.
    #[default]
    Auto,
    /// It must call some tool.
    Required,
    /// It must call the tool with this name.
    Tool(String),
}

impl ToolChoice {
    /// Whether the model is free to answer.
    pub fn is_auto(&self) -> bool {
        *self == Self::Auto
    }

    /// Whether a call to `tool` satisfies it.
    pub fn allows_tool(&self, tool: &str) -> bool {
        !matches!(self, Self::Tool(name) if name != tool)
    }

    /// What the model must do, in words for it.
    pub fn describe_requirement(&self) -> Option<String> {
        match self {
            Self::Auto => None,
            Self::Required => Some("call a tool".to_owned()),
            Self::Tool(name) => Some(format!("call the tool `{name}`")),
        }
    }
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Up to 64 ASCII letters, digits, `_` and `-`, of which the first is a letter or `_`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The schema of its arguments: an object.
    pub parameters: Schema,
}

/// How a model picks its tokens. What is not set is left to the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// 0 always takes the likeliest token.
    pub temperature: Option<f64>,
    /// Samples only among the likeliest tokens that together have this probability.
    pub top_p: Option<f64>,
    /// Makes sampling repeatable, where the server can.
    pub seed: Option<u64>,
    /// The longest reply.
    pub max_tokens: Option<u32>,
}

impl Request {
    /// A request with no instructions and no tools.
    pub fn new(messages: impl IntoIterator<Item = impl Into<Message>>) -> Self {
        Self { messages: messages.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: instructions.into(), ..self }
    }

    /// Offers these tools too.
    #[must_use]
    pub fn tools(mut self, tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Constrains the reply. Servers do not always hold to it, so read the reply with [`Schema::parse`].
    #[must_use]
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Roughly how many bytes of text it is worth to a model. A token is about four.
    pub fn size(&self) -> usize {
        let tools = self.tools.iter().map(|tool| {
            tool.name.len() + tool.description.len() + tool.parameters.portable().to_string().len()
        });
        self.instructions_with_schema().len()
            + tools.chain(self.messages.iter().map(Message::size)).sum::<usize>()
    }

    /// The instructions with the schema spelled out. A server that only constrains its model's
    /// tokens does not show it the schema, and the model writes better when it has seen it.
    pub fn instructions_with_schema(&self) -> String {
        let Some(schema) = &self.schema else { return self.instructions.clone() };
        format!("{}\n\nAnswer with JSON that meets this schema: {}", self.instructions, schema.portable())
            .trim_start()
            .to_owned()
    }
}

impl ToolSpec {
    /// Describes a tool.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Schema) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// `name`, spelt as every provider takes a tool's. Two names can give the same one.
    pub fn portable_name(name: &str) -> String {
        let start =
            (!name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')).then_some('_');
        let letters = name
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' });
        start.into_iter().chain(letters).take(MAX_NAME_LENGTH).collect()
    }

    /// The [portable names](Self::portable_name) of `names`, in order. Where two would be equal,
    /// each one that had to be changed becomes its [hashed name](Self::hashed_name).
    pub fn assign_portable_names(names: &[&str]) -> Vec<String> {
        let portable_names: Vec<_> = names.iter().map(|name| Self::portable_name(name)).collect();
        let mut counts = HashMap::<&str, usize>::new();
        for name in &portable_names {
            *counts.entry(name).or_default() += 1;
        }
        let choose_name = |(name, portable): (&&str, &String)| {
            if counts[portable.as_str()] > 1 && name != portable {
                Self::hashed_name(name)
            } else {
                portable.clone()
            }
        };
        names.iter().zip(&portable_names).map(choose_name).collect()
    }

    /// A portable name that ends with a hash of the whole of `name`.
    pub fn hashed_name(name: &str) -> String {
        let suffix = format!("_{:08x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32);
        let mut portable = Self::portable_name(name);
        portable.truncate(MAX_NAME_LENGTH - suffix.len());
        portable + &suffix
    }

    /// Why some provider would refuse this tool, if one would.
    pub fn problem(&self) -> Option<String> {
        let name = &self.name;
        if *name != Self::portable_name(name) {
            return Some(format!(
                "`{name}` cannot be a tool's name: use up to 64 ASCII letters, digits, `_` and `-`, and start with a letter"
            ));
        }
        (!self.parameters.is_object())
            .then(|| format!("the parameters of tool `{name}` must have `type: object`"))
    }
}
