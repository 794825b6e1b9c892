//! Each team as an A2A 1.0 agent, over JSON-RPC. A context is a thread, and a task is a run.

mod card;
mod methods;
mod rpc;
mod task;

use axum::Router;
use axum::routing::{get, post};
use consort_dispatch::Dispatcher;

pub(crate) fn create_routes() -> Router<Dispatcher> {
    Router::new()
        .route("/a2a/{team}", post(rpc::handle_request))
        .route("/a2a/{team}/", post(rpc::handle_request))
}

/// It needs no token, because a card tells clients that they need one.
pub(crate) fn create_card_route() -> Router<Dispatcher> {
    Router::new().route(&format!("/a2a/{{team}}{}", card::CARD_PATH), get(card::get_card))
}
