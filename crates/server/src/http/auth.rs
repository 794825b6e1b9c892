//! Bearer tokens.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::http::ApiError;

/// A hash, because those are compared in constant time.
#[derive(Clone)]
pub(crate) struct Token(blake3::Hash);

impl Token {
    pub(crate) fn new(token: &str) -> Self {
        Self(blake3::hash(token.as_bytes()))
    }
}

pub(crate) async fn check_token(
    State(Token(expected)): State<Token>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let given =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match given {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer") && Token::new(token.trim()).0 == expected =>
        {
            Ok(next.run(request).await)
        }
        _ => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "invalid_api_key",
            "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`",
        )),
    }
}
