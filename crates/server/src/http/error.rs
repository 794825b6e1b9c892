//! Errors, in OpenAI's shape.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use consort_core::RunError;
use consort_core::store::StoreError;
use consort_dispatch::DispatchError;
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) code: String,
    pub(crate) message: String,
    parameter: Option<String>,
    /// Whether the message was accepted, so that sending it again could repeat what its tools did.
    is_accepted: bool,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl Display) -> Self {
        Self {
            status,
            code: code.to_owned(),
            message: message.to_string(),
            parameter: None,
            is_accepted: false,
        }
    }

    pub(crate) fn for_parameter(parameter: &str, problem: impl Display) -> Self {
        Self {
            parameter: Some(parameter.to_owned()),
            ..Self::new(StatusCode::BAD_REQUEST, "invalid_parameter", format_args!("`{parameter}` {problem}"))
        }
    }

    pub(crate) fn forbid_retry(self) -> Self {
        Self { is_accepted: true, ..self }
    }

    pub(crate) fn to_json(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 | 403 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.parameter, "code": self.code}})
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.to_json())).into_response();
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        } else if self.is_accepted || self.status == StatusCode::CONFLICT {
            // OpenAI's clients would otherwise send it again.
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}

impl From<RunError> for ApiError {
    fn from(error: RunError) -> Self {
        let (status, code) = match &error {
            RunError::Store(StoreError::Busy(_)) => (StatusCode::CONFLICT, "busy"),
            RunError::Store(StoreError::Moved(_)) => (StatusCode::GONE, "moved"),
            RunError::Store(_) => (StatusCode::INTERNAL_SERVER_ERROR, "store"),
            RunError::NoSuchThread(_) => (StatusCode::NOT_FOUND, "no_such_thread"),
            RunError::Waiting(_) => (StatusCode::CONFLICT, "waiting"),
            RunError::ContextChanged(_) => (StatusCode::CONFLICT, "context_changed"),
            RunError::ThreadExists(_) | RunError::Abandoned(_) | RunError::ShapeChanged(_) => {
                (StatusCode::CONFLICT, "conflict")
            }
            _ => (StatusCode::BAD_REQUEST, "invalid_request"),
        };
        Self::new(status, code, error)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        RunError::from(error).into()
    }
}

impl From<consort_core::Error> for ApiError {
    fn from(error: consort_core::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.code(), &error)
    }
}

impl From<DispatchError> for ApiError {
    fn from(error: DispatchError) -> Self {
        let (status, code) = match error {
            DispatchError::Run(error) => return error.into(),
            DispatchError::UnknownTeam { .. } => (StatusCode::NOT_FOUND, "model_not_found"),
            DispatchError::OtherTeam(_) => (StatusCode::CONFLICT, "other_team"),
            DispatchError::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
            DispatchError::TooManyRuns(_) => (StatusCode::TOO_MANY_REQUESTS, "too_many_runs"),
            DispatchError::QueueFull(_) => (StatusCode::TOO_MANY_REQUESTS, "queue_full"),
            DispatchError::NotRunning(_) => (StatusCode::CONFLICT, "not_running"),
            DispatchError::ThreadChanged(_) => (StatusCode::CONFLICT, "thread_changed"),
            DispatchError::NotQueued(_) => (StatusCode::CONFLICT, "not_queued"),
            DispatchError::Withdrawn(_) => (StatusCode::CONFLICT, "withdrawn"),
            DispatchError::ShuttingDown => (StatusCode::SERVICE_UNAVAILABLE, "shutting_down"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "server_error"),
        };
        Self::new(status, code, error)
    }
}
