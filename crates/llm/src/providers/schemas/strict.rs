//! OpenAI holds a reply to its schema only if the schema keeps to a strict subset.

use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

use crate::schema::walk::has_type;

const UNSUPPORTED: &[&str] = &[
    "allOf",
    "not",
    "if",
    "oneOf",
    "default",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "minProperties",
    "maxProperties",
    "uniqueItems",
    "contains",
    "prefixItems",
    "unevaluatedProperties",
];

/// The schema with its objects closed, or `None` if no strict schema allows the same answers.
pub(super) fn strict(schema: &Value) -> Option<Value> {
    let mut fits = schema["type"] == "object" && schema.get("anyOf").is_none();
    let mut schema = schemars::Schema::try_from(schema.clone()).ok()?;
    RecursiveTransform(|schema: &mut schemars::Schema| {
        let Some(object) = schema.as_object_mut() else {
            fits &= schema.as_bool() == Some(false);
            return;
        };
        fits &= ["type", "anyOf", "$ref"].iter().any(|key| object.contains_key(*key));
        fits &= !UNSUPPORTED.iter().any(|key| object.contains_key(*key));
        fits &= !object.contains_key("$ref") || object.len() == 1;
        fits &= !has_type(object, "array") || object.contains_key("items");
        if has_type(object, "object") {
            let required = object.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            let properties = object.get("properties").and_then(Value::as_object);
            fits &= properties
                .is_some_and(|all| all.keys().all(|name| required.iter().any(|required| required == name)));
            fits &= *object.entry("additionalProperties").or_insert(false.into()) == false;
        }
    })
    .transform(&mut schema);
    fits.then(|| schema.to_value())
}
