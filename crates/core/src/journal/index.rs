//! Derives from stored records what a store needs in order to filter threads and total their usage.

use std::path::Path;

use bytes::Bytes;
use rmpv::ValueRef;
use serde::Deserialize;
use serde_json::Value;

use super::{CallKind, CallMetrics, Digest, Record, texts};
use crate::stored_names::{FORMAT_1_USAGE_NOTE, TEAM_FILE_LABEL, TEAM_LABELS};

/// What a batch of appended records adds to a thread's entry in a store's index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexUpdate {
    /// If present, it replaces the thread's team.
    pub team: Option<String>,
    /// One [term](crate::store::Query::list_context_terms) for each value of the thread's context,
    /// concatenated. Keep the first that a thread gets.
    pub context_terms: Option<String>,
    /// To be appended to the thread's [`ThreadCalls::metrics`](crate::store::ThreadCalls::metrics).
    pub call_metrics: Vec<u8>,
}

impl IndexUpdate {
    /// For the records of one append, or for all of a thread's. Damaged records are skipped.
    pub fn from_records(records: &[Bytes]) -> Self {
        let mut update = Self::default();
        for record in records {
            // A head is a map whose one key is the record's kind.
            if record.starts_with(b"\x81\xa4note") {
                update.call_metrics.extend(read_call_metrics(record).unwrap_or_default());
            } else if record.starts_with(b"\x81\xa7started") {
                // A NUL cannot be stored in PostgreSQL.
                update.team = read_team(record).filter(|team| !team.contains('\0')).or(update.team);
            } else if record.starts_with(b"\x81\xa6opened") {
                update.context_terms = update.context_terms.or_else(|| read_context_terms(record, records));
                // The calls that a fork has copied were made, and are counted, in its origin.
                if has_origin(record) {
                    update.call_metrics.clear();
                }
            }
        }
        update
    }
}

/// A hash, so that the index holds none of the context's text.
pub(crate) fn format_context_term(key: &str, value: &str) -> String {
    format!("{};", &Digest::of_bytes(format!("{}:{key}{value}", key.len()).as_bytes()).hex()[..16])
}

fn has_origin(mut record: &[u8]) -> bool {
    let head = rmpv::decode::read_value_ref(&mut record).ok();
    head.as_ref().and_then(|head| get_field(get_field(head, "opened")?, "origin")).is_some()
}

fn read_context_terms(record: &Bytes, records: &[Bytes]) -> Option<String> {
    fn add_terms(key: &str, value: &Value, terms: &mut String) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    add_terms(
                        &if key.is_empty() { name.clone() } else { format!("{key}.{name}") },
                        field,
                        terms,
                    );
                }
            }
            Value::Array(items) => items.iter().for_each(|item| add_terms(key, item, terms)),
            Value::Null => {}
            Value::String(text) => *terms += &format_context_term(key, text),
            scalar => *terms += &format_context_term(key, &scalar.to_string()),
        }
    }
    let record = Record::decode(texts::expand(record, |index| records.get(index)).ok()?).ok()?;
    let mut terms = String::new();
    add_terms("", &record.body.read().ok()?, &mut terms);
    Some(terms)
}

/// `None` if the name is in a long text that points at an earlier record, which has set it already.
fn read_team(mut record: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct NamedShape {
        name: String,
    }
    let head = rmpv::decode::read_value_ref(&mut record).ok()?;
    let started = get_field(&head, "started")?;
    let labels = get_field(started, "labels")?;
    if let Some(name) = TEAM_LABELS.iter().find_map(|label| get_field(labels, label)) {
        return get_text(name).map(String::from);
    }
    if let Some(file) = get_field(labels, TEAM_FILE_LABEL) {
        return Some(Path::new(get_text(file)?).file_stem()?.to_string_lossy().into_owned());
    }
    let NamedShape { name } = serde_json::from_str(get_text(get_field(started, "shape")?)?).ok()?;
    (!name.is_empty()).then_some(name)
}

fn read_call_metrics(mut record: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Format1Usage {
        calls: u64,
        input_tokens: Option<u64>,
        output_tokens: Option<u64>,
        usd: Option<f64>,
    }
    let head = rmpv::decode::read_value_ref(&mut record).ok()?;
    let note = get_field(&head, "note")?;
    if let Some(ValueRef::Binary(metrics)) = get_field(note, "call") {
        return Some(metrics.to_vec());
    }
    get_text(get_field(note, "kind")?).filter(|kind| *kind == FORMAT_1_USAGE_NOTE)?;
    let Format1Usage { calls, input_tokens, output_tokens, usd } = rmp_serde::from_slice(record).ok()?;
    let agent = get_field(note, "names")?.as_array()?.last().and_then(get_text).unwrap_or_default();
    let metrics = CallMetrics::new(CallKind::Model, agent, "", std::time::Duration::ZERO);
    CallMetrics {
        end_time_ms: None,
        duration_ms: None,
        is_error: calls == 0,
        input_tokens,
        output_tokens,
        usd,
        ..metrics
    }
    .encode()
    .ok()
}

fn get_field<'a>(map: &'a ValueRef<'a>, name: &str) -> Option<&'a ValueRef<'a>> {
    let ValueRef::Map(fields) = map else { return None };
    fields.iter().find(|(key, _)| get_text(key) == Some(name)).map(|(_, value)| value)
}

fn get_text<'a>(value: &'a ValueRef<'a>) -> Option<&'a str> {
    if let ValueRef::String(text) = value { text.as_str() } else { None }
}
