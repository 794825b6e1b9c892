//! From a client's request to a message for a team.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName};
use consort_dispatch::Message;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::caller::ChatAccess;
use crate::api::messages::convert_messages;
use crate::http::{ApiError, get_header};

pub(super) const THREAD_HEADER: HeaderName = HeaderName::from_static("x-consort-thread");
/// OpenAI's clients wait up to eight seconds before a retry.
const RETRY_GRACE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub(super) struct ChatRequest {
    pub(super) model: String,
    messages: Vec<Value>,
    #[serde(flatten)]
    options: Map<String, Value>,
}

impl ChatRequest {
    pub(super) fn is_streamed(&self) -> bool {
        self.options.get("stream").is_some_and(|stream| stream == true)
    }

    pub(super) fn includes_usage(&self) -> bool {
        self.options.get("stream_options").is_some_and(|options| options["include_usage"] == true)
    }

    /// The assistant's earlier messages are put down to `speaker`.
    pub(super) fn into_message(
        self,
        speaker: &str,
        headers: &HeaderMap,
        access: ChatAccess,
    ) -> Result<Message, ApiError> {
        if let Some((name, _)) = self.options.iter().find(|(name, value)| forces_reply_format(name, value)) {
            return Err(ApiError::for_parameter(
                name,
                "cannot be honoured by a team, which has tools and settings of its own; leave it out",
            ));
        }
        let task = convert_messages(&self.messages, speaker)?;

        let message = access.prepare_message(Message::new(&self.model, task), headers)?;
        let retry_count =
            get_header(headers, "x-stainless-retry-count")?.and_then(|count| count.parse().ok());
        let message =
            match (get_header(headers, "Idempotency-Key")?.filter(|key| !key.is_empty()), retry_count) {
                (Some(key), _) => message.with_key(key).resume_on_retry(),
                (None, Some(retry_count)) => message.with_retry_count(retry_count),
                (None, None) => message,
            };
        Ok(match get_header(headers, "X-Consort-Thread")? {
            Some(thread) => message.with_thread(thread),
            None => message.cancel_when_dropped(retry_count.map_or(Duration::ZERO, |_| RETRY_GRACE)),
        })
    }
}

/// Whether the field requires a kind of reply that a team cannot give. Front ends send many other
/// fields by default, and those are ignored.
fn forces_reply_format(name: &str, value: &Value) -> bool {
    let neutral_values = match name {
        "n" => vec![json!(1)],
        "tool_choice" | "function_call" => vec![json!("none"), json!("auto")],
        "response_format" => vec![json!({"type": "text"})],
        "modalities" => vec![json!(["text"])],
        "logprobs" | "audio" | "grammar" | "json_schema" | "guided_json" => {
            vec![json!(false), json!(0), json!("")]
        }
        _ => return false,
    };
    !neutral_values.contains(value) && ![Value::Null, json!([]), json!({})].contains(value)
}
