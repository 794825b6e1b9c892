//! `serve`.

use std::net::{Ipv4Addr, SocketAddr};

use consort_core::CancellationToken;
use consort_server::{Limits, Server, Webhook};
use serde_json::json;

use super::setup;
use crate::arguments::{Serve, StoreOptions};
use crate::failure::{Exit, Failure};
use crate::output::log::Log;
use crate::output::text::tell;
use crate::signals::listen_for_server_signals;

pub(super) async fn serve(arguments: Serve, store: &StoreOptions) -> Exit {
    let Serve { files, port, host, allow_host, model, max_runs, max_queued, max_body, log, webhook, grace } =
        arguments;
    let teams = setup::load_teams(&files, model.as_deref())?;
    let (log, _log_guard) = Log::start(log)?;
    let [chat_token, operator_token] = ["CONSORT_TOKEN", "CONSORT_OPERATOR_TOKEN"]
        .map(|name| std::env::var(name).ok().map(|token| token.trim().to_owned()));
    let is_token_given = operator_token.is_some();
    let given_secret = std::env::var("CONSORT_WEBHOOK_SECRET").ok();
    let secret = given_secret.clone().unwrap_or_else(Webhook::generate_secret);
    let webhook = webhook.map(|url| Webhook::new(&url, &secret)).transpose().map_err(Failure::usage)?;
    let secret_notice = (webhook.is_some() && given_secret.is_none()).then(|| {
        format!("webhook secret: {secret} (until the next start; set CONSORT_WEBHOOK_SECRET to keep one)")
    });
    let mut limits = Limits::default();
    (limits.runs, limits.queued, limits.body) = (
        max_runs.map_or(limits.runs, usize::from),
        max_queued.unwrap_or(limits.queued),
        max_body.unwrap_or(limits.body),
    );

    let server_log = log.clone();
    let server =
        Server::new(store.open().await?).limits(limits).on_log(move |record| server_log.write_record(record));
    let server = teams.list_teams().fold(server, |server, team| server.team(&team.name, team.runner.clone()));
    let server = operator_token
        .iter()
        .map(String::as_str)
        .fold(chat_token.iter().map(String::as_str).fold(server, Server::chat_token), Server::operator_token);
    let server = allow_host.iter().map(String::as_str).fold(server, Server::allow_host);
    let server = webhook.into_iter().fold(server, Server::webhook);
    allow_more_connections();
    let stop = CancellationToken::new();
    let (_listener, mut reload_requests) = listen_for_server_signals(stop.clone())?;
    let listening = server.listen(SocketAddr::new(host, port)).await.map_err(Failure::usage)?;

    let mut address = listening.address();
    address.set_ip(if host.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { host });
    let token = if is_token_given {
        String::new()
    } else {
        format!("#token={}", listening.service().operator_token())
    };
    tell(format_args!("models: http://{address}/v1\npage:   http://{address}/{token}"));
    secret_notice.into_iter().for_each(tell);
    let service = listening.service().clone();
    let reload_until_stopped = async move {
        while let Some(Some(())) = stop.run_until_cancelled(reload_requests.recv()).await {
            match setup::load_teams(&files, model.as_deref()) {
                Ok(teams) => {
                    service.replace_teams(teams);
                    log.write_record(&json!({"event": "reloaded"}));
                }
                Err(failure) => {
                    log.write_record(&json!({"event": "reload_failed", "error": failure.to_string()}))
                }
            }
        }
        stop.cancelled().await;
    };
    listening.serve_until(reload_until_stopped, grace).await.map_err(Failure::failed).map(|()| 0)
}

/// Each conversation takes two connections, and the usual soft limit is 1,024 files.
pub(super) fn allow_more_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        // If this is refused, the server only has room for fewer.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: current.max(Some(maximum.unwrap_or(u64::MAX).min(1 << 16))), maximum },
        );
    }
}
