//! The recording of one trial, while the trial runs.

use std::path::PathBuf;

use consort_agent::inspect::format_json_diff;
use consort_llm::Redactor;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::file::{Call, redact_strings, write_calls};
use super::{CallKey, Outcome};
use crate::EvalError;
use crate::format::truncate_text;

const MAX_DIFF_BYTES: usize = 8000;
/// Each costs a diff.
const MAX_CANDIDATES: usize = 20;

pub(crate) struct Tape {
    path: PathBuf,
    allows_live_calls: bool,
    redactor: Redactor,
    state: Mutex<TapeState>,
}

struct TapeState {
    /// Recorded, and not yet replayed.
    unused_calls: Vec<Call>,
    /// This trial's, replayed or live.
    calls: Vec<Call>,
    has_live_calls: bool,
}

impl Tape {
    pub(super) fn new(
        path: PathBuf,
        unused_calls: Vec<Call>,
        allows_live_calls: bool,
        redactor: Redactor,
    ) -> Self {
        Self {
            path,
            allows_live_calls,
            redactor,
            state: TapeState { unused_calls, calls: Vec::new(), has_live_calls: false }.into(),
        }
    }

    /// `None` means that the call must be made. The error describes a miss. Secrets are removed from `key`.
    pub(crate) fn replay_call(&self, key: &mut CallKey) -> Result<Option<Outcome>, String> {
        redact_strings(&mut key.request, &self.redactor);
        let mut state = self.state.lock();
        match state.unused_calls.iter().position(|call| call.key == *key) {
            Some(index) => {
                let call = state.unused_calls.remove(index);
                state.calls.push(call.clone());
                Ok(Some(call.outcome))
            }
            None if self.allows_live_calls => Ok(None),
            None => Err(self.describe_miss(key, &state.unused_calls)),
        }
    }

    pub(crate) fn record_call(&self, key: CallKey, outcome: Outcome) {
        let mut state = self.state.lock();
        state.calls.push(Call { key, outcome });
        state.has_live_calls = true;
    }

    /// Calls that this trial no longer makes are dropped from the file.
    pub(crate) fn save_changes(&self) -> Result<(), EvalError> {
        let state = self.state.lock();
        if state.has_live_calls { write_calls(&self.path, &state.calls, &self.redactor) } else { Ok(()) }
    }

    fn describe_miss(&self, key: &CallKey, unused_calls: &[Call]) -> String {
        let to_json =
            |key: &CallKey| -> Value { json!({"path": key.path, "name": key.name, "request": key.request}) };
        let candidates = unused_calls.iter().filter(|call| call.key.kind == key.kind).take(MAX_CANDIDATES);
        let closest_diff = candidates
            .map(|call| format_json_diff(&to_json(&call.key), &to_json(key)))
            .min_by_key(String::len);
        let detail = match closest_diff {
            Some(diff) => {
                format!(". The closest recorded request differs:\n{}", truncate_text(&diff, MAX_DIFF_BYTES))
            }
            None if self.path.exists() => ". It has no other call of this kind left".into(),
            None => ". There is no such file".into(),
        };
        format!(
            "the cassette {} lacks this call of `{}`; record it with the mode `new_episodes`{detail}",
            self.path.display(),
            key.name
        )
    }
}
