//! One operation as a tool: sends its request, and reads the response.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use consort_agent::{Context, Error, Tool, ToolError, ToolPolicy};
use consort_llm::http::{self, Headers};
use consort_llm::{Part, Redactor, ToolSpec};
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::operation::Operation;

const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// A tool that calls one operation. It is cheap to clone.
#[derive(Clone)]
#[must_use]
pub struct OpenApiTool {
    pub(crate) operation_id: String,
    pub(crate) spec: ToolSpec,
    pub(crate) policy: ToolPolicy,
    pub(crate) operation: Arc<Operation>,
    pub(crate) server: Arc<Server>,
}

/// What the operations of one server share.
pub(crate) struct Server {
    pub(crate) base_url: Url,
    pub(crate) headers: Headers,
    pub(crate) client: OnceLock<Result<Client, String>>,
}

impl OpenApiTool {
    /// Its `operationId`. The tool's name is that, in the characters that providers accept.
    pub fn get_operation_id(&self) -> &str {
        &self.operation_id
    }

    /// Whether its method is `GET`, `HEAD` or `OPTIONS`. Such a tool is idempotent, and any other needs approval.
    pub fn is_read_only(&self) -> bool {
        self.operation.method.is_safe()
    }

    /// Replaces its policy.
    pub fn with_policy(self, policy: ToolPolicy) -> Self {
        Self { policy, ..self }
    }

    fn convert_transport_error(&self, error: reqwest::Error, redactor: &Redactor) -> ToolError {
        let is_unsent = error.is_connect() || error.is_builder();
        let message = redactor.redact(&http::describe_send_error(&self.server.base_url, error));
        if is_unsent { Error::msg(message).into() } else { ToolError::Unknown(message) }
    }
}

#[async_trait]
impl Tool for OpenApiTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> &ToolPolicy {
        &self.policy
    }

    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError> {
        let Server { base_url, headers, client } = &*self.server;
        let client = client.get_or_init(|| http::build_client(base_url)).as_ref().map_err(Error::msg)?;
        let mut error_redactor = http::create_url_redactor(base_url);
        let headers = headers.resolve_values(&mut error_redactor).map_err(Error::msg)?;
        let result_redactor = create_result_redactor(base_url, &headers);
        let mut request = self.operation.build_request(base_url, &arguments).map_err(Error::msg)?;
        if !self.is_read_only() {
            request.headers_mut().insert("idempotency-key", HeaderValue::try_from(cx.idempotency_key())?);
        }
        request.headers_mut().extend(http::trace_request(base_url));
        request.headers_mut().extend(headers);

        let convert_error = |error| self.convert_transport_error(error, &error_redactor);
        let response = client.execute(request).await.map_err(convert_error)?;
        let status = response.status();
        let text = read_text(response).await.map_err(convert_error)?;
        if status.is_success() {
            return Ok(vec![Part::Text(if text.is_empty() {
                format!("HTTP {status}")
            } else {
                result_redactor.redact(&text)
            })]);
        }
        let detail = if status.is_redirection() {
            "redirects are not followed".into()
        } else {
            error_redactor.redact(&text)
        };
        let message = format!("HTTP {status}: {detail}").trim_end_matches(": ").to_owned();
        match status {
            // A gateway cannot tell whether the server behind it has acted.
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => {
                Err(ToolError::Unknown(format!("it got {message}")))
            }
            _ => Err(Error::msg(message).into()),
        }
    }
}

/// A result may rightly quote a tenant or a version that a header has, so only credentials are removed from it.
fn create_result_redactor(base_url: &Url, headers: &HeaderMap) -> Redactor {
    let mut redactor = Redactor::default();
    let is_secret = |name: &str| Redactor::is_secret_name(&format!("_{}", name.replace('-', "_")));
    for (_, value) in
        headers.iter().filter(|(name, _)| [AUTHORIZATION, COOKIE].contains(name) || is_secret(name.as_str()))
    {
        redactor.add_secret(&String::from_utf8_lossy(value.as_bytes()));
    }
    for (_, value) in base_url.query_pairs().filter(|(name, _)| is_secret(name)) {
        redactor.add_secret(&value);
    }
    redactor
}

async fn read_text(mut response: Response) -> reqwest::Result<String> {
    let mut body = Vec::new();
    while body.len() <= MAX_RESPONSE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let text = String::from_utf8_lossy(&body[..body.len().min(MAX_RESPONSE_BYTES)]);
    Ok(if text.contains('\0') {
        "[the response is not text]".to_owned()
    } else if body.len() > MAX_RESPONSE_BYTES {
        format!("{text}\n[cut: the response is longer than 1 MiB]")
    } else {
        text.trim_end().to_owned()
    })
}

/// Without the address, which may hold a secret.
impl fmt::Debug for OpenApiTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OpenApiTool").field(&self.spec.name).finish()
    }
}
