//! Server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};

pub(crate) fn create_event_stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    // Without the header, nginx holds back a response until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new()))
        .into_response()
}
