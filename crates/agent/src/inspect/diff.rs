use consort_core::{Divergence, History, Result};
use serde_json::Value;
use similar::TextDiff;

use super::calls::CallIndex;
use crate::model_call::RecordedReply;

/// A unified diff from the recorded model request to the one at which a replay of `history` diverged.
///
/// `None` if the divergence is not at a model call, or its request was not recorded. The recorded
/// request is the one after hooks, and a replay runs no hook, so their changes are in the diff too.
pub fn format_request_diff(history: &History, divergence: &Divergence) -> Result<Option<String>> {
    let run = divergence.run.checked_sub(1).and_then(|index| history.runs().get(index));
    let (Some(run), Some(path), Some(new_request)) = (run, &divergence.recorded_effect, &divergence.request)
    else {
        return Ok(None);
    };
    // The value of any other effect does not deserialise as a reply.
    let Ok(Some(RecordedReply { request_id: Some(request_id), .. })) = run.read_effect(path) else {
        return Ok(None);
    };
    let Some(old_request) = CallIndex::new(history)?.find_request(request_id)? else { return Ok(None) };
    Ok(Some(format_json_diff(&old_request, new_request)))
}

/// A unified diff from `recorded` to `current`, in which each line of a text is a line.
pub fn format_json_diff(recorded: &Value, current: &Value) -> String {
    let [old_text, new_text] = [recorded, current].map(|request| {
        let mut text = String::new();
        write_lines(request, 0, &mut text);
        text
    });
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(5)).diff_lines(&old_text, &new_text);
    diff.unified_diff().header("recorded", "now").to_string()
}

/// Writes an outline in which each line of a text is a line, so that a diff shows only what changed.
fn write_lines(value: &Value, depth: usize, output: &mut String) {
    let indent = "  ".repeat(depth);
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                *output += &format!("{indent}{name}:\n");
                write_lines(field, depth + 1, output);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| write_lines(item, depth, output)),
        Value::String(text) => output.extend(text.split('\n').map(|line| format!("{indent}| {line}\n"))),
        scalar => *output += &format!("{indent}{scalar}\n"),
    }
}
