//! HTTP client settings that model providers and MCP servers share: proxies, certificates and redirects.

use std::error::Error;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use url::{Host, Url};

use crate::Redactor;
use crate::variables::expand_with;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The fix for a server whose certificate has an unknown issuer.
pub const CERTIFICATE_HINT: &str =
    "to trust a private certificate authority, set SSL_CERT_FILE to a PEM file that includes it";

/// Custom headers for each request to a server. Their values are treated as secrets.
#[derive(Clone, Default)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    /// Adds a header. [`${VAR}`](crate::expand_variables) in `value` is expanded when a request is sent.
    pub fn add_header(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.push((name.into(), value.into()));
    }

    /// Whether there are no headers.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reports an invalid name or value, without reading any variable.
    pub fn check_syntax(&self) -> Result<(), String> {
        self.expand_values(|_| Some("value".into())).map(drop)
    }

    /// Expands the values, and adds them and their variables to `redactor`.
    pub fn resolve_values(&self, redactor: &mut Redactor) -> Result<HeaderMap, String> {
        let headers =
            self.expand_values(|name| std::env::var(name).ok().inspect(|value| redactor.add_secret(value)))?;
        for value in headers.values() {
            redactor.add_secret(&String::from_utf8_lossy(value.as_bytes()));
        }
        Ok(headers)
    }

    fn expand_values(
        &self,
        mut get_variable: impl FnMut(&str) -> Option<String>,
    ) -> Result<HeaderMap, String> {
        let expand_header = |(name, template): &(String, String)| {
            let value = expand_with(template, &mut get_variable)
                .map_err(|problem| format!("in the header `{name}`, {problem}"))?;
            parse_header(name, &value)
        };
        self.0.iter().map(expand_header).collect()
    }
}

impl std::fmt::Debug for Headers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// Builds a client for requests to `url`. The error names the cause and the fix.
///
/// Loopback hosts are never proxied. Redirects are not followed, because they could carry
/// credentials to another host.
pub fn build_client(url: &Url) -> Result<Client, String> {
    let mut builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    let proxy = find_proxy(url);
    if proxy.is_none() {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" && proxy.is_none_or(|proxy| proxy.starts_with("http://")) {
        // No TLS is used, and a container may have no system certificates to load.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        format!(
            "cannot set up HTTPS: {}; install CA certificates, or set SSL_CERT_FILE",
            get_root_cause(&error)
        )
    })
}

/// Records the server of `url` in the current span, and returns the headers that continue its trace there.
pub fn trace_request(url: &Url) -> HeaderMap {
    let port = url.port_or_known_default().map(i64::from);
    tracing::Span::current().record("server.address", url.host_str()).record("server.port", port);
    let traceparent = crate::trace::get_traceparent().and_then(|value| HeaderValue::try_from(value).ok());
    traceparent.map(|value| (HeaderName::from_static("traceparent"), value)).into_iter().collect()
}

/// The origin of the proxy that the environment selects for `url`, without its credentials.
fn find_proxy(url: &Url) -> Option<String> {
    if is_loopback(url) {
        return None;
    }
    let proxy = Matcher::from_system().intercept(&url.origin().ascii_serialization().parse().ok()?)?;
    Some(Url::parse(&proxy.uri().to_string()).ok()?.origin().ascii_serialization())
}

/// A clause for error messages that names the proxy in use for `url`. Empty if there is none.
pub fn describe_proxy(url: &Url) -> String {
    find_proxy(url).map_or_else(String::new, |proxy| {
        format!("; the request went through the proxy {proxy}, so check HTTP_PROXY, HTTPS_PROXY and NO_PROXY")
    })
}

/// Why a request to `url` got no response, with the fix where one is known. It may need redacting.
pub fn describe_send_error(url: &Url, error: reqwest::Error) -> String {
    let cause = get_root_cause(&error.without_url());
    let hint =
        if is_certificate_error(&cause) { format!("; {CERTIFICATE_HINT}") } else { describe_proxy(url) };
    format!("the request to {} failed: {cause}{hint}", url.origin().ascii_serialization())
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// Whether the text of a connection error reports a rejected server certificate.
pub fn is_certificate_error(message: &str) -> bool {
    message.contains("invalid peer certificate")
}

/// Parses a header and marks its value as sensitive. The error never quotes `value`.
pub(crate) fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let header_name =
        HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a valid header name"))?;
    if ["content-length", "transfer-encoding"].contains(&header_name.as_str()) {
        return Err(format!("the client sets the header `{name}` itself; remove it"));
    }
    let mut header_value = HeaderValue::try_from(value.trim())
        .map_err(|_| format!("the value of the header `{name}` has a line break or a control character"))?;
    header_value.set_sensitive(true);
    Ok((header_name, header_value))
}

/// A redactor for the parts of `url` that can hold a credential: the user information and query values.
pub fn create_url_redactor(url: &Url) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add_secret(url.username());
    redactor.add_secret(url.password().unwrap_or_default());
    for (_, value) in url.query_pairs() {
        redactor.add_secret(&value);
    }
    redactor
}

/// The message of the innermost source of `error`.
pub fn get_root_cause(error: &(dyn Error + 'static)) -> String {
    iterate_causes(error).last().unwrap_or(error).to_string()
}

pub(crate) fn iterate_causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
