//! Corrects a profile after a server has rejected a feature of a request. The wording of the error
//! only selects what to try next: if the retry is rejected too, that error is reported.

use super::{OpenAiApi, Profile, ReasoningEcho, StructuredOutput};
use crate::providers::Reasoning;
use crate::providers::format::BodyContext;

/// The limit that every model behind the Messages API accepts.
const SMALL_OUTPUT_LIMIT: u32 = 8192;

/// The profile to retry with, if `message` blames something that the request in `context` used.
pub(in crate::providers) fn adapt_profile(context: &BodyContext<'_>, message: &str) -> Option<Profile> {
    let message = message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let blames_output_format = context.output_mode != StructuredOutput::Prompt
        && mentions(&[
            "response_format",
            "response format",
            "text.format",
            "output_config",
            "json",
            "structured output",
        ]);
    let mut profile = context.profile.clone();

    if mentions(&["/v1/responses"]) && profile.api == OpenAiApi::Chat {
        (profile.api, profile.developer_message) = (OpenAiApi::Responses, true);
    } else if !context.get_enforced_choice().is_auto()
        && mentions(&["tool_choice", "tool choice", "function calling mode", "forced"])
    {
        profile.tool_choice = false;
    } else if blames_output_format && !context.tools.is_empty() {
        profile.schema_with_tools = false;
    } else if blames_output_format {
        profile.structured_output = match context.output_mode {
            StructuredOutput::JsonSchema => StructuredOutput::JsonObject,
            _ => StructuredOutput::Prompt,
        };
    } else if mentions(&["reasoning.summary", "reasoning summar"]) {
        profile.reasoning_summary = false;
    } else if mentions(&["stream_options"]) {
        profile.stream_usage = false;
    } else if mentions(&["max_completion_tokens"]) && profile.max_tokens_field == "max_tokens" {
        profile.max_tokens_field = "max_completion_tokens".into();
    } else if mentions(&["max_tokens"]) && context.sampling.max_tokens.is_none() {
        profile.max_output_tokens = profile.max_output_tokens.map(|limit| limit.min(SMALL_OUTPUT_LIMIT));
    } else if let Some(Reasoning::Effort(level)) = &context.reasoning
        && mentions(&["effort", "thinking level"])
        && message.contains(level.as_str())
    {
        let common_levels = || ["off", "low", "medium", "high"].map(String::from).to_vec();
        let levels = profile.reasoning_levels.get_or_insert_with(common_levels);
        // A server that rejects one of these rejects the setting itself.
        levels.retain(|accepted| accepted != level || ["low", "medium", "high"].contains(&level.as_str()));
    } else if mentions(&["reasoning_content", "reasoning_details", "'reasoning'", "\"reasoning\""])
        && profile.reasoning_echo == ReasoningEcho::AsReceived
    {
        let is_required = mentions(&["missing", "must be passed back"]);
        profile.reasoning_echo = if is_required { ReasoningEcho::Always } else { ReasoningEcho::Never };
    }
    Some(profile).filter(|profile| profile != context.profile)
}

/// Whether `message` is about one request's content, so that the correction must not be kept.
pub(in crate::providers) fn is_request_specific(message: &str) -> bool {
    let message = message.to_lowercase();
    ["invalid schema", "too complex", "context"].iter().any(|words| message.contains(words))
}
