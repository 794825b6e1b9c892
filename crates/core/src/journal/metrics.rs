use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::encoding_error::create_encoding_error;
use crate::Result;

/// What one model call or tool call used. Stores index these, so that totals need no journal to be read.
// It is encoded as an array, so the order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallMetrics {
    /// What was called.
    pub kind: CallKind,
    /// The agent that called it.
    pub agent: String,
    /// The model's id, or the tool's name. It is empty for a call in format 1.
    pub name: String,
    /// When it ended, in milliseconds since the Unix epoch. It is unknown for a call in format 1.
    pub end_time_ms: Option<u64>,
    /// How long it took, in milliseconds. It is unknown for a call in format 1.
    pub duration_ms: Option<u64>,
    /// Whether it failed.
    pub is_error: bool,
    /// Prompt tokens, if they are known.
    pub input_tokens: Option<u64>,
    /// Reply tokens, if they are known.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars, if it is known.
    pub usd: Option<f64>,
}

/// What a [`CallMetrics`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallKind {
    /// A model.
    Model,
    /// A local cache of a model's replies.
    Cache,
    /// A tool.
    Tool,
}

impl CallMetrics {
    /// A call that has just ended without an error, and whose tokens and cost are unknown.
    pub fn new(kind: CallKind, agent: &str, name: &str, duration: Duration) -> Self {
        Self {
            kind,
            agent: agent.to_owned(),
            name: name.to_owned(),
            end_time_ms: Some(super::now_ms()),
            duration_ms: duration.as_nanos().div_ceil(1_000_000).try_into().ok(),
            is_error: false,
            input_tokens: None,
            output_tokens: None,
            usd: None,
        }
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec(self).map_err(create_encoding_error)
    }

    /// Decodes a concatenation of encoded values.
    pub(crate) fn decode_all(mut bytes: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let length = super::msgpack::value_length(bytes);
            rmp_serde::from_slice(bytes.split_off(..length)?).ok()
        })
    }
}
