//! A file of transcripts: JSON Lines, or one JSON array.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::messages::convert_transcript;
use crate::error::describe_json_error;
use crate::files::open_text;
use crate::suite::MAX_TRIALS;
use crate::{EvalError, Scenario, Trial};

const MAX_FILE_BYTES: u64 = 1 << 30;

/// Reads `{id, messages, label}` objects, whose `messages` are in OpenAI's chat format. Each becomes a
/// scenario that needs no team. The first malformed one is an error with its line.
pub fn read_transcripts(path: impl AsRef<Path>) -> Result<Vec<Scenario>, EvalError> {
    let path = path.as_ref();
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        return Err(EvalError::file(path, "it is larger than 1 GiB; split it"));
    }
    let mut reader = TranscriptReader { path, scenarios: Vec::new(), lines_by_id: HashMap::new() };
    let (mut input, mut text, mut line) = (open_text(path)?.take(MAX_FILE_BYTES * 2), String::new(), 1);
    while input.read_line(&mut text).map_err(|error| reader.convert_read_error(line, &error))? > 0 {
        if reader.scenarios.is_empty() && text.trim_start().starts_with('[') {
            input.read_to_string(&mut text).map_err(|error| reader.convert_read_error(line, &error))?;
            reader.add_array(line, &text)?;
        } else if !text.trim().is_empty() {
            reader.add_transcript(line, text.trim_end())?;
        }
        text.clear();
        line += 1;
    }
    if reader.scenarios.is_empty() {
        Err(EvalError::file(path, "it has no transcripts"))
    } else {
        Ok(reader.scenarios)
    }
}

struct TranscriptReader<'a> {
    path: &'a Path,
    scenarios: Vec<Scenario>,
    lines_by_id: HashMap<String, usize>,
}

impl TranscriptReader<'_> {
    fn add_array(&mut self, mut line: usize, text: &str) -> Result<(), EvalError> {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| {
            EvalError::from_line(
                self.path,
                line + error.line() - 1,
                format_args!("expected JSON Lines or one JSON array: {}", describe_json_error(&error)),
            )
        })?;
        let mut previous_offset = 0;
        for item in items {
            let offset = item.get().as_ptr().addr() - text.as_ptr().addr();
            line += text[std::mem::replace(&mut previous_offset, offset)..offset].matches('\n').count();
            self.add_transcript(line, item.get())?;
        }
        Ok(())
    }

    fn add_transcript(&mut self, line: usize, json: &str) -> Result<(), EvalError> {
        let to_error = |problem: String| EvalError::from_line(self.path, line, problem);
        if self.scenarios.len() == MAX_TRIALS {
            return Err(to_error(format!("there are more than {MAX_TRIALS} transcripts; split the file")));
        }
        let (id, trial) = parse_transcript(json).map_err(to_error)?;
        let id = id.unwrap_or_else(|| format!("transcript {}", self.scenarios.len() + 1));
        if let Some(earlier_line) = self.lines_by_id.insert(id.clone(), line) {
            return Err(to_error(format!("line {earlier_line} has the id `{id}` too")));
        }
        self.scenarios.push(Scenario::from_recording(id, trial));
        Ok(())
    }

    fn convert_read_error(&self, line: usize, error: &io::Error) -> EvalError {
        match error.kind() {
            io::ErrorKind::InvalidData => {
                EvalError::from_line(self.path, line, "it is not UTF-8; save the file as UTF-8")
            }
            _ => EvalError::file(self.path, error),
        }
    }
}

fn parse_transcript(json: &str) -> Result<(Option<String>, Trial), String> {
    let fields: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
        format!("expected one JSON object with `messages` on each line: {}", describe_json_error(&error))
    })?;
    let (mut id, mut messages, mut label) = (None, None, None);
    for (key, value) in fields {
        match (&*key.trim().to_lowercase(), value) {
            (_, Value::Null) => {}
            ("id", Value::String(text)) => id = Some(text).filter(|text| !text.trim().is_empty()),
            ("id", value) => id = Some(value.to_string()),
            ("messages", Value::Array(items)) => messages = Some(items),
            ("label", Value::Bool(is_passing)) => label = Some(is_passing),
            (name @ ("expect" | "goals"), _) => {
                return Err(format!(
                    "`{name}` would be ignored; put it in the suite, where it applies to every transcript"
                ));
            }
            ("label", value) => return Err(format!("`label` must be true or false, but is {value}")),
            _ => {}
        }
    }
    let (transcript, turns) =
        convert_transcript(&messages.ok_or("`messages` is missing, or is not a list")?)?;
    Ok((id, Trial { transcript: transcript.into(), turns, label, ..Trial::create_empty() }))
}
