use std::sync::Arc;

use secrecy::SecretString;
use serde_json::{Map, Value};

use super::{Profile, TokenCommand};
use crate::http::Headers;
use crate::{ErrorKind, ModelError, Patience, Price, Sampling};

type ProfileEditor = Arc<dyn Fn(&mut Profile) + Send + Sync>;

/// How to reach a model. What is not set comes from the vendor's usual environment variables, and
/// from the model's [`Profile`].
#[derive(Clone, Default)]
#[must_use]
pub struct Settings {
    pub(super) base_url: Option<String>,
    pub(super) key: Option<SecretString>,
    pub(super) key_variable: Option<String>,
    pub(super) token_command: Option<TokenCommand>,
    pub(super) headers: Headers,
    pub(super) extra_body: Map<String, Value>,
    pub(super) server: Option<String>,
    pub(super) profile_editors: Vec<ProfileEditor>,
    pub(super) price: Option<Price>,
    pub(super) sampling: Sampling,
    pub(super) reasoning: Option<Reasoning>,
    pub(super) patience: Patience,
}

impl Settings {
    /// The server's address. A vendor's own key is sent only if this is the vendor's own host: give
    /// [`key`](Self::key) or [`key_variable`](Self::key_variable) for any other.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// The API key.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into().into()), ..self }
    }

    /// The environment variable that holds the API key.
    pub fn key_variable(self, name: impl Into<String>) -> Self {
        Self { key_variable: Some(name.into()), ..self }
    }

    /// Sends a bearer token from this command, and no API key.
    pub fn token_command(self, command: TokenCommand) -> Self {
        Self { token_command: Some(command), ..self }
    }

    /// Adds a header to each request. See [`Headers::add_header`].
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.add_header(name, value);
        self
    }

    /// Adds a field to each request's body. An object is merged into the client's own, and null
    /// removes the field.
    pub fn extra_body(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra_body.insert(field.into(), value.into());
        self
    }

    /// Uses the profile of the server with this [name](Profile::list_server_names), whatever the address is.
    pub fn server(self, name: impl Into<String>) -> Self {
        Self { server: Some(name.into()), ..self }
    }

    /// Changes the profile after it has been looked up.
    pub fn edit_profile(mut self, edit: impl Fn(&mut Profile) + Send + Sync + 'static) -> Self {
        self.profile_editors.push(Arc::new(edit));
        self
    }

    /// Replaces the listed price. Cache prices that `price` lacks keep their listed ratio to `input`.
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// The context window in tokens. Agents fit their requests to it, and Ollama is told to use it.
    pub fn context_window(self, tokens: u32) -> Self {
        self.edit_profile(move |profile| profile.context_window = Some(tokens))
    }

    /// How tokens are picked.
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// How much the model reasons before it answers. It is mapped to the nearest that the model accepts.
    pub fn reasoning(self, reasoning: Reasoning) -> Self {
        Self { reasoning: Some(reasoning), ..self }
    }

    /// How long the server may be silent.
    pub fn patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }
}

/// Without the address and the headers, which may hold secrets.
impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("sampling", &self.sampling).finish_non_exhaustive()
    }
}

/// How much a model reasons.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reasoning {
    /// Not at all.
    Off,
    /// A level: `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. Any other is sent unchanged.
    Effort(String),
    /// For up to this many tokens.
    Tokens(u32),
}

/// A setting with which no request can succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct InvalidSetting {
    /// The setting's key in a team file, such as `temperature`.
    pub setting: &'static str,
    /// The cause and the fix.
    pub message: String,
}

impl InvalidSetting {
    pub(super) fn new(setting: &'static str, message: impl Into<String>) -> Self {
        Self { setting, message: message.into() }
    }
}

impl From<InvalidSetting> for ModelError {
    fn from(error: InvalidSetting) -> Self {
        Self::new(ErrorKind::BadRequest, error)
    }
}
