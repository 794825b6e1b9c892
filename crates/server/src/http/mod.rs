//! What all protocols share: listening, tokens, origins, bodies and errors.

pub(crate) mod auth;
mod body;
mod error;
mod listener;
pub(crate) mod origin;
mod sse;

pub(crate) use body::{BodyTimeout, JsonBody, RawBody, get_header};
pub(crate) use error::ApiError;
pub use listener::Listening;
pub(crate) use sse::create_event_stream;
