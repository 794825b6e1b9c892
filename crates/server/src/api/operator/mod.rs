//! The operator API. `openapi.json` describes it.

mod actions;
mod events;
mod inbox;
mod inspection;
mod listing;
mod parameters;
mod threads;

use axum::routing::{delete, get, post};
use axum::{Extension, Router};
use consort_dispatch::Dispatcher;

pub(crate) fn create_routes() -> Router<Dispatcher> {
    Router::new()
        .route("/api/teams", get(listing::list_teams))
        .route("/api/teams/{name}/replay", post(inspection::replay_export))
        .route("/api/teams/{name}/check", get(inspection::check_team))
        .route("/api/usage", get(inspection::get_usage))
        .route("/api/usage/series", get(inspection::get_usage_series))
        .route("/api/inbox", get(inbox::get_inbox).layer(Extension(inbox::QuestionCounts::default())))
        .route("/api/threads/{id}/runs/{run}/trace", get(inspection::get_trace))
        .route("/api/threads/{id}/runs/{run}/attachments/{index}", get(threads::get_attachment))
        .route("/api/runs", post(actions::start_run))
        .route("/api/threads", get(listing::list_thread_page))
        .route("/api/threads/{id}", get(threads::get_thread))
        .route("/api/threads/{id}/events", get(events::stream_events))
        .route("/api/threads/{id}/queue", get(threads::get_queue))
        .route("/api/threads/{id}/queue/{message_id}", delete(actions::withdraw_message))
        .route("/api/threads/{id}/calls", get(inspection::list_calls))
        .route("/api/threads/{id}/replay", post(inspection::replay_thread))
        .route("/api/threads/{id}/answers", post(actions::answer_questions))
        .route("/api/threads/{id}/cancel", post(actions::cancel_run))
        .route("/api/threads/{id}/abandon", post(actions::abandon_run))
        .route("/api/threads/{id}/fork", post(actions::fork_thread))
}
