//! The headers that all end-user protocols share.

use axum::http::{HeaderMap, StatusCode};
use consort_dispatch::Message;
use serde_json::Value;

use crate::http::{ApiError, get_header};

/// Longer than any valid value of version 00, with room for later versions.
const MAX_TRACEPARENT_LENGTH: usize = 128;

/// A request extension. With a token, the caller is the user's own back end.
#[derive(Clone, Copy)]
pub(crate) struct ChatAccess {
    pub(crate) requires_token: bool,
}

impl ChatAccess {
    /// The thread's context. Null if the request has none.
    pub(super) fn read_context(self, headers: &HeaderMap) -> Result<Value, ApiError> {
        match get_header(headers, "X-Consort-Context")? {
            Some(_) if !self.requires_token => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "context_needs_token",
                "tools trust X-Consort-Context, so it is honoured only if the server has CONSORT_TOKEN",
            )),
            Some(json) => serde_json::from_str(json)
                .map(Value::Object)
                .map_err(|_| ApiError::for_parameter("X-Consort-Context", "must be a JSON object")),
            None => Ok(Value::Null),
        }
    }

    /// `message` as an end user's: it has the request's context and trace, and may answer the user's questions.
    pub(super) fn prepare_message(self, message: Message, headers: &HeaderMap) -> Result<Message, ApiError> {
        Ok(continue_trace(message.with_context(self.read_context(headers)?).allow_as_answer(), headers))
    }
}

/// An invalid `traceparent` starts a new trace, as the standard requires.
pub(super) fn continue_trace(message: Message, headers: &HeaderMap) -> Message {
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok());
    traceparent
        .filter(|value| value.len() <= MAX_TRACEPARENT_LENGTH)
        .into_iter()
        .fold(message, Message::with_traceparent)
}
