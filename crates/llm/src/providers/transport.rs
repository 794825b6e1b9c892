//! Posts a request body with its credentials, and turns a rejection into an error that names the fix.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::endpoint::Endpoint;
use super::format::WireFormat;
use super::{Profile, failure};
use crate::{ErrorKind, ModelError, Redactor, http};

const MAX_ERROR_BYTES: usize = 64 << 10;

impl Endpoint {
    /// Returns a response with a success status. Every secret that is sent is added to `redactor`.
    pub(super) async fn post_body(
        &self,
        base_url: &Url,
        format: &WireFormat,
        profile: &Profile,
        body: Value,
        redactor: &mut Redactor,
    ) -> Result<reqwest::Response, ModelError> {
        let to_bad_request = |message| ModelError::new(ErrorKind::BadRequest, message);
        let client =
            self.client.get_or_init(|| http::build_client(base_url)).clone().map_err(to_bad_request)?;
        let mut request = client.post(self.build_url(base_url, format)).json(&body);
        for (name, value) in (format.build_headers)(&body) {
            request = request.header(name, value);
        }
        drop(body);

        let mut rejected_token = None;
        loop {
            let token = match &self.settings.token_command {
                Some(command) => Some(command.get_token(rejected_token.as_ref()).await?),
                None => None,
            };
            let headers = self.build_credential_headers(profile, token.as_ref(), redactor)?;
            let attempt =
                request.try_clone().ok_or_else(|| to_bad_request("the request is invalid".into()))?;
            let response = attempt
                .headers(headers)
                .headers(crate::http::trace_request(base_url))
                .send()
                .await
                .map_err(|error| self.describe_send_error(base_url, error))?;
            match response.status() {
                status if status.is_success() => return Ok(response),
                // The command's token may have expired early, so it is replaced once.
                StatusCode::UNAUTHORIZED if token.is_some() && rejected_token.is_none() => {
                    rejected_token = token
                }
                _ => return Err(self.read_rejection(base_url, response, redactor).await),
            }
        }
    }

    fn build_credential_headers(
        &self,
        profile: &Profile,
        token: Option<&SecretString>,
        redactor: &mut Redactor,
    ) -> Result<HeaderMap, ModelError> {
        let to_auth_error = |message: String| ModelError::new(ErrorKind::Auth, message);
        let mut headers = HeaderMap::new();
        match token.or(self.api_key.value.as_ref()).map(ExposeSecret::expose_secret) {
            Some(secret) => {
                redactor.add_secret(secret);
                let header = match profile.api_key_header.as_ref().filter(|_| token.is_none()) {
                    Some(name) => http::parse_header(name, secret),
                    None => http::parse_header("authorization", &format!("Bearer {secret}")),
                };
                let (name, value) = header.map_err(|problem| {
                    to_auth_error(format!("{problem}; correct {}", self.api_key.source))
                })?;
                headers.insert(name, value);
            }
            None if self.api_key.is_required => {
                return Err(to_auth_error(format!("there is no API key; set {}", self.api_key.source)));
            }
            None => {}
        }
        headers.extend(self.settings.headers.resolve_values(redactor).map_err(to_auth_error)?);
        Ok(headers)
    }

    async fn read_rejection(
        &self,
        base_url: &Url,
        mut response: reqwest::Response,
        redactor: &Redactor,
    ) -> ModelError {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let (status, body) = (response.status(), redactor.redact(&String::from_utf8_lossy(&body)));
        let mut error = failure::classify_response(status, response.headers(), &body);
        let key_source = &self.api_key.source;
        error.message += &match error.kind {
            ErrorKind::Auth if self.settings.token_command.is_some() => {
                "; check the model's `token_command`".into()
            }
            ErrorKind::Auth if self.api_key.value.is_some() => format!("; check the key in {key_source}"),
            ErrorKind::Auth if self.settings.headers.is_empty() => {
                format!("; no key was sent, so set {key_source}")
            }
            ErrorKind::Auth => "; check the model's `headers`".into(),
            ErrorKind::NotFound if self.provider.prefix == "ollama" && body.contains("' not found") => {
                format!("; run `ollama pull {}`", self.get_model_name())
            }
            kind if kind == ErrorKind::NotFound || status.is_redirection() => {
                format!("; check the model's name, and {}", self.url_source)
            }
            _ => String::new(),
        };
        if self.settings.base_url.is_some() {
            error.message += &format!(" (at {})", base_url.origin().ascii_serialization());
        }
        // A JSON body is the model server's own, so the proxy did its job.
        if !body.trim_start().starts_with(['{', '[']) {
            error.message += &http::describe_proxy(base_url);
        }
        error
    }

    fn describe_send_error(&self, base_url: &Url, error: reqwest::Error) -> ModelError {
        let cause = http::get_root_cause(&error.without_url());
        let fix = if http::is_certificate_error(&cause) {
            http::CERTIFICATE_HINT.to_owned()
        } else {
            format!("{}, or correct {}", self.provider.connection_hint, self.url_source)
        };
        // Only the origin, because the rest of an address may hold a password.
        let (origin, proxy) = (base_url.origin().ascii_serialization(), http::describe_proxy(base_url));
        ModelError::new(ErrorKind::Transient, format_args!("cannot reach {origin} ({cause}); {fix}{proxy}"))
    }
}
