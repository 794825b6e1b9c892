//! Starts or reaches a server, and agrees on a revision of the protocol.

use consort_agent::{CommandLine, Context, Process};
use consort_llm::http::{self, Headers};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use crate::MAX_MESSAGE_BYTES;
use crate::connection::Connection;
use crate::diagnostics::Diagnostics;
use crate::elicitation::ElicitationHandler;

#[derive(Clone)]
pub(crate) enum Address {
    Stdio(CommandLine),
    Http { url: String, token_variable: Option<String>, headers: Headers },
}

struct StartFailure {
    problem: String,
    /// The handshake to try on a new connection, if another one might succeed.
    fallback: Option<ClientLifecycleMode>,
}

impl From<String> for StartFailure {
    fn from(problem: String) -> Self {
        Self { problem, fallback: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Handshake {
    /// Probes for revision 2026-07-28 with `server/discover`, and falls back on `initialize`.
    Any,
    Initialize,
}

pub(crate) async fn open_connection(
    address: &Address,
    handshake: Handshake,
    cx: &Context,
) -> Result<Connection, String> {
    let mode = match handshake {
        Handshake::Any => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        },
        Handshake::Initialize => ClientLifecycleMode::Initialize,
    };
    match connect(address, mode, cx).await {
        Err(StartFailure { fallback: Some(mode), .. }) => connect(address, mode, cx).await,
        result => result,
    }
    .map_err(|failure| failure.problem)
}

async fn connect(
    address: &Address,
    mode: ClientLifecycleMode,
    cx: &Context,
) -> Result<Connection, StartFailure> {
    match address {
        Address::Stdio(command) => connect_stdio(command, mode, cx).await,
        Address::Http { url, token_variable, headers } => {
            connect_http(url, token_variable.as_deref(), headers, mode).await
        }
    }
}

async fn connect_stdio(
    command: &CommandLine,
    mode: ClientLifecycleMode,
    cx: &Context,
) -> Result<Connection, StartFailure> {
    let mut process = command.spawn(&[], cx).map_err(|error| format!("is not there: {error}"))?;
    let (Some(stdin), Some(stdout), Some(stderr)) = process.take_pipes() else {
        return Err("has no pipes".to_owned().into());
    };
    let diagnostics = Diagnostics {
        error_redactor: command.create_error_redactor(),
        result_redactor: command.create_result_redactor(),
        ..Diagnostics::default()
    };
    tokio::spawn(diagnostics.clone().capture_stderr(stderr));
    let has_read_input = watch_input(&stdin);
    let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE_BYTES);
    let service = ElicitationHandler::default().serve_with_lifecycle(transport, mode).await;
    // A server that exits without reading the probe would fail with any handshake.
    let is_broken_pipe = matches!(service, Err(ClientInitializeError::TransportError { .. }));
    let may_retry = !is_broken_pipe && has_read_input();
    finish_connection(service, diagnostics, Some(process)).await.map_err(
        |StartFailure { problem, fallback }| StartFailure {
            problem: format!(
                "{problem}; check that its `command` starts an MCP server on standard input and output"
            ),
            fallback: fallback.filter(|_| may_retry),
        },
    )
}

async fn connect_http(
    address: &str,
    token_variable: Option<&str>,
    headers: &Headers,
    mode: ClientLifecycleMode,
) -> Result<Connection, StartFailure> {
    let url = Url::parse(address).map_err(|error| format!("has an invalid `url`: {error}"))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(address)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    let mut diagnostics =
        Diagnostics { error_redactor: http::create_url_redactor(&url), ..Diagnostics::default() };
    // Some services put a key in the path.
    diagnostics.error_redactor.add_secret(address);
    if let Some(name) = token_variable {
        let token = std::env::var(name).map_err(|_| format!("needs a token; set {name}"))?;
        diagnostics.error_redactor.add_secret(&token);
        diagnostics.result_redactor.add_secret(&token);
        config = config.auth_header(token.trim());
    }
    let headers = headers
        .resolve_values(&mut diagnostics.error_redactor)
        .map_err(|problem| format!("cannot be reached: {problem}"))?;
    for (name, value) in &headers {
        if name == "authorization" || consort_llm::Redactor::is_secret_name(&name.as_str().replace('-', "_"))
        {
            diagnostics.result_redactor.add_secret(&String::from_utf8_lossy(value.as_bytes()));
        }
    }
    config =
        config.custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect());

    let client = http::build_client(&url).map_err(|problem| format!("cannot be reached: {problem}"))?;
    let transport = StreamableHttpClientTransport::with_client(client, config);
    let service = ElicitationHandler::default().serve_with_lifecycle(transport, mode).await;
    finish_connection(service, diagnostics, None).await.map_err(|failure| StartFailure {
        problem: format!(
            "{}; check its `url`, `token_env` and `headers`{}",
            failure.problem,
            http::describe_proxy(&url)
        ),
        ..failure
    })
}

async fn finish_connection(
    service: Result<RunningService<RoleClient, ElicitationHandler>, ClientInitializeError>,
    diagnostics: Diagnostics,
    process: Option<Process>,
) -> Result<Connection, StartFailure> {
    let error = match service {
        Ok(service) => {
            return Ok(Connection { service, diagnostics, is_broken: false.into(), _process: process });
        }
        Err(error) => error,
    };
    let (fallback, cause) = match error {
        // The probe timed out while the server started, and then `initialize` was rejected.
        ClientInitializeError::JsonRpcError(_) => {
            (Some(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }), error)
        }
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            (Some(ClientLifecycleMode::Initialize), *fallback)
        }
        // Some older servers exit or answer with an HTTP error when `initialize` is not first.
        _ => (Some(ClientLifecycleMode::Initialize), error),
    };
    let cause = match &cause {
        ClientInitializeError::TransportError { error, .. } => {
            let (cause, root_cause) = (cause.to_string(), http::get_root_cause(&*error.error));
            if cause.contains(&root_cause) { cause } else { format!("{cause}: {root_cause}") }
        }
        _ => cause.to_string(),
    };
    Err(StartFailure {
        problem: format!("cannot be reached: {}", diagnostics.describe_error(&cause).await),
        fallback,
    })
}

/// Returns a function that says whether the process has read all that was written to `stdin`.
#[cfg(unix)]
fn watch_input(stdin: &tokio::process::ChildStdin) -> impl FnOnce() -> bool + use<> {
    let pipe = std::os::fd::AsFd::as_fd(stdin).try_clone_to_owned();
    move || pipe.is_ok_and(|pipe| rustix::io::ioctl_fionread(pipe) == Ok(0))
}

#[cfg(not(unix))]
fn watch_input(_: &tokio::process::ChildStdin) -> impl FnOnce() -> bool + use<> {
    || true
}
