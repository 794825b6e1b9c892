//! What a wire format provides, and what it is given to build a request body.

use std::borrow::Cow;

use serde_json::Value;

use super::profile::{Profile, StructuredOutput};
use super::reply::Reply;
use super::{Reasoning, Settings, history};
use crate::{ErrorKind, Message, ModelError, Request, Sampling, Schema, ToolChoice, ToolSpec};

pub(super) struct WireFormat {
    /// The path segments after the base URL, given the base URL's path and the model's name.
    pub(super) build_path: fn(&str, &str) -> Vec<String>,
    pub(super) query: &'static [(&'static str, &'static str)],
    /// The headers besides the credentials, given the body.
    pub(super) build_headers: fn(&Value) -> Vec<(&'static str, &'static str)>,
    pub(super) build_body: fn(&BodyContext<'_>) -> Value,
    pub(super) framing: Framing,
    pub(super) create_decoder: fn() -> Box<dyn Decoder>,
}

/// How a response body is divided into the chunks that a [`Decoder`] gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    ServerSentEvents,
    Lines,
}

/// Reads one API's stream.
pub(super) trait Decoder: Send {
    /// Adds a chunk that is not blank. Returns whether more may follow.
    fn add_chunk(&mut self, chunk: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError>;

    /// Adds what it has buffered.
    fn finish_reply(&mut self, _reply: &mut Reply<'_>) -> Result<(), ModelError> {
        Ok(())
    }
}

/// A request, adjusted to a profile.
pub(super) struct BodyContext<'a> {
    pub(super) model_name: &'a str,
    /// The path of the base URL.
    pub(super) base_path: &'a str,
    pub(super) profile: &'a Profile,
    pub(super) sampling: &'a Sampling,
    pub(super) reasoning: Option<Reasoning>,
    pub(super) messages: Vec<Cow<'a, Message>>,
    pub(super) tools: &'a [ToolSpec],
    /// `Prompt` if the request has no schema.
    pub(super) output_mode: StructuredOutput,
    request: &'a Request,
}

impl<'a> BodyContext<'a> {
    pub(super) fn new(
        model_id: &'a str,
        base_path: &'a str,
        settings: &'a Settings,
        profile: &'a Profile,
        request: &'a Request,
        omits_optional_media: bool,
    ) -> Result<Self, ModelError> {
        if let Some(limit) = profile.max_tools.filter(|limit| request.tools.len() > *limit) {
            let count = request.tools.len();
            let message = format!(
                "the request has {count} tools, and the server accepts {limit}; list fewer under `tools`"
            );
            return Err(ModelError::new(ErrorKind::BadRequest, message));
        }
        let mut output_mode = match (&request.schema, profile.structured_output) {
            (Some(schema), mode) if schema.is_object() => mode,
            (Some(_), StructuredOutput::JsonSchema) if !profile.object_schemas_only => {
                StructuredOutput::JsonSchema
            }
            _ => StructuredOutput::Prompt,
        };
        let mut tools = &request.tools[..];
        if output_mode != StructuredOutput::Prompt && !tools.is_empty() && !profile.schema_with_tools {
            if request.prefers_schema && request.tool_choice.is_auto() {
                tools = &[];
            } else {
                output_mode = StructuredOutput::Prompt;
            }
        }
        Ok(Self {
            model_name: model_id.split_once('/').map_or(model_id, |(_, name)| name),
            base_path,
            profile,
            sampling: &settings.sampling,
            reasoning: profile.resolve_reasoning(settings.reasoning.as_ref(), &settings.sampling)?,
            messages: history::prepare_messages(model_id, profile, &request.messages, omits_optional_media)?,
            tools,
            output_mode,
            request,
        })
    }

    /// The portable schema, if the server is to enforce it.
    pub(super) fn get_enforced_schema(&self) -> Option<&'a Value> {
        self.request
            .schema
            .as_ref()
            .filter(|_| self.output_mode == StructuredOutput::JsonSchema)
            .map(Schema::portable)
    }

    /// The request's choice, if the server is to enforce it.
    pub(super) fn get_enforced_choice(&self) -> &'a ToolChoice {
        if self.profile.tool_choice && !self.tools.is_empty() {
            &self.request.tool_choice
        } else {
            &ToolChoice::Auto
        }
    }

    /// The system prompt, if there is one. It has the schema unless the server shows that to the model.
    pub(super) fn build_instructions(&self, is_schema_enforced: bool) -> Option<String> {
        let instructions = if is_schema_enforced && self.profile.shows_schema {
            self.request.instructions.clone()
        } else {
            self.request.instructions_with_schema()
        };
        match self.request.tool_choice.describe_requirement().filter(|_| !self.profile.tool_choice) {
            Some(requirement) => {
                Some(format!("{instructions}\n\nYou must {requirement} now.").trim_start().to_owned())
            }
            None => Some(instructions).filter(|text| !text.is_empty()),
        }
    }

    /// For the APIs that take only a level, and call the lowest `none`.
    pub(super) fn get_effort(&self) -> Option<&str> {
        match self.reasoning.as_ref()? {
            Reasoning::Off => Some("none"),
            Reasoning::Effort(level) => Some(level),
            Reasoning::Tokens(_) => None,
        }
    }
}
