//! What each server and model accepts. The data is in `profiles.json`, with a source for each row.

pub(super) mod adaptation;
pub(super) mod reasoning;
pub(super) mod table;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::merge_json;
use crate::{Price, Usage};

/// What a server accepts for one model. The default suits any OpenAI-compatible server.
///
/// A client looks its profile up by the server's address and the model's name.
/// [`Settings::edit_profile`](super::Settings::edit_profile) overrides any field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// Which of OpenAI's APIs [`OpenAi`](super::OpenAi) uses.
    pub api: OpenAiApi,
    /// The header that carries the API key. `None` sends it as a bearer token.
    pub api_key_header: Option<String>,
    /// The name of the output token limit in Chat Completions.
    pub max_tokens_field: String,
    /// The name of the seed in Chat Completions.
    pub seed_field: String,
    /// Whether Chat Completions accepts `stream_options`.
    pub stream_usage: bool,
    /// Whether Responses gets the instructions as a leading developer message, which is cached.
    pub developer_message: bool,
    /// How a reply is constrained to a schema.
    pub structured_output: StructuredOutput,
    /// Whether a request can have both tools and a constrained reply.
    pub schema_with_tools: bool,
    /// Whether the server shows the model the schema that it enforces. If not, the prompt has it too.
    pub shows_schema: bool,
    /// Whether a reply's schema must describe an object.
    pub object_schemas_only: bool,
    /// Whether a request can force a tool call. If not, the prompt asks for one.
    pub tool_choice: bool,
    /// The most tools in one request.
    pub max_tools: Option<usize>,
    /// Whether a tool call's id must be nine letters and digits.
    pub short_call_ids: bool,
    /// How Chat Completions is told the level of reasoning.
    pub reasoning_format: ReasoningFormat,
    /// The accepted levels, with `off` if reasoning can be disabled. `None` accepts any.
    pub reasoning_levels: Option<Vec<String>>,
    /// The smallest and the largest accepted reasoning budget in tokens, if it takes one.
    pub reasoning_budget: Option<[u32; 2]>,
    /// Whether the model reasons when the request does not say.
    pub reasons_by_default: bool,
    /// Whether Responses is asked for a summary of the reasoning.
    pub reasoning_summary: bool,
    /// Whether Chat Completions gets the model's earlier reasoning back.
    pub reasoning_echo: ReasoningEcho,
    /// Whether the chat template opens `<think>` itself. Text is then streamed only after `</think>`.
    pub implicit_think_tag: bool,
    /// When `temperature` and `top_p` are accepted.
    pub sampling: SamplingSupport,
    /// Whether the model reads images.
    pub images: bool,
    /// How a binary document, such as a PDF file, is sent.
    pub documents: DocumentSupport,
    /// The most tokens in a request.
    pub context_window: Option<u32>,
    /// The output token limit for APIs that require one.
    pub max_output_tokens: Option<u32>,
    /// Whether the reply's `usage.cost` is the cost in US dollars.
    pub reports_cost: bool,
    /// The price of a call.
    pub price: Option<Price>,
    /// The price of a call with a long prompt.
    pub long_context_price: Option<LongContextPrice>,
}

/// OpenAI's two APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OpenAiApi {
    /// Chat Completions.
    Chat,
    /// Responses.
    Responses,
}

/// How a reply is constrained to a schema. It is validated locally in every mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StructuredOutput {
    /// The server enforces the schema.
    JsonSchema,
    /// The server enforces JSON, and the prompt has the schema.
    JsonObject,
    /// Only the prompt has the schema.
    Prompt,
}

/// The fields that set the level of reasoning in Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningFormat {
    /// `reasoning_effort`.
    Effort,
    /// DeepSeek's `thinking` switch, with `reasoning_effort`.
    Thinking,
    /// OpenRouter's `reasoning` object.
    Object,
}

/// Whether earlier reasoning is sent back in Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningEcho {
    /// With its tool calls, in the field that it arrived in.
    AsReceived,
    /// As `reasoning_content` on every assistant message, even if it is empty.
    Always,
    /// Not at all.
    Never,
}

/// When a model accepts `temperature` and `top_p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SamplingSupport {
    /// In every request.
    Always,
    /// Only while its reasoning is off.
    WithoutReasoning,
    /// In no request.
    Never,
}

/// How a binary document is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DocumentSupport {
    /// As the API's own file part.
    File,
    /// As Mistral's `document_url` part.
    DocumentUrl,
    /// The server takes no documents.
    None,
}

/// A price that replaces the base price for the whole of a call with a long prompt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContextPrice {
    /// It applies to prompts of more tokens than this.
    pub above: u64,
    /// The price.
    pub price: Price,
}

impl Profile {
    /// The names of the servers in the table, for [`Settings::server`](super::Settings::server).
    pub fn list_server_names() -> Vec<&'static str> {
        table::list_server_names()
    }

    /// This profile with the fields of the JSON object `overrides` replaced.
    pub fn with_overrides(&self, overrides: &Value) -> Result<Self, serde_json::Error> {
        let mut fields = serde_json::to_value(self)?;
        merge_json(&mut fields, overrides);
        serde_json::from_value(fields)
    }

    pub(super) fn calculate_cost(&self, usage: &Usage) -> Option<f64> {
        let tier = self.long_context_price.filter(|tier| usage.input_tokens > Some(tier.above));
        tier.map(|tier| tier.price).or(self.price)?.calculate_cost(usage)
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            api: OpenAiApi::Chat,
            api_key_header: None,
            max_tokens_field: "max_tokens".into(),
            seed_field: "seed".into(),
            stream_usage: true,
            developer_message: false,
            structured_output: StructuredOutput::JsonSchema,
            // A server that constrains tokens to the schema can never produce a tool call.
            schema_with_tools: false,
            shows_schema: false,
            object_schemas_only: false,
            tool_choice: true,
            max_tools: None,
            short_call_ids: false,
            reasoning_format: ReasoningFormat::Effort,
            reasoning_levels: None,
            reasoning_budget: None,
            reasons_by_default: false,
            reasoning_summary: true,
            reasoning_echo: ReasoningEcho::AsReceived,
            implicit_think_tag: false,
            sampling: SamplingSupport::Always,
            images: true,
            documents: DocumentSupport::File,
            context_window: None,
            max_output_tokens: None,
            reports_cost: false,
            price: None,
            long_context_price: None,
        }
    }
}
