//! JSON-RPC requests, responses and errors.

use a2a::{A2AError, methods};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use consort_dispatch::Dispatcher;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::methods::Call;
use crate::api::caller::ChatAccess;
use crate::http::{ApiError, JsonBody};

pub(super) enum RpcError {
    Protocol(A2AError),
    Api(ApiError),
}

impl From<A2AError> for RpcError {
    fn from(error: A2AError) -> Self {
        Self::Protocol(error)
    }
}

impl From<ApiError> for RpcError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<consort_dispatch::DispatchError> for RpcError {
    fn from(error: consort_dispatch::DispatchError) -> Self {
        Self::Api(error.into())
    }
}

impl RpcError {
    /// A refusal that concerns HTTP keeps its status, so that clients and proxies can act on it.
    pub(super) fn into_response_parts(self, id: &Value) -> (StatusCode, Value) {
        let (status, error) = match self {
            Self::Protocol(error) => (StatusCode::OK, error),
            Self::Api(error) => match error.status.as_u16() {
                400 | 422 => (StatusCode::OK, A2AError::invalid_params(error.message)),
                409 | 410 => (StatusCode::OK, A2AError::unsupported_operation(error.message)),
                429 | 503 => (error.status, A2AError::internal(error.message)),
                500.. => (StatusCode::OK, A2AError::internal(error.message)),
                _ => (error.status, A2AError::invalid_request(error.message)),
            },
        };
        (status, json!({"jsonrpc": "2.0", "id": id, "error": error.to_jsonrpc_error()}))
    }
}

pub(super) fn create_response(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(super) async fn handle_request(
    State(dispatcher): State<Dispatcher>,
    Extension(access): Extension<ChatAccess>,
    Path(team): Path<String>,
    headers: HeaderMap,
    body: Result<JsonBody<Value>, ApiError>,
) -> Response {
    let id = body
        .as_ref()
        .ok()
        .map(|JsonBody(request)| &request["id"])
        .filter(|id| id.is_string() || id.is_number());
    let call = Call { dispatcher, access, team, headers, id: id.cloned().unwrap_or_default() };
    let result = match body {
        Ok(JsonBody(request)) => call_method(&call, request).await,
        Err(error) if error.status == StatusCode::BAD_REQUEST => {
            Err(A2AError::parse_error(error.message).into())
        }
        Err(error) => Err(error.into()),
    };
    result.unwrap_or_else(|error| {
        let (status, body) = error.into_response_parts(&call.id);
        (status, Json(body)).into_response()
    })
}

async fn call_method(call: &Call, mut request: Value) -> Result<Response, RpcError> {
    call.dispatcher.get_teams().get_team(&call.team)?;
    let parameters = request.get_mut("params").map(Value::take).unwrap_or_default();
    let method = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !call.id.is_null());
    let method = method.ok_or_else(|| {
        A2AError::invalid_request(r#"a request is an object with `"jsonrpc": "2.0"`, an `id` and a `method`"#)
    })?;
    let version =
        call.headers.get(a2a::SVC_PARAM_VERSION).map(|version| String::from_utf8_lossy(version.as_bytes()));
    if let Some(version) =
        version.filter(|version| !version.is_empty() && version.split('.').next() != Some("1"))
    {
        return Err(A2AError::version_not_supported(&version).into());
    }
    match method {
        methods::SEND_MESSAGE => call.send_message(parse_parameters(parameters)?, false).await,
        methods::SEND_STREAMING_MESSAGE => call.send_message(parse_parameters(parameters)?, true).await,
        methods::GET_TASK => call.get_task(parse_parameters(parameters)?).await,
        methods::CANCEL_TASK => call.cancel_task(parse_parameters(parameters)?).await,
        methods::SUBSCRIBE_TO_TASK => call.subscribe_to_task(parse_parameters(parameters)?).await,
        methods::LIST_TASKS => {
            Err(A2AError::unsupported_operation("tasks are not listed, because all clients share one token")
                .into())
        }
        methods::GET_EXTENDED_AGENT_CARD => {
            Err(A2AError::unsupported_operation("there is no extended card").into())
        }
        method if methods::is_valid(method) => Err(A2AError::push_notification_not_supported().into()),
        method => Err(A2AError::method_not_found(method).into()),
    }
}

fn parse_parameters<T: DeserializeOwned>(parameters: Value) -> Result<T, A2AError> {
    serde_json::from_value(parameters)
        .map_err(|error| A2AError::invalid_params(format!("`params` is invalid: {error}")))
}
