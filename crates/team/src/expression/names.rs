//! Checks the variables and fields that an expression reads against their schemas.

use serde_json::{Value, json};

use crate::yaml::describe_unknown;

static ANY_SCHEMA: Value = Value::Bool(true);
/// In a template, these are methods of any map.
const MAP_METHODS: [&str; 4] = ["get", "items", "keys", "values"];

/// The variables that an expression may read, as a [portable](consort_llm::Schema::portable) schema.
#[derive(Clone)]
pub(crate) struct Names(Value);

impl Names {
    /// Variables whose values may have any field.
    pub(crate) fn new(names: &[&str]) -> Self {
        Self(json!({"properties": names.iter().map(|name| (*name, json!({}))).collect::<Value>()}))
    }

    /// Those that [`create_variables`](super::create_variables) gives.
    pub(crate) fn for_prompt() -> Self {
        Self::new(&["context", "task", "today", "now"])
    }

    pub(crate) fn with_variable(mut self, name: &str, schema: Value) -> Self {
        self.0["properties"][name] = schema;
        self
    }

    /// The schema of the value at `path`, or which of its names is unknown.
    pub(crate) fn find_schema(&self, path: &[impl AsRef<str>]) -> Result<&Value, String> {
        let mut schema = &self.0;
        for (index, name) in path.iter().map(AsRef::as_ref).enumerate() {
            schema = match find_property(schema, name) {
                Ok(property) => property,
                Err(known) if index == 0 => return Err(describe_unknown("variable", name, &known)),
                Err(_) if MAP_METHODS.contains(&name) && index + 1 == path.len() => &ANY_SCHEMA,
                Err(known) => {
                    let parent = path[..index].iter().map(AsRef::as_ref).collect::<Vec<_>>().join(".");
                    return Err(format!("in `{parent}`, {}", describe_unknown("field", name, &known)));
                }
            };
        }
        Ok(schema)
    }
}

/// The error has the properties that `schema` has.
fn find_property<'a>(schema: &'a Value, name: &str) -> Result<&'a Value, Vec<&'a str>> {
    if let Some(property) = schema["properties"].get(name) {
        return Ok(property);
    }
    let mut known: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    if let Some(branches) = schema["anyOf"].as_array() {
        for branch in branches {
            match find_property(branch, name) {
                Ok(_) => return Ok(&ANY_SCHEMA),
                Err(names) => known.extend(names),
            }
        }
        known.sort_unstable();
        known.dedup();
        return Err(known);
    }
    let is_open = schema.get("properties").is_none() && schema["type"] != "null"
        || schema.get("additionalProperties").is_some_and(|additional| *additional != false)
        || schema.get("patternProperties").is_some()
        || schema.get("allOf").is_some();
    if is_open { Ok(&ANY_SCHEMA) } else { Err(known) }
}
