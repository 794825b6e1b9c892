//! OpenAI's Chat Completions API, and the many servers that imitate it.

mod decoder;
mod request;

use self::decoder::ChatDecoder;
use super::endpoint::{Endpoint, Provider};
use super::format::{Framing, WireFormat};
use super::{OpenAiApi, Profile, Settings, define_client, responses};

/// Where a message's opaque data names the field that its reasoning arrived in.
const REASONING_FIELD: &str = "reasoning_field";

static FORMAT: WireFormat = WireFormat {
    build_path: |_, _| vec!["chat".into(), "completions".into()],
    query: &[],
    build_headers: |_| Vec::new(),
    build_body: request::build_body,
    framing: Framing::ServerSentEvents,
    create_decoder: || Box::new(ChatDecoder::default()),
};

define_client!(
    /// A model behind OpenAI's API or a compatible server. It reads `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
    ///
    /// It uses Responses on OpenAI's and Azure's hosts, and Chat Completions elsewhere.
    OpenAi, Provider::new("openai", "compatible", select_format)
);

impl OpenAi {
    /// The names that [`for_service`](Self::for_service) accepts.
    pub const SERVICES: [&str; 6] = ["azure", "deepseek", "groq", "mistral", "openrouter", "xai"];

    /// A model of one of the [`SERVICES`](Self::SERVICES), with that service's address, variables and profile.
    pub fn for_service(service: &str, name: &str, settings: Settings) -> Option<Self> {
        let service = Self::SERVICES.into_iter().find(|known| *known == service)?;
        Some(Self(Endpoint::new(Provider::new(service, service, select_format), name, settings)))
    }
}

fn select_format(profile: &Profile) -> &'static WireFormat {
    match profile.api {
        OpenAiApi::Chat => &FORMAT,
        OpenAiApi::Responses => &responses::FORMAT,
    }
}
