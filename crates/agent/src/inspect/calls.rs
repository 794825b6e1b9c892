use std::collections::BTreeSet;
use std::ops::RangeBounds;

use consort_core::{History, Note, Result};
use consort_llm::{Message, Usage};
use serde::Serialize;
use serde_json::Value;

use crate::model_call::request_log::{CallDetails, NewPart, RequestReader};
use crate::stored_names::note;

/// One call to a model, whether or not it was answered.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelCall {
    /// The number of its run, from 1.
    pub run: usize,
    /// The agent that made it. A guard's and a summary's calls are their agent's.
    pub agent: String,
    /// Names from the top team down to that agent.
    pub path: Vec<String>,
    /// The model's id. Format 1 did not store it.
    pub model: Option<String>,
    /// How long it took, with its retries. Format 1 did not store it.
    pub seconds: Option<f64>,
    /// What it used.
    pub usage: Usage,
    /// The [`Request`](consort_llm::Request) after hooks and compaction, if requests were recorded.
    pub request: Option<Value>,
    /// The reply after hooks, if there was one and requests were recorded.
    pub reply: Option<Message>,
    /// Why it failed.
    pub error: Option<String>,
}

/// The calls of a thread, with the parts of their requests indexed.
pub(super) struct CallIndex<'a> {
    reader: RequestReader,
    /// Each with the number of its run.
    calls: Vec<(usize, Note<'a>, CallDetails<NewPart>)>,
}

impl<'a> CallIndex<'a> {
    pub(super) fn new(history: &'a History) -> Result<Self> {
        let mut index = Self { reader: RequestReader::default(), calls: Vec::new() };
        for (run_number, run) in (1..).zip(history.runs()) {
            for note in run.notes(note::USAGE) {
                let mut details: CallDetails<NewPart> = note.read()?;
                details.request.iter_mut().for_each(|request| index.reader.add_request(request));
                index.calls.push((run_number, note, details));
            }
        }
        Ok(index)
    }

    pub(super) fn find_request(&self, request_id: u64) -> Result<Option<Value>> {
        let mut requests = self.calls.iter().filter_map(|(.., details)| details.request.as_ref());
        requests
            .find(|request| request.compute_id() == request_id)
            .map(|request| self.reader.read_request(request))
            .transpose()
    }
}

/// The ids of the models that a thread called.
pub fn list_model_ids(history: &History) -> BTreeSet<String> {
    let notes = history.runs().iter().flat_map(|run| run.notes(note::USAGE));
    notes.filter_map(|note| Some(note.get_call_metrics()?.name)).collect()
}

/// Every model call of a thread, by run. Within a run, an agent's calls are together and in order.
///
/// Each request is rebuilt when the iterator reaches it, because together they can be far larger than the thread.
pub fn list_model_calls(history: &History) -> Result<impl Iterator<Item = Result<ModelCall>>> {
    list_model_calls_with_requests(history, ..)
}

/// As [`list_model_calls`], but only the calls whose indices are in `range` have their `request`.
pub fn list_model_calls_with_requests(
    history: &History,
    range: impl RangeBounds<usize>,
) -> Result<impl Iterator<Item = Result<ModelCall>>> {
    let CallIndex { reader, calls } = CallIndex::new(history)?;
    Ok(calls.into_iter().enumerate().map(move |(index, (run, note, CallDetails { error, request }))| {
        let metrics = note.get_call_metrics();
        Ok(ModelCall {
            run,
            agent: note.path().last().cloned().unwrap_or_default(),
            path: note.path().to_vec(),
            seconds: metrics
                .as_ref()
                .and_then(|metrics| metrics.duration_ms)
                .map(|milliseconds| milliseconds as f64 / 1000.0),
            model: metrics.map(|metrics| metrics.name),
            usage: note.read()?,
            reply: request.as_ref().map(|stored| reader.read_reply(stored)).transpose()?.flatten(),
            request: request
                .as_ref()
                .filter(|_| range.contains(&index))
                .map(|stored| reader.read_request(stored))
                .transpose()?,
            error,
        })
    }))
}
