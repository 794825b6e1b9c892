//! The table from a provider's name to its client.

use std::sync::Arc;

use consort_llm::providers::{Anthropic, Gemini, Ollama, OpenAi, OpenAiResponses, ServerModel, Settings};

const ADDRESS_VARIABLES: [&str; 4] =
    ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST", "OPENAI_BASE_URL"];

/// What a model's id may begin with.
pub fn list_providers() -> Vec<&'static str> {
    [["local", "anthropic", "google", "ollama", "openai", "openai-responses"], OpenAi::SERVICES].concat()
}

/// The values of the variables that select servers. At another address, the same id may be another model.
pub fn read_address_variables() -> String {
    format!("{:?}", ADDRESS_VARIABLES.map(std::env::var_os))
}

pub(crate) fn create_client(provider: &str, name: &str, settings: Settings) -> Option<Arc<dyn ServerModel>> {
    Some(match provider {
        "anthropic" => Arc::new(Anthropic::with(name, settings)),
        "google" => Arc::new(Gemini::with(name, settings)),
        "ollama" => Arc::new(Ollama::with(name, settings)),
        "openai" => Arc::new(OpenAi::with(name, settings)),
        "openai-responses" => Arc::new(OpenAiResponses::with(name, settings)),
        service => Arc::new(OpenAi::for_service(service, name, settings)?),
    })
}

/// Whether the provider's models may write their reasoning between `<think>` tags.
pub(crate) fn has_think_tags(provider: &str) -> bool {
    !["anthropic", "google", "openai-responses"].contains(&provider)
}
