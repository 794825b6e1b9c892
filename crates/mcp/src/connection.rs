//! One live session with a server. Its errors are phrases that follow the server's name.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use consort_agent::{Context, Process};
use rmcp::RoleClient;
use rmcp::model::PaginatedRequestParams;
use rmcp::service::{RunningService, ServiceError};

use crate::diagnostics::Diagnostics;
use crate::elicitation::ElicitationHandler;
use crate::listing::{ListedTool, Listing};
use crate::startup::{self, Address, Handshake};

/// Long, because a launcher such as `npx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PAGES: usize = 1000;

/// The connection that all of a server's callers share.
#[derive(Default)]
pub(crate) struct SharedConnection(tokio::sync::Mutex<ConnectionState>);

#[derive(Default)]
enum ConnectionState {
    #[default]
    Unopened,
    Open(Arc<Connection>),
    Failed {
        problem: String,
        failed_at: Instant,
    },
}

pub(crate) struct Connection {
    pub(crate) service: RunningService<RoleClient, ElicitationHandler>,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) is_broken: AtomicBool,
    pub(crate) _process: Option<Process>,
}

impl SharedConnection {
    /// Callers that were waiting while a start failed share that failure. A later caller tries again.
    pub(crate) async fn get_or_open(
        &self,
        address: &Address,
        handshake: Handshake,
        cx: &Context,
    ) -> Result<Arc<Connection>, String> {
        let requested_at = Instant::now();
        let mut state = self.0.lock().await;
        match &*state {
            ConnectionState::Open(connection)
                if connection.is_alive()
                    && (handshake == Handshake::Any || connection.has_back_channel()) =>
            {
                return Ok(connection.clone());
            }
            ConnectionState::Failed { problem, failed_at } if *failed_at >= requested_at => {
                return Err(problem.clone());
            }
            _ => {}
        }
        let result = tokio::time::timeout(START_TIMEOUT, startup::open_connection(address, handshake, cx))
            .await
            .unwrap_or_else(|_| Err(format!("did not answer within {START_TIMEOUT:?} of starting")))
            .map(Arc::new);
        *state = match &result {
            Ok(connection) => ConnectionState::Open(connection.clone()),
            Err(problem) => ConnectionState::Failed { problem: problem.clone(), failed_at: Instant::now() },
        };
        result
    }
}

impl Connection {
    pub(crate) async fn fetch_listing(&self) -> Result<Listing, String> {
        let tools = tokio::time::timeout(START_TIMEOUT, self.list_tools()).await;
        match tools.unwrap_or(Err(ServiceError::Timeout { timeout: START_TIMEOUT })) {
            Ok(tools) => {
                let instructions = self.service.peer_info().and_then(|info| info.instructions.clone());
                Ok(Listing::new(
                    tools,
                    instructions.map(|text| self.diagnostics.result_redactor.redact(&text)),
                ))
            }
            Err(error) => {
                self.mark_broken();
                Err(format!("cannot list its tools: {}", self.diagnostics.describe_error(&error).await))
            }
        }
    }

    /// Makes the next caller open a new connection. This one closes when its other calls have ended.
    pub(crate) fn mark_broken(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
    }

    /// Whether the server can send requests during a call, which revision 2026-07-28 removed.
    pub(crate) fn has_back_channel(&self) -> bool {
        self.service.peer_info().is_some_and(|info| info.protocol_version.has_initialize())
    }

    fn is_alive(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && !self.service.is_transport_closed()
    }

    /// Some servers end the list with an empty cursor, or repeat the last cursor and its page.
    async fn list_tools(&self) -> Result<Vec<ListedTool>, ServiceError> {
        let (mut tools, mut seen_names, mut seen_cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let page =
                self.service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
            tools.extend(
                page.tools
                    .into_iter()
                    .filter(|tool| seen_names.insert(tool.name.clone()))
                    .map(ListedTool::from),
            );
            cursor =
                page.next_cursor.filter(|cursor| !cursor.is_empty() && seen_cursors.insert(cursor.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(ServiceError::ListPaginationExceeded { max_pages: MAX_PAGES })
    }
}
