//! Setting a server up.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Extension, Router};
use consort_agent::{AgentHandle, BuildError, Runner};
use consort_core::store::Checkpointer;
use consort_dispatch::{Dispatcher, LogRecord, Options, TeamRegistry};

use crate::api::caller::ChatAccess;
use crate::api::monitoring::{self, Metrics};
use crate::api::{a2a, ag_ui, openai, operator};
use crate::http::auth::{Token, check_token};
use crate::http::origin::{Hosts, check_origin};
use crate::http::{ApiError, BodyTimeout};
use crate::{Webhook, ui};

/// A server being set up.
#[must_use]
pub struct Server {
    store: Arc<dyn Checkpointer>,
    teams: TeamRegistry,
    options: Options,
    pub(crate) chat_token: Option<String>,
    operator_token: String,
    pub(crate) hosts: Hosts,
    limits: Limits,
    problems: Vec<String>,
}

/// Past these, a request gets 408, 413 or 429.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes in a request's body.
    pub body: usize,
    /// The time that a request's body may take to arrive.
    pub body_timeout: Duration,
    /// The messages that may wait for one busy thread.
    pub queued: usize,
    /// The messages that may be running in this server, or queued behind those.
    pub runs: usize,
}

/// A running server, with routes to mount. Clones are the same server.
#[derive(Clone)]
pub struct Service {
    dispatcher: Dispatcher,
    router: Router,
    operator_token: String,
}

impl Default for Limits {
    fn default() -> Self {
        let Options { max_queued, max_runs, .. } = Options::default();
        Self { body: 8 << 20, body_timeout: Duration::from_secs(30), queued: max_queued, runs: max_runs }
    }
}

impl Server {
    /// With no teams yet, and a random token for the operator API. The store needs an [inbox](Checkpointer::get_inbox).
    pub fn new(store: impl Checkpointer) -> Self {
        let (teams, options, chat_token, hosts, limits, problems) = Default::default();
        Self {
            store: Arc::new(store),
            teams,
            options,
            chat_token,
            operator_token: uuid::Uuid::new_v4().simple().to_string(),
            hosts,
            limits,
            problems,
        }
    }

    /// Serves the runner's agent as the model `name`, with the runner's budget and extensions.
    pub fn team(mut self, name: &str, runner: Runner<AgentHandle>) -> Self {
        self.problems.extend(self.teams.add_team(name, runner).err().map(|error| error.to_string()));
        self
    }

    /// Makes chat need this bearer token. Only then may a request give its thread a context.
    pub fn chat_token(self, token: &str) -> Self {
        Self { chat_token: Some(token.to_owned()), ..self }
    }

    /// Sets the bearer token of the operator API and the page.
    pub fn operator_token(self, token: &str) -> Self {
        Self { operator_token: token.to_owned(), ..self }
    }

    /// Answers requests for this host name too, and not only for loopback.
    pub fn allow_host(mut self, name: &str) -> Self {
        self.hosts.names.push(name.to_owned());
        self
    }

    /// Passes `on_log` each stop of a run, recovery step and failure of the store. It must not block.
    pub fn on_log(mut self, on_log: impl Fn(&LogRecord) + Send + Sync + 'static) -> Self {
        self.options.on_log = Arc::new(on_log);
        self
    }

    /// Posts to `webhook` at least once whenever a run waits or ends.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.options.notifier = Some(Arc::new(webhook));
        self
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// From now on it also takes up the runs and queued messages that other servers of these teams leave unfinished.
    pub async fn start(self) -> io::Result<Service> {
        let Self { store, teams, mut options, chat_token, operator_token, hosts, limits, mut problems } =
            self;
        problems.extend(
            chat_token
                .iter()
                .chain([&operator_token])
                .any(String::is_empty)
                .then(|| "a token is set, but empty".to_owned()),
        );
        problems
            .extend((chat_token.as_ref() == Some(&operator_token)).then(|| {
                "the two tokens are the same, so any client could approve its own calls".to_owned()
            }));
        BuildError::check(problems).map_err(io::Error::other)?;

        let metrics = Arc::new(Metrics::new());
        let (logged_metrics, on_log) = (metrics.clone(), options.on_log);
        options.on_log = Arc::new(move |record| {
            logged_metrics.add_record(record);
            on_log(record);
        });
        (options.max_runs, options.max_queued) = (limits.runs, limits.queued);
        let dispatcher = Dispatcher::start(store, teams, options).await.map_err(io::Error::other)?;

        let require_token = |routes: Router<_>, token: &String| {
            routes.route_layer(from_fn_with_state(Token::new(token), check_token))
        };
        let chat_routes = openai::create_routes().merge(ag_ui::create_routes()).merge(a2a::create_routes());
        let access = ChatAccess { requires_token: chat_token.is_some() };
        let router = Router::new()
            .merge(chat_token.iter().fold(chat_routes, require_token))
            .merge(a2a::create_card_route())
            .merge(require_token(
                operator::create_routes().merge(monitoring::create_metrics_route(metrics)),
                &operator_token,
            ))
            .merge(ui::create_routes())
            .fallback(async || {
                ApiError::new(
                    StatusCode::NOT_FOUND,
                    "not_found",
                    "there is no such route; /openapi.json lists them",
                )
            })
            .layer((
                DefaultBodyLimit::max(limits.body),
                Extension(BodyTimeout(limits.body_timeout)),
                Extension(access),
            ))
            .layer(from_fn_with_state(Arc::new(hosts), check_origin))
            // After the layers, because a load balancer's probe has any `Host`.
            .route("/health", get(monitoring::check_health))
            .with_state(dispatcher.clone());
        Ok(Service { dispatcher, router, operator_token })
    }
}

impl Service {
    /// Chat, the operator API and the page. The page works under any prefix.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// The page's link ends in `#token=` and this.
    pub fn operator_token(&self) -> &str {
        &self.operator_token
    }

    /// Serves these teams from now on. Runs that are executing keep their old team until they stop.
    pub fn replace_teams(&self, teams: TeamRegistry) {
        self.dispatcher.replace_teams(teams);
    }

    /// Takes no more work, and gives runs this long to finish. The rest are left to another server, or the next start.
    pub async fn shut_down(&self, grace: Duration) {
        self.dispatcher.shut_down(grace).await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("teams", &self.teams).finish_non_exhaustive()
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}
