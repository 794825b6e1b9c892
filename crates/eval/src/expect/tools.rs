//! Matches tool calls against patterns.

use std::fmt;

use consort_agent::ToolUse;
use serde::Serialize;
use serde_json::Value;

/// A tool's name, and perhaps some of its arguments. A string is a name.
#[derive(Clone, Debug, Serialize)]
pub struct ToolPattern {
    pub(crate) name: String,
    arguments: Option<Value>,
}

impl ToolPattern {
    /// Calls whose arguments include these. Objects may have more keys, at any depth.
    pub fn with(name: &str, arguments: Value) -> Self {
        Self { name: name.to_owned(), arguments: Some(arguments) }
    }

    pub(super) fn matches_call(&self, call: &ToolUse) -> bool {
        call.tool == self.name && self.matches_arguments(&call.arguments)
    }

    pub(crate) fn matches_arguments(&self, arguments: &Value) -> bool {
        self.arguments.as_ref().is_none_or(|expected| includes_value(arguments, expected))
    }
}

fn includes_value(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(key, expected)| actual.get(key).is_some_and(|actual| includes_value(actual, expected))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| includes_value(actual, expected))
        }
        (Value::Number(actual), Value::Number(expected)) if actual.is_f64() || expected.is_f64() => {
            actual.as_f64() == expected.as_f64()
        }
        _ => actual == expected,
    }
}

/// Whether each pattern can be assigned a call of its own: a bipartite matching, by augmenting paths.
pub(super) fn has_distinct_matches(patterns: &[ToolPattern], calls: &[&ToolUse]) -> bool {
    fn assign_call<'a>(
        pattern: &'a ToolPattern,
        calls: &[&ToolUse],
        assignments: &mut [Option<&'a ToolPattern>],
        visited: &mut [bool],
    ) -> bool {
        (0..calls.len()).any(|index| {
            let is_free = pattern.matches_call(calls[index])
                && !std::mem::replace(&mut visited[index], true)
                && assignments[index]
                    .is_none_or(|assigned| assign_call(assigned, calls, assignments, visited));
            if is_free {
                assignments[index] = Some(pattern);
            }
            is_free
        })
    }
    let mut assignments = vec![None; calls.len()];
    patterns
        .iter()
        .all(|pattern| assign_call(pattern, calls, &mut assignments, &mut vec![false; calls.len()]))
}

impl From<&str> for ToolPattern {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), arguments: None }
    }
}

impl fmt::Display for ToolPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.arguments.iter().try_for_each(|arguments| write!(f, " {arguments}"))
    }
}
