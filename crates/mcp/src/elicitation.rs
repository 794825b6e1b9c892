//! Turns a server's requests for input from the user into questions.
//!
//! From revision 2026-07-28, a call ends with its requests and is sent again with the answers. An
//! older server asks in the middle of a call, and a run cannot keep a call open while it waits. So
//! that request is cancelled, and the call is sent again with the answer ready.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use consort_agent::Question;
use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
    Implementation, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// How long after a call was dropped a request may still belong to it.
const DROPPED_CALL_PERIOD: Duration = Duration::from_secs(30);

/// Builds the question for `request`. `tool` is the server's name for the tool.
pub(crate) fn build_question(server: &str, tool: &str, request: &ElicitRequestParams) -> Question {
    let request = json!(request);
    let message = request["message"].as_str().unwrap_or_default();
    let question = match request["url"].as_str() {
        Some(url) => {
            let schema = json!({"enum": ["accept", "decline"]});
            Question::with_schema("input", format!("{message} {url}"), schema)
                .hint("`accept` when that is done, or `decline`")
        }
        None => {
            let form = &request["requestedSchema"];
            let fields: Vec<_> =
                form["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
            let schema = json!({"if": {"type": "object"}, "then": form, "else": {"enum": ["decline"]}});
            Question::with_schema("input", message, schema)
                .hint(format!("a JSON object with the fields [{}], or `decline`", fields.join(", ")))
        }
    };
    question.about(json!({"server": server, "tool": tool}))
}

pub(crate) fn build_response(answer: &Value) -> ElicitResult {
    match answer.as_str() {
        Some("decline") => ElicitResult::new(ElicitationAction::Decline),
        Some(_) => ElicitResult::new(ElicitationAction::Accept),
        None => ElicitResult::new(ElicitationAction::Accept).with_content(answer.clone()),
    }
}

/// A request that an older server made during a call, and the person's answer.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AnsweredRequest {
    /// An answer holds only for the same message, which may name an amount.
    pub(crate) message: Value,
    pub(crate) answer: Value,
}

/// Answers the requests that an older server makes during a call.
///
/// Such a request does not name its call, so it is attributed only if one call is in flight. Once
/// a server has made one, its calls run one at a time.
#[derive(Default)]
pub(crate) struct ElicitationHandler {
    call_lock: RwLock<()>,
    state: Mutex<HandlerState>,
}

#[derive(Default)]
struct HandlerState {
    has_elicited: bool,
    next_call_id: u64,
    active_calls: HashMap<u64, CallState>,
    last_dropped_at: Option<Instant>,
}

struct CallState {
    answered_requests: Vec<AnsweredRequest>,
    unanswered_request: Option<ElicitRequestParams>,
}

/// One call in flight.
pub(crate) struct ActiveCall<'a> {
    handler: &'a ElicitationHandler,
    id: u64,
    _guards: (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>),
}

impl ElicitationHandler {
    pub(crate) async fn begin_call(&self, answered_requests: Vec<AnsweredRequest>) -> ActiveCall<'_> {
        let is_exclusive = !answered_requests.is_empty() || self.state.lock().has_elicited;
        let guards = match is_exclusive {
            true => (None, Some(self.call_lock.write().await)),
            false => (Some(self.call_lock.read().await), None),
        };
        let mut state = self.state.lock();
        let id = state.next_call_id;
        state.next_call_id += 1;
        state.active_calls.insert(id, CallState { answered_requests, unanswered_request: None });
        ActiveCall { handler: self, id, _guards: guards }
    }

    fn answer_request(&self, request: ElicitRequestParams) -> ElicitResult {
        let mut state = self.state.lock();
        state.has_elicited = true;
        let is_attributable = state.active_calls.len() == 1
            && state.last_dropped_at.is_none_or(|time| time.elapsed() > DROPPED_CALL_PERIOD);
        if let Some(call) = state.active_calls.values_mut().next().filter(|_| is_attributable) {
            let message = get_message(&request);
            match call.answered_requests.iter().position(|answered| answered.message == message) {
                Some(index) => return build_response(&call.answered_requests.remove(index).answer),
                None => _ = call.unanswered_request.get_or_insert(request),
            }
        }
        ElicitResult::new(ElicitationAction::Cancel)
    }
}

impl ActiveCall<'_> {
    /// Ends a call that the server has answered. Returns the request that was cancelled during it.
    pub(crate) fn finish(self) -> Option<ElicitRequestParams> {
        self.handler.state.lock().active_calls.remove(&self.id)?.unanswered_request
    }
}

impl Drop for ActiveCall<'_> {
    fn drop(&mut self) {
        let mut state = self.handler.state.lock();
        if state.active_calls.remove(&self.id).is_some() {
            state.last_dropped_at = Some(Instant::now());
        }
    }
}

pub(crate) fn get_message(request: &ElicitRequestParams) -> Value {
    json!(request)["message"].take()
}

impl ClientHandler for ElicitationHandler {
    fn get_info(&self) -> ClientConfig {
        let mut capability = ElicitationCapability::default();
        (capability.form, capability.url) = (Some(Default::default()), Some(Default::default()));
        let mut config = ClientConfig::default();
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config.client_info = Implementation::new("consort", env!("CARGO_PKG_VERSION"));
        config.capabilities.elicitation = Some(capability);
        config
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(self.answer_request(request))
    }
}
