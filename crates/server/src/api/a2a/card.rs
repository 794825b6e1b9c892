//! A team's agent card.

use axum::extract::{OriginalUri, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use consort_dispatch::Dispatcher;
use serde_json::{Value, json};

use crate::api::caller::ChatAccess;
use crate::http::{ApiError, get_header};

pub(super) const CARD_PATH: &str = "/.well-known/agent-card.json";

pub(super) async fn get_card(
    State(dispatcher): State<Dispatcher>,
    Extension(access): Extension<ChatAccess>,
    Path(team): Path<String>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
) -> Result<Json<Value>, ApiError> {
    // The route needs no token, so its error does not list the teams.
    let create_error = |_| {
        ApiError::new(StatusCode::NOT_FOUND, "model_not_found", format_args!("there is no team `{team}`"))
    };
    let description = dispatcher
        .get_teams()
        .get_team(&team)
        .map_err(create_error)?
        .runner
        .program()
        .get_public_description();
    let description = if description.is_empty() { format!("The team {team}.") } else { description };
    let scheme = if get_header(&headers, "X-Forwarded-Proto")? == Some("https") { "https" } else { "http" };
    let url = format!(
        "{scheme}://{}{}",
        get_header(&headers, "Host")?.unwrap_or("localhost"),
        uri.path().trim_end_matches(CARD_PATH)
    );
    let mut card = json!({
        "name": team,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{"url": url, "protocolBinding": a2a::TRANSPORT_PROTOCOL_JSONRPC, "protocolVersion": a2a::VERSION}],
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": team, "name": team, "description": description, "tags": ["chat"]}],
    });
    if access.requires_token {
        card["securitySchemes"] = json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {}}}]);
    }
    Ok(Json(card))
}
