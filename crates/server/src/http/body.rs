//! Reads a request, within limits on its size and its time.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::ApiError;

/// A parsed value takes several hundred bytes however short its text is, so their number is limited too.
const MAX_JSON_VALUES: usize = 100_000;

/// A request extension with [`Limits::body_timeout`](crate::Limits::body_timeout).
#[derive(Clone, Copy)]
pub(crate) struct BodyTimeout(pub(crate) Duration);

pub(crate) struct RawBody(pub(crate) Bytes);

/// A JSON body, whatever its content type says.
pub(crate) struct JsonBody<T>(pub(crate) T);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let timeout = request.extensions().get().map_or(Duration::MAX, |BodyTimeout(timeout)| *timeout);
        match tokio::time::timeout(timeout, Bytes::from_request(request, state)).await {
            Ok(Ok(bytes)) => Ok(Self(bytes)),
            Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(create_size_error("is larger than this server's `--max-body`"))
            }
            Ok(Err(rejection)) => {
                Err(ApiError::new(rejection.status(), "invalid_request", rejection.body_text()))
            }
            Err(_) => Err(ApiError::new(
                StatusCode::REQUEST_TIMEOUT,
                "request_timeout",
                format_args!("the body did not arrive within {timeout:?}"),
            )),
        }
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        if bytes.len() > MAX_JSON_VALUES && count_json_values(&bytes) > MAX_JSON_VALUES {
            return Err(create_size_error(&format!("has more than {MAX_JSON_VALUES} JSON values")));
        }
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self).map_err(|error| {
            ApiError::new(
                StatusCode::BAD_REQUEST,
                "invalid_json",
                format_args!("the body cannot be read: {error}"),
            )
        })
    }
}

/// `None` if the header is missing.
pub(crate) fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ApiError> {
    headers
        .get(name)
        .map(|value| {
            str::from_utf8(value.as_bytes()).map_err(|_| ApiError::for_parameter(name, "is not UTF-8"))
        })
        .transpose()
}

fn create_size_error(problem: &str) -> ApiError {
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", format_args!("the request {problem}"))
}

/// Every value but the outermost follows a `[`, a `{` or a `,` that is outside a string.
fn count_json_values(json: &[u8]) -> usize {
    let (mut bytes, mut is_in_string, mut value_count) = (json.iter(), false, 1);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' | b',' if !is_in_string => value_count += 1,
            _ => {}
        }
    }
    value_count
}
