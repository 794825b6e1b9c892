//! The route that streams a thread's events.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::Event;
use consort_core::EventData;
use consort_dispatch::{Dispatcher, NumberedEvent};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::parameters::Parameters;
use crate::http::{ApiError, create_event_stream, get_header};

pub(super) async fn stream_events(
    State(dispatcher): State<Dispatcher>,
    Path(id): Path<String>,
    mut parameters: Parameters,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let skips_earlier_runs = match parameters.take_text("from").as_deref() {
        None => false,
        Some("latest_start") => true,
        Some(_) => return Err(ApiError::for_parameter("from", "must be latest_start")),
    };
    let subscription = dispatcher.subscribe(&id, get_header(&headers, "Last-Event-ID")?).await?;
    let batches = stream::unfold(
        (subscription, skips_earlier_runs),
        async |(mut subscription, skips_earlier_runs)| {
            let mut batch = subscription.read_events().await?;
            if skips_earlier_runs {
                let is_start = |numbered: &NumberedEvent| matches!(&numbered.event.data, EventData::Custom { kind, .. } if kind == "started");
                batch.drain(..batch.iter().rposition(is_start).unwrap_or(0));
            }
            Some((batch, (subscription, false)))
        },
    );
    Ok(create_event_stream(batches.flat_map(stream::iter).map(format_event)))
}

fn format_event(NumberedEvent { id, event, .. }: NumberedEvent) -> Event {
    let mut json = json!(event);
    if let Some(turn_id) = event.turn_id {
        json["turn_id"] = turn_id.to_string().into();
    }
    if let Some(message_id) = event.message_id {
        json["message_id"] = message_id.to_string().into();
    }
    id.map_or_else(Event::default, |id| Event::default().id(id)).data(json.to_string())
}
