//! The checks that every model reply gets.

use consort_llm::{Finish, Message, Part, Schema};
use serde_json::Value;

/// Why a model is asked again. The text completes "Your last reply could not be used: ".
pub(crate) enum Defect {
    /// The run fails if every attempt has such a defect.
    Invalid(String),
    /// Found by a heuristic on wording, which can be wrong. The last attempt is accepted despite it.
    Suspected(String),
}

/// The caller's own check of a reply, besides those that every reply gets.
pub(crate) type Validator<'a> = dyn Fn(&Message) -> Option<Defect> + Sync + 'a;

pub(super) fn find_standard_defect(
    message: &Message,
    finish: Finish,
    schema: Option<&Schema>,
) -> Option<Defect> {
    let problem = if finish != Finish::Stop {
        "it was cut off at the token limit, so it must be shorter, or `max_tokens` larger".into()
    } else if message.calls().next().is_some() {
        return None;
    } else if message.text().trim().is_empty() {
        "it was empty".into()
    } else {
        schema?.parse::<Value>(&message.text()).err()?.message
    };
    Some(Defect::Invalid(problem))
}

/// Replaces a code fence, and any prose around it, with the JSON inside.
pub(super) fn unwrap_fenced_json(message: &mut Message) {
    if message.calls().next().is_some() {
        return;
    }
    for part in &mut message.parts {
        if let Part::Text(text) = part
            && let Some(json) = Schema::extract_fenced_json(text)
        {
            *text = json.to_owned();
        }
    }
}

/// Whether the model meant `message` as its answer, and so has no more need of tools.
pub(super) fn is_attempted_answer(message: &Message) -> bool {
    let text = message.text();
    message.calls().next().is_none() && !text.trim().is_empty() && find_written_call(&text).is_none()
}

/// The name of the tool whose call ends `text` in a `<tool_call>` tag, or is all of `text`. A server
/// returns that when it fails to parse a call. An answer that only explains a call is neither.
pub(crate) fn find_written_call(text: &str) -> Option<String> {
    let json = text.rsplit("<tool_call>").next()?.trim().trim_end_matches("</tool_call>");
    let call: Value = serde_json::from_str(json.trim_start_matches("```json").trim_matches('`')).ok()?;
    let call = call.get(0).unwrap_or(&call);
    call.get("arguments").or(call.get("parameters")).and(call["name"].as_str()).map(String::from)
}
