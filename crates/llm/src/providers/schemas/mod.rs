//! Schemas, rewritten to what each provider takes. Replies are still checked against the original.

mod strict;

use serde_json::{Map, Value, json};
use strict::strict;

use crate::ToolSpec;
use crate::schema::walk::{has_type, move_to_description, visit_objects};

/// An object with no combinator at its root, and only patterns that every server can compile.
pub(super) fn parameters(tool: &ToolSpec) -> Value {
    const ROOT_COMBINATORS: [&str; 5] = ["anyOf", "allOf", "oneOf", "not", "enum"];
    let mut parameters = rewrite(tool.parameters.portable(), |object| {
        if object.get("pattern").and_then(Value::as_str).is_some_and(|pattern| !is_basic_pattern(pattern)) {
            move_to_description(object, |key, _| key != "pattern");
        }
    });
    if let Some(object) = parameters.as_object_mut() {
        object.entry("properties").or_insert_with(|| json!({}));
        move_to_description(object, |key, _| !ROOT_COMBINATORS.contains(&key));
    }
    parameters
}

/// llama.cpp turns a pattern into a grammar, and needs it anchored and free of these constructs.
fn is_basic_pattern(pattern: &str) -> bool {
    pattern.starts_with('^')
        && pattern.ends_with('$')
        && !["(?", r"\p", r"\P"].iter().any(|token| pattern.contains(token))
}

/// A reply's schema as both of OpenAI's APIs take it.
pub(super) fn build_openai_format(schema: &Value) -> Value {
    let strict = strict(schema);
    json!({"name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(schema)})
}

/// The form that OpenAI began and Ollama follows.
pub(super) fn function_tool(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters(tool)}})
}

/// `None` if Anthropic cannot hold a reply to it: it recurs, or has an object with free keys.
pub(super) fn for_anthropic(schema: &Value) -> Option<Value> {
    const KNOWN: &[&str] = &[
        "type",
        "title",
        "description",
        "enum",
        "anyOf",
        "allOf",
        "properties",
        "required",
        "additionalProperties",
        "items",
    ];
    let mut fits = true;
    let schema = rewrite(schema, |object| {
        fits &= !object.contains_key("$ref")
            && ["type", "anyOf", "allOf", "enum"].iter().any(|key| object.contains_key(*key));
        if has_type(object, "object") {
            fits &= object.contains_key("properties")
                && *object.entry("additionalProperties").or_insert(false.into()) == false;
        }
        move_to_description(object, |key, value| {
            KNOWN.contains(&key) || key == "minItems" && value.as_u64() < Some(2)
        });
    });
    fits.then_some(schema)
}

pub(super) fn for_gemini(schema: &Value) -> Value {
    const KNOWN: &[&str] = &[
        "$defs",
        "$ref",
        "type",
        "format",
        "title",
        "description",
        "enum",
        "items",
        "prefixItems",
        "minItems",
        "maxItems",
        "minimum",
        "maximum",
        "anyOf",
        "properties",
        "additionalProperties",
        "required",
    ];
    rewrite(schema, |object| match object.contains_key("$ref") {
        true => object.retain(|key, _| key.starts_with('$')),
        false => move_to_description(object, |key, _| KNOWN.contains(&key)),
    })
}

fn rewrite(schema: &Value, mut change: impl FnMut(&mut Map<String, Value>)) -> Value {
    let mut schema = schema.clone();
    visit_objects(&mut schema, &mut change);
    schema
}
