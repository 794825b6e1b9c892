use consort_core::{CallKind, History, Note, Result, RunLog};
use consort_llm::Usage;
use serde::Serialize;

use crate::ToolUse;
use crate::run::list_measured_calls;
use crate::stored_names::note;

/// One model call or tool call that has ended. Format 1 stored no name, no time and no tool call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// What was called.
    pub kind: CallKind,
    /// Names from the top team down to the agent that called.
    pub path: Vec<String>,
    /// The model's id, or the tool's name.
    pub name: String,
    /// When it began, in milliseconds since the Unix epoch.
    pub start_ms: Option<u64>,
    /// How long it took, with its retries.
    pub duration_ms: Option<u64>,
    /// Whether it failed.
    pub is_error: bool,
    /// Prompt tokens.
    pub input_tokens: Option<u64>,
    /// Reply tokens.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars.
    pub usd: Option<f64>,
    /// For a model call, its index in [`list_model_calls`](super::list_model_calls).
    pub call_index: Option<usize>,
    /// For a tool call, its arguments and its result.
    pub tool_use: Option<ToolUse>,
}

/// A model call that was made again, after a provider's error or an invalid reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Retry {
    /// The agent that called.
    pub agent: String,
    /// What was wrong with the attempt before it.
    pub error: String,
}

/// The calls of the run with `run_index`, by the time at which they began. A run that does not exist has none.
pub fn list_spans(history: &History, run_index: usize) -> Result<Vec<Span>> {
    let Some(run) = history.runs().get(run_index) else { return Ok(Vec::new()) };
    let first_index: usize = history.runs()[..run_index].iter().map(|run| run.notes(note::USAGE).len()).sum();
    let mut spans = Vec::new();
    for (call_index, note) in (first_index..).zip(run.notes(note::USAGE)) {
        let usage: Usage = note.read()?;
        let (input_tokens, output_tokens) = (usage.input_tokens, usage.output_tokens);
        spans.push(Span {
            input_tokens,
            output_tokens,
            usd: usage.cost(),
            call_index: Some(call_index),
            ..Span::from_note(&note)
        });
    }
    spans.extend(
        list_measured_calls(run)?
            .into_iter()
            .map(|(note, tool_use)| Span { tool_use, ..Span::from_note(&note) }),
    );
    spans.sort_by_key(|span| span.start_ms);
    Ok(spans)
}

/// The retries of a run's model calls.
pub fn list_retries(run: &RunLog) -> Result<Vec<Retry>> {
    let read_retry = |note: &Note<'_>| {
        Ok(Retry { agent: note.path().last().cloned().unwrap_or_default(), error: note.read()? })
    };
    run.notes(note::RETRY).iter().map(read_retry).collect()
}

/// What all model calls of a thread used.
pub fn sum_usage(history: &History) -> Result<Usage> {
    history.runs().iter().flat_map(|run| run.notes(note::USAGE)).map(|note| note.read::<Usage>()).sum()
}

impl Span {
    fn from_note(note: &Note<'_>) -> Self {
        let metrics = note.get_call_metrics();
        let metrics = metrics.as_ref();
        Self {
            kind: metrics.map_or(CallKind::Model, |metrics| metrics.kind),
            path: note.path().to_vec(),
            name: metrics.map(|metrics| metrics.name.clone()).unwrap_or_default(),
            start_ms: metrics.and_then(|metrics| metrics.end_time_ms?.checked_sub(metrics.duration_ms?)),
            duration_ms: metrics.and_then(|metrics| metrics.duration_ms),
            is_error: metrics.is_some_and(|metrics| metrics.is_error),
            input_tokens: None,
            output_tokens: None,
            usd: None,
            call_index: None,
            tool_use: None,
        }
    }
}
