//! The JSON-RPC binding of A2A.

use std::time::Duration;

use a2a::{StreamResponse, Task, methods};
use consort_llm::{Redactor, http};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use url::Url;

const CARD_PATH: &str = "/.well-known/agent-card.json";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 32 << 20;

pub(crate) type Responses = BoxStream<'static, Result<StreamResponse, CallError>>;

#[derive(Debug)]
pub(crate) enum CallError {
    /// The server did not act on the request.
    Refused(String),
    /// As `Refused`, but the request may succeed later.
    Unavailable(String),
    /// The server may have acted on the request.
    Unknown(String),
}

/// A server whose card has been read.
#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    redactor: Redactor,
    is_streaming: bool,
}

impl CallError {
    pub(crate) fn into_message(self) -> String {
        let (Self::Refused(message) | Self::Unavailable(message) | Self::Unknown(message)) = self;
        message
    }
}

impl Client {
    /// `url` is that of the agent, or of its card.
    pub(crate) async fn connect(
        http: reqwest::Client,
        url: &Url,
        token: Option<String>,
    ) -> Result<Self, CallError> {
        let mut redactor = http::create_url_redactor(url);
        token.iter().for_each(|token| redactor.add_secret(token));
        let mut client = Self { http, url: url.clone(), token, redactor, is_streaming: false };
        let mut card_url = url.clone();
        if !url.path().ends_with(".json") {
            card_url.set_path(&format!("{}{CARD_PATH}", url.path().trim_end_matches('/')));
        }
        let response = client.send_request(client.http.get(card_url).timeout(REQUEST_TIMEOUT)).await?;
        let card: Value = client.read_json(response).await?;
        let is_supported = |interface: &&Value| {
            interface["protocolBinding"] == a2a::TRANSPORT_PROTOCOL_JSONRPC
                && interface["protocolVersion"].as_str().is_none_or(|version| version.starts_with('1'))
        };
        let interface = card["supportedInterfaces"].as_array().into_iter().flatten().find(is_supported);
        let endpoint = interface.and_then(|interface| url.join(interface["url"].as_str()?).ok());
        let endpoint = endpoint.ok_or_else(|| {
            CallError::Refused("its agent card lists no JSON-RPC interface of A2A 1.0".into())
        })?;
        // The card cannot send the token or the conversation to another host.
        client.url.set_path(endpoint.path());
        client.is_streaming = card["capabilities"]["streaming"] == true;
        Ok(client)
    }

    /// The first response names the task. Later ones come only from a server that streams.
    pub(crate) async fn send_message(&self, message: &a2a::Message) -> Result<Responses, CallError> {
        let (method, configuration) = match self.is_streaming {
            true => (methods::SEND_STREAMING_MESSAGE, json!({})),
            false => (methods::SEND_MESSAGE, json!({"returnImmediately": true})),
        };
        let response = self
            .send_request(
                self.build_call(method, json!({"message": message, "configuration": configuration})),
            )
            .await?;
        if response
            .headers()
            .get(CONTENT_TYPE)
            .is_none_or(|value| !value.as_bytes().starts_with(b"text/event-stream"))
        {
            return Ok(stream::iter([self.parse_result(self.read_json(response).await?)]).boxed());
        }
        let client = self.clone();
        let events = SseByteStream::new(limit_size(response)).filter_map(move |event| {
            std::future::ready(match event {
                Ok(event) => event
                    .data
                    .map(|data| client.parse_result(serde_json::from_str(&data).unwrap_or_default())),
                Err(error) => Some(Err(CallError::Unknown(format!(
                    "its stream ended early: {}",
                    client.redactor.redact(&http::get_root_cause(&error))
                )))),
            })
        });
        Ok(events.boxed())
    }

    pub(crate) async fn get_task(&self, id: &str) -> Result<Task, CallError> {
        self.call_method(methods::GET_TASK, json!({"id": id, "historyLength": 0})).await
    }

    pub(crate) async fn cancel_task(&self, id: &str) -> Result<Task, CallError> {
        self.call_method(methods::CANCEL_TASK, json!({"id": id})).await
    }

    async fn call_method(&self, method: &str, parameters: Value) -> Result<Task, CallError> {
        let response =
            self.send_request(self.build_call(method, parameters).timeout(REQUEST_TIMEOUT)).await?;
        self.parse_result(self.read_json(response).await?)
    }

    fn build_call(&self, method: &str, parameters: Value) -> RequestBuilder {
        self.http
            .post(self.url.clone())
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}))
    }

    async fn send_request(&self, request: RequestBuilder) -> Result<Response, CallError> {
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        let request =
            request.header(a2a::SVC_PARAM_VERSION, a2a::VERSION).headers(http::trace_request(&self.url));
        let origin = self.url.origin().ascii_serialization();
        let response = request.send().await.map_err(|error| {
            let create_error = if error.is_connect() || error.is_builder() {
                CallError::Unavailable
            } else {
                CallError::Unknown
            };
            create_error(self.redactor.redact(&http::describe_send_error(&self.url, error)))
        })?;
        let message = format!("{origin}{} responded with HTTP {}", response.url().path(), response.status());
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Err(CallError::Unavailable(message))
            }
            status if status.is_server_error() => Err(CallError::Unknown(message)),
            _ => Err(CallError::Refused(message)),
        }
    }

    async fn read_json(&self, response: Response) -> Result<Value, CallError> {
        let convert_error = |error: &(dyn std::error::Error + 'static)| {
            CallError::Unknown(format!(
                "its response cannot be read: {}",
                self.redactor.redact(&http::get_root_cause(error))
            ))
        };
        let body = limit_size(response).try_concat().await.map_err(|error| convert_error(&error))?;
        serde_json::from_slice(&Vec::from(body)).map_err(|error| convert_error(&error))
    }

    fn parse_result<T: DeserializeOwned>(&self, mut response: Value) -> Result<T, CallError> {
        if let Some(error) = response.get("error").filter(|error| !error.is_null()) {
            let message = self.redactor.redact(&format!(
                "it responded with error {}: {}",
                error["code"],
                error["message"].as_str().unwrap_or_default()
            ));
            return Err(if error["code"] == a2a::error_code::INTERNAL_ERROR {
                CallError::Unknown(message)
            } else {
                CallError::Refused(message)
            });
        }
        serde_json::from_value(response.get_mut("result").map(Value::take).unwrap_or_default()).map_err(
            |error| {
                CallError::Unknown(
                    self.redactor.redact(&format!("its response is not valid A2A 1.0: {error}")),
                )
            },
        )
    }
}

fn limit_size(
    response: Response,
) -> impl futures_util::Stream<Item = std::io::Result<std::collections::VecDeque<u8>>> {
    let mut byte_count = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
        byte_count += chunk.len();
        match byte_count > MAX_RESPONSE_BYTES {
            true => Err(std::io::Error::other("it is larger than 32 MiB")),
            false => Ok(Vec::from(chunk).into()),
        }
    })
}
