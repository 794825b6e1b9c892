//! Generates a JSON Schema from declared types.

use serde_json::{Map, Value, json};

use super::{Section, Type};

pub(crate) fn generate_schema(roots: &[&Type]) -> Value {
    let mut definitions = Map::new();
    let variants: Vec<_> = roots.iter().map(|root| convert_type(root, &mut definitions)).collect();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Consort team or suite file",
        "type": "object",
        "anyOf": variants,
        "definitions": definitions,
    })
}

fn convert_type(declared: &Type, definitions: &mut Map<String, Value>) -> Value {
    match declared {
        Type::Any => json!({}),
        Type::Text => json!({"type": ["string", "number", "boolean"]}),
        Type::Variable => json!({"type": ["string", "number", "boolean"], "pattern": "^[A-Za-z0-9_]+$"}),
        Type::Keyword(words) => json!({"enum": words}),
        Type::Boolean => json!({"type": "boolean"}),
        Type::Integer => json!({"type": "integer", "minimum": 0}),
        Type::Count => json!({"type": "integer", "minimum": 1}),
        Type::Number(maximum) if maximum.is_finite() => {
            json!({"type": "number", "minimum": 0, "maximum": maximum})
        }
        Type::Number(_) => json!({"type": "number", "minimum": 0}),
        Type::Positive => json!({"type": "number", "exclusiveMinimum": 0}),
        Type::Duration => {
            json!({"type": ["string", "number"], "exclusiveMinimum": 0, "pattern": "[0-9].*[^0-9]", "examples": ["500ms", "30s", "2m"]})
        }
        Type::Object => json!({"type": "object"}),
        Type::List(item) => json!({"type": "array", "items": convert_type(item, definitions)}),
        Type::Map(value) => {
            json!({"type": "object", "additionalProperties": allow_null(convert_type(value, definitions))})
        }
        Type::AnyOf(variants) => {
            json!({"anyOf": variants.iter().map(|variant| convert_type(variant, definitions)).collect::<Value>()})
        }
        Type::Fields(section) => {
            if !definitions.contains_key(section.name) {
                // Reserved first, because sections refer to themselves.
                definitions.insert(section.name.to_owned(), Value::Null);
                definitions[section.name] = convert_section(section, definitions);
            }
            json!({"$ref": format!("#/definitions/{}", section.name)})
        }
    }
}

fn convert_section(section: &'static Section, definitions: &mut Map<String, Value>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    let mut keys: Vec<_> = section.list_keys().collect();
    // A validator then rejects the other patterns before it descends into their members.
    keys.sort_by_key(|key| !matches!(key.value_type, Type::Keyword(_)));
    for key in keys {
        let mut schema = convert_type(&key.value_type, definitions);
        if key.is_required {
            required.push(key.name);
        } else {
            schema = allow_null(schema);
        }
        schema["description"] = key.description.into();
        properties.insert(key.name.to_owned(), schema);
    }
    json!({"type": "object", "required": required, "properties": properties, "patternProperties": {"^x-": true}, "additionalProperties": false})
}

/// A key with no value counts as left out.
fn allow_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}
