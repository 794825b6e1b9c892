//! Relaxes a third party's schema until it compiles. Its owner validates the arguments again, so a
//! constraint that cannot be evaluated here must not block a call.

use serde_json::{Map, Value, json};

use super::portable::replace_one_of;
use super::walk::{get_subschemas, move_to_description, resolve_reference, visit_objects};

pub(super) fn repair_schema(mut schema: Value) -> Value {
    visit_objects(&mut schema, &mut |object| {
        // A nested `$id` would change the base of the references below it.
        object.shift_remove("$id");
        repair_type(object);
        // The branches of a generated `oneOf` often overlap.
        replace_one_of(object);
        move_to_description(object, |keyword, value| keyword != "pattern" || is_unambiguous_pattern(value));
    });
    let original = schema.clone();
    visit_objects(&mut schema, &mut |object| {
        let reference = object.get("$ref").and_then(Value::as_str);
        if reference.and_then(|reference| resolve_reference(&original, reference)).is_none() {
            object.shift_remove("$ref");
        }
    });
    if !compiles(&schema) {
        visit_objects(&mut schema, &mut remove_invalid_keywords);
    }
    if compiles(&schema) { schema } else { json!({"type": "object", "description": original.to_string()}) }
}

/// Generators write their language's type names, and Gemini's are upper case.
fn repair_type(object: &mut Map<String, Value>) {
    let names = match object.get_mut("type") {
        Some(Value::Array(names)) => names.iter_mut().collect(),
        other => Vec::from_iter(other),
    };
    for name in names {
        let Some(lower_case) = name.as_str().map(str::to_lowercase) else { continue };
        *name = match &*lower_case {
            "str" | "text" | "file" => "string",
            "int" | "long" => "integer",
            "float" | "double" => "number",
            "bool" => "boolean",
            "list" => "array",
            "dict" => "object",
            other => other,
        }
        .into();
    }
}

/// Regular expression dialects disagree on these: `\w` is ASCII-only in ECMAScript and not in Python,
/// and `[` inside a character class is a literal in both but a nested class in Rust.
fn is_unambiguous_pattern(pattern: &Value) -> bool {
    let Some(pattern) = pattern.as_str() else { return false };
    let has_nested_class = pattern.split(']').any(|segment| segment.matches('[').count() > 1);
    !has_nested_class
        && ![r"\w", r"\W", r"\b", r"\Z", "(?P", "&&", "--"].iter().any(|token| pattern.contains(token))
}

/// Compiles each keyword alone, with its subschemas replaced by `true`.
fn remove_invalid_keywords(object: &mut Map<String, Value>) {
    object.retain(|keyword, value| {
        for subschema in get_subschemas(keyword, value) {
            if !subschema.is_object() && !subschema.is_boolean() {
                *subschema = json!({});
            }
        }
        let mut probe = value.clone();
        for subschema in get_subschemas(keyword, &mut probe) {
            *subschema = true.into();
        }
        keyword == "$ref" || compiles(&json!({keyword: probe}))
    });
}

fn compiles(schema: &Value) -> bool {
    jsonschema::validator_for(schema).is_ok()
}
