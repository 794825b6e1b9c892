//! Traversal of a schema's subschemas. Property names and example values are never taken for keywords.

use serde_json::{Map, Value};

/// Keywords whose value is a schema, or a list of schemas.
const SCHEMA_KEYWORDS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 5] =
    ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];

/// The schemas directly under one keyword. OpenAPI keeps its definitions in `components.schemas`.
pub(super) fn get_subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    if keyword == "components" {
        return value.get_mut("schemas").map_or_else(Vec::new, |schemas| get_subschemas("$defs", schemas));
    }
    if SCHEMA_MAP_KEYWORDS.contains(&keyword) {
        return value.as_object_mut().into_iter().flat_map(Map::values_mut).collect();
    }
    match value {
        _ if !SCHEMA_KEYWORDS.contains(&keyword) => Vec::new(),
        Value::Array(schemas) => schemas.iter_mut().collect(),
        schema => vec![schema],
    }
}

/// Calls `visit` on `schema` and then on its subschemas, as `visit` has left them.
pub(crate) fn visit_objects(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(object) = schema else { return };
    visit(object);
    for (keyword, value) in object {
        for subschema in get_subschemas(keyword, value) {
            visit_objects(subschema, visit);
        }
    }
}

/// Whether the `type` keyword is `name`, or a list that contains it.
pub(crate) fn has_type(object: &Map<String, Value>, name: &str) -> bool {
    match object.get("type") {
        Some(Value::Array(types)) => types.iter().any(|candidate| candidate == name),
        other => other.is_some_and(|candidate| candidate == name),
    }
}

/// Moves the keywords that `is_supported` rejects into `description`, where the model still reads them.
pub(crate) fn move_to_description(
    object: &mut Map<String, Value>,
    is_supported: impl Fn(&str, &Value) -> bool,
) {
    let (supported, unsupported): (Map<_, _>, Map<_, _>) =
        std::mem::take(object).into_iter().partition(|(key, value)| is_supported(key, value));
    *object = supported;
    if !unsupported.is_empty() {
        let description = object.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{description} {}", Value::Object(unsupported));
        object.insert("description".into(), description.trim_start().into());
    }
}

/// The subschema that a same-document `$ref` points to.
pub(super) fn resolve_reference<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    root.pointer(&pointer)
}
