//! Rewrites draft 4, draft 7 and OpenAPI 3.0 keywords as JSON Schema 2020-12.

use serde_json::{Map, Value, json};

use super::walk::visit_objects;

/// Returns an equivalent 2020-12 schema. Mistakes are kept, so that compiling it reports them.
pub(super) fn convert_to_2020_12(schema: &Value) -> Value {
    let mut schema = schema.clone();
    visit_objects(&mut schema, &mut |object| {
        object.shift_remove("$schema");
        convert_required_flags(object);
        convert_exclusive_bounds(object);
        convert_tuple_items(object);
        convert_dependencies(object);
        convert_nullable(object);
    });
    schema
}

/// Draft 3 and Swagger parameters have `required: true` on the property itself.
fn convert_required_flags(object: &mut Map<String, Value>) {
    remove_boolean(object, "required");
    let mut names = Vec::new();
    for (name, property) in object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if property.as_object_mut().and_then(|property| remove_boolean(property, "required")) == Some(true) {
            names.push(Value::from(name.clone()));
        }
    }
    for name in names {
        if let Value::Array(required) = object.entry("required").or_insert_with(|| json!([]))
            && !required.contains(&name)
        {
            required.push(name);
        }
    }
}

fn convert_exclusive_bounds(object: &mut Map<String, Value>) {
    for (exclusive_key, bound_key) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if remove_boolean(object, exclusive_key) == Some(true)
            && let Some(bound) = object.shift_remove(bound_key)
        {
            object.insert(exclusive_key.into(), bound);
        }
    }
}

fn convert_tuple_items(object: &mut Map<String, Value>) {
    let additional_items = object.shift_remove("additionalItems");
    if object.get("items").is_some_and(Value::is_array)
        && let Some(items) = object.shift_remove("items")
    {
        object.insert("prefixItems".into(), items);
        if let Some(additional_items) = additional_items {
            object.insert("items".into(), additional_items);
        }
    }
}

fn convert_dependencies(object: &mut Map<String, Value>) {
    let Some(Value::Object(dependencies)) = object.shift_remove("dependencies") else { return };
    let (required, schemas): (Map<_, _>, Map<_, _>) =
        dependencies.into_iter().partition(|(_, dependency)| dependency.is_array());
    for (key, entries) in [("dependentRequired", required), ("dependentSchemas", schemas)] {
        if !entries.is_empty() {
            object.insert(key.into(), entries.into());
        }
    }
}

fn convert_nullable(object: &mut Map<String, Value>) {
    const APPLICATORS: [&str; 5] = ["$ref", "allOf", "anyOf", "oneOf", "const"];
    if !["nullable", "x-nullable"].map(|key| remove_boolean(object, key)).contains(&Some(true)) {
        return;
    }
    match object.get_mut("type") {
        Some(Value::Array(types)) if !types.contains(&"null".into()) => types.push("null".into()),
        Some(name @ Value::String(_)) if name != "null" => *name = json!([name.take(), "null"]),
        _ => {}
    }
    if let Some(Value::Array(values)) = object.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
    let constraints: Map<_, _> =
        APPLICATORS.iter().filter_map(|key| object.shift_remove_entry(*key)).collect();
    if !constraints.is_empty() {
        object.insert("anyOf".into(), json!([constraints, {"type": "null"}]));
    }
}

fn remove_boolean(object: &mut Map<String, Value>, key: &str) -> Option<bool> {
    let flag = object.get(key)?.as_bool()?;
    object.shift_remove(key);
    Some(flag)
}
