//! Clients for model servers. None retries a failed call: wrap it in [`Retrying`](crate::Retrying).

// Each provider uses only some of what they share.
#![cfg_attr(not(feature = "providers"), allow(dead_code, unused_macros, unused_imports))]

#[cfg(feature = "anthropic")]
mod anthropic;
mod call;
mod credentials;
mod endpoint;
mod failure;
mod format;
#[cfg(feature = "google")]
mod google;
mod history;
#[cfg(feature = "ollama")]
mod ollama;
#[cfg(feature = "openai")]
mod openai;
mod profile;
mod reply;
#[cfg(feature = "openai-responses")]
mod responses;
mod schemas;
mod settings;
mod transport;

#[cfg(feature = "anthropic")]
pub use anthropic::Anthropic;
pub use credentials::TokenCommand;
#[cfg(feature = "google")]
pub use google::Gemini;
#[cfg(feature = "ollama")]
pub use ollama::Ollama;
#[cfg(feature = "openai")]
pub use openai::OpenAi;
pub use profile::{
    DocumentSupport, LongContextPrice, OpenAiApi, Profile, ReasoningEcho, ReasoningFormat, SamplingSupport,
    StructuredOutput,
};
#[cfg(feature = "openai-responses")]
pub use responses::OpenAiResponses;
use serde_json::Value;
pub use settings::{InvalidSetting, Reasoning, Settings};

/// What every client in this module offers besides [`ChatModel`](crate::ChatModel).
pub trait ServerModel: crate::ChatModel {
    /// What its server accepts, with the overrides of its [`Settings`].
    fn get_profile(&self) -> &Profile;

    /// Reports a setting that the model would reject. It sends nothing, and needs no key.
    fn check_settings(&self) -> Result<(), InvalidSetting>;
}

/// Defines the client for a `Provider`.
macro_rules! define_client {
    ($(#[$doc:meta])* $name:ident, $provider:expr) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(crate::providers::endpoint::Endpoint);

        impl $name {
            /// The model with this name.
            pub fn new(name: &str) -> Self {
                Self::with(name, crate::providers::Settings::default())
            }

            /// The same, with settings of its own.
            pub fn with(name: &str, settings: crate::providers::Settings) -> Self {
                Self(crate::providers::endpoint::Endpoint::new($provider, name, settings))
            }
        }

        impl crate::providers::ServerModel for $name {
            fn get_profile(&self) -> &crate::providers::Profile {
                &self.0.profile
            }

            fn check_settings(&self) -> Result<(), crate::providers::InvalidSetting> {
                self.0.check_settings()
            }
        }

        #[async_trait::async_trait]
        impl crate::ChatModel for $name {
            fn id(&self) -> &str {
                &self.0.id
            }

            fn context_window(&self) -> Option<u32> {
                self.0.get_request_window()
            }

            async fn chat(
                &self,
                request: &crate::Request,
                observer: &dyn crate::Observer,
            ) -> Result<crate::Response, crate::ModelError> {
                self.0.call_model(request, observer).await
            }
        }
    };
}
use define_client;

/// Servers differ in what they make of a null or an empty list, so neither is sent.
fn without_unset(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    }
    object
}

/// Sets a field without the copy that `json!` would make of it.
fn with(mut object: Value, field: &str, value: impl Into<Value>) -> Value {
    object[field] = value.into();
    object
}

fn text_at<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

/// JSON Merge Patch (RFC 7396): objects are merged, null removes a field, and other values replace.
fn merge_json(target: &mut Value, patch: &Value) {
    let (Value::Object(fields), Value::Object(patch_fields)) = (&mut *target, patch) else {
        return target.clone_from(patch);
    };
    for (key, value) in patch_fields {
        if value.is_null() {
            fields.shift_remove(key);
        } else {
            merge_json(fields.entry(key).or_insert(Value::Null), value);
        }
    }
}
