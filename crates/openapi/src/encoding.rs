//! Writes values for paths, queries and forms. Every character that has a meaning in a URL is escaped.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::operation::Style;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn format_scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Escaped. A list's items, or an object's keys and values, are joined.
pub(crate) fn encode_value(value: &Value, style: Style) -> String {
    let (delimiter, items): (_, Vec<_>) = match (style, value) {
        (Style::Json, _) => ("", vec![value.to_string()]),
        (Style::Delimited(delimiter), Value::Array(items)) => {
            (delimiter, items.iter().map(format_scalar).collect())
        }
        (Style::Delimited(delimiter), Value::Object(fields)) => {
            (delimiter, fields.iter().flat_map(|(key, value)| [key.clone(), format_scalar(value)]).collect())
        }
        _ => ("", vec![format_scalar(value)]),
    };
    items.iter().map(|item| escape_text(item)).collect::<Vec<_>>().join(delimiter)
}

/// Adds each `name=value` of one parameter or form field to `pairs`.
pub(crate) fn append_pairs(name: &str, value: &Value, style: Style, pairs: &mut Vec<String>) {
    match (style, value) {
        (_, Value::Null) => {}
        (Style::Exploded, Value::Array(items)) => {
            items.iter().for_each(|item| append_pairs(name, item, style, pairs))
        }
        (Style::Exploded, Value::Object(fields)) => {
            fields.iter().for_each(|(key, field)| append_pairs(key, field, style, pairs))
        }
        (Style::DeepObject, Value::Array(items)) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| append_pairs(&format!("{name}[{index}]"), item, style, pairs)),
        (Style::DeepObject, Value::Object(fields)) => fields
            .iter()
            .for_each(|(key, field)| append_pairs(&format!("{name}[{key}]"), field, style, pairs)),
        _ => pairs.push(format!("{}={}", escape_text(name), encode_value(value, style))),
    }
}

fn escape_text(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
