//! A batch's rows, and the thread of each.

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::BatchError;

/// In hexadecimal digits.
const ROW_HASH_LENGTH: usize = 24;

/// One task of a [`Batch`](crate::Batch).
#[derive(Clone, Debug)]
#[must_use]
pub struct BatchRow {
    /// As JSON.
    pub(super) id: Option<Box<str>>,
    pub(super) task: String,
    pub(super) context: Option<Box<Value>>,
    pub(super) columns: Option<Box<RawValue>>,
}

impl BatchRow {
    /// Unless it is given an id, its result has its number, from 1.
    pub fn new(task: impl Into<String>) -> Self {
        Self { id: None, task: task.into(), context: None, columns: None }
    }

    /// Sets its id, which must be unique in its batch.
    pub fn with_id(self, id: impl Into<Value>) -> Self {
        Self { id: Some(id.into().to_string().into()), ..self }
    }

    /// Sets its thread's context.
    pub fn with_context(self, context: Value) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    /// Sets the JSON that its result has as `row`.
    pub fn with_columns(self, columns: Box<RawValue>) -> Self {
        if !columns.get().contains(['\r', '\n']) {
            return Self { columns: Some(columns), ..self };
        }
        // A result is one line, and in JSON a line break is only white space.
        let json = columns.get().split(['\r', '\n']).map(str::trim).collect();
        Self { columns: RawValue::from_string(json).ok(), ..self }
    }
}

/// A thread's id is a hash of all that its result depends on, so that a rerun finds it.
pub(super) fn assign_threads(
    rows: &[BatchRow],
    prefix: &str,
    team_version: &str,
) -> Result<Vec<Box<str>>, BatchError> {
    let (mut ids, mut repeat_counts) = (HashSet::new(), HashMap::new());
    let assign_thread = |row: &BatchRow| {
        let hash = blake3::hash(json!([team_version, row.id, row.task, row.context]).to_string().as_bytes());
        // Equal rows with no id are told apart by their count and not by their index, so that inserting a row reruns no other.
        let repeat_count = *repeat_counts.entry(hash).and_modify(|count| *count += 1).or_insert(0u32);
        let suffix = if repeat_count > 0 { format!("-{repeat_count}") } else { String::new() };
        format!("{prefix}-{}{suffix}", &hash.to_hex()[..ROW_HASH_LENGTH]).into()
    };
    match rows.iter().filter_map(|row| row.id.as_deref()).find(|id| !ids.insert(*id)) {
        Some(id) => Err(BatchError::DuplicateId(id.to_owned())),
        None => Ok(rows.iter().map(assign_thread).collect()),
    }
}
