//! The format of one trial's file. Users commit these, so its field names cannot change.

use std::io::{Read, Write};
use std::path::Path;

use consort_agent::Question;
use consort_llm::{Part, Redactor, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::EvalError;
use crate::error::describe_json_error;
use crate::files::{open_text, replace_file};

const FORMAT: u32 = 2;
const MESSAGES: &str = "messages";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallKind {
    Model,
    Tool,
    /// Of an MCP server's tools.
    Listing,
    /// `setup` or `check`.
    Command,
}

/// A recorded outcome answers only a call with an equal key.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CallKey {
    pub(crate) kind: CallKind,
    /// Names from the top team down to the caller.
    pub(crate) path: Vec<String>,
    /// The model's id, or the name of the tool or the server.
    pub(crate) name: String,
    pub(crate) request: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Reply(Response),
    Result(Vec<Part>),
    Listing(Value),
    Error { code: String, message: String },
    InDoubt(String),
    InputRequired { questions: Vec<Question>, state: Value },
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) key: CallKey,
    pub(super) outcome: Outcome,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFile {
    format: u32,
    #[serde(deserialize_with = "expand_calls")]
    calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredCall {
    kind: CallKind,
    path: Vec<String>,
    name: String,
    /// The index of an earlier call. `request` then has only the messages that follow that one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    extends: Option<usize>,
    request: Value,
    outcome: Outcome,
}

/// `None` if there is no such file.
pub(super) fn read_calls(path: &Path) -> Result<Option<Vec<Call>>, EvalError> {
    if !path.try_exists().map_err(|error| EvalError::file(path, error))? {
        return Ok(None);
    }
    let mut text = String::new();
    open_text(path)?.read_to_string(&mut text).map_err(|error| EvalError::file(path, error))?;
    let file: StoredFile = serde_json::from_str(&text).map_err(|error| {
        let problem = format!(
            "it is not a cassette ({}); repair it, or delete it and record again",
            describe_json_error(&error)
        );
        EvalError::from_line(path, error.line(), problem)
    })?;
    if file.format != FORMAT {
        return Err(EvalError::file(
            path,
            format_args!("its format is {}, and this release reads {FORMAT}; upgrade Consort", file.format),
        ));
    }
    Ok(Some(file.calls))
}

pub(super) fn write_calls(path: &Path, calls: &[Call], redactor: &Redactor) -> Result<(), EvalError> {
    let stored_calls: Vec<_> =
        (0..calls.len()).map(|index| compress_call(&calls[index], &calls[..index])).collect();
    let mut file = json!({"format": FORMAT, "calls": stored_calls});
    redact_strings(&mut file, redactor);
    replace_file(path, |writer| {
        serde_json::to_writer_pretty(&mut *writer, &file)?;
        writeln!(writer)
    })
}

pub(super) fn redact_strings(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_strings(item, redactor)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact_strings(field, redactor)),
        _ => {}
    }
}

/// Each request repeats the conversation before it, which would bury a change in a diff.
fn compress_call(Call { key, outcome }: &Call, earlier_calls: &[Call]) -> StoredCall {
    let find_new_messages = |earlier: &CallKey| {
        let is_shared =
            |(name, value): (&String, &Value)| name == MESSAGES || earlier.request[name] == *value;
        let messages = key.request[MESSAGES]
            .as_array()
            .filter(|_| (key.kind, earlier.kind) == (CallKind::Model, CallKind::Model))?;
        let new_messages = messages.strip_prefix(&earlier.request[MESSAGES].as_array()?[..])?;
        key.request.as_object()?.iter().all(is_shared).then_some(new_messages)
    };
    let base = earlier_calls
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, earlier)| Some((index, find_new_messages(&earlier.key)?)));
    StoredCall {
        kind: key.kind,
        path: key.path.clone(),
        name: key.name.clone(),
        extends: base.map(|(index, _)| index),
        request: base.map_or_else(|| key.request.clone(), |(_, messages)| json!({MESSAGES: messages})),
        outcome: outcome.clone(),
    }
}

fn expand_calls<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Call>, D::Error> {
    let mut calls: Vec<Call> = Vec::new();
    for StoredCall { kind, path, name, extends, mut request, outcome } in Vec::deserialize(deserializer)? {
        let to_error =
            |problem: &str| serde::de::Error::custom(format_args!("call {} {problem}", calls.len()));
        let is_consistent = match outcome {
            Outcome::Error { .. } => true,
            Outcome::Reply(_) => kind == CallKind::Model,
            Outcome::Listing(_) => kind == CallKind::Listing,
            _ => matches!(kind, CallKind::Tool | CallKind::Command),
        };
        if !is_consistent {
            return Err(to_error("has the outcome of another kind of call"));
        }
        if let Some(index) = extends {
            let mut whole = calls.get(index).map(|base| base.key.request.clone()).unwrap_or_default();
            let messages =
                whole.get_mut(MESSAGES).and_then(Value::as_array_mut).zip(request[MESSAGES].as_array());
            let (messages, new_messages) =
                messages.ok_or_else(|| to_error("does not extend an earlier model call"))?;
            messages.extend_from_slice(new_messages);
            request = whole;
        }
        calls.push(Call { key: CallKey { kind, path, name, request }, outcome });
    }
    Ok(calls)
}
