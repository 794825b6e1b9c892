use std::time::SystemTime;

use crate::journal::format_context_term;
use crate::{CallMetrics, Status};

/// Selects threads. The default selects all, and a thread must match every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// The beginning of its id.
    pub id_prefix: Option<String>,
    /// The status of its latest run.
    pub status: Option<Status>,
    /// The name of its team: the stem of its team file, or else the name of its top agent.
    pub team: Option<String>,
    /// Keys and values of its context. A key may be a path such as `customer.id`, and a list matches any of its items.
    pub context: Vec<(String, String)>,
    /// The earliest time at which its status was last set.
    pub since: Option<SystemTime>,
    /// The maximum number of threads.
    pub limit: Option<usize>,
}

/// The model calls and tool calls of one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadCalls {
    /// The thread's id.
    pub id: String,
    /// The team of its latest run.
    pub team: Option<String>,
    /// When its status was last set.
    pub updated: SystemTime,
    /// The concatenation of its [`IndexUpdate::call_metrics`](super::IndexUpdate::call_metrics).
    pub metrics: Vec<u8>,
}

impl Query {
    /// The least id that [`id_prefix`](Self::id_prefix) admits, and one above all that it admits, as UTF-8 sorts.
    pub fn get_id_range(&self) -> Option<(String, String)> {
        self.id_prefix.as_ref().map(|prefix| (prefix.clone(), format!("{prefix}{}", char::MAX)))
    }

    /// The substrings that a thread's [`context_terms`](super::IndexUpdate::context_terms) must contain.
    pub fn list_context_terms(&self) -> Vec<String> {
        self.context.iter().map(|(key, value)| format_context_term(key, value)).collect()
    }
}

impl ThreadCalls {
    /// Decodes [`metrics`](Self::metrics).
    pub fn decode_metrics(&self) -> impl Iterator<Item = CallMetrics> {
        CallMetrics::decode_all(&self.metrics)
    }
}
