//! Copies schemas out of a document, with the definitions that they refer to.

use std::collections::HashMap;

use consort_llm::Schema;
use serde_json::{Map, Value};

use crate::document::{follow_references, resolve_reference};

/// These cost tokens in each request, or refer to the rest of the document.
const OMITTED_KEYWORDS: [&str; 7] =
    ["$id", "$schema", "discriminator", "example", "examples", "externalDocs", "xml"];

pub(crate) struct SchemaExtractor<'a> {
    document: &'a Value,
    /// By reference, the name under `$defs`.
    definition_names: HashMap<String, String>,
    /// The definitions that are still to be copied.
    pending: Vec<(String, &'a Value)>,
}

impl<'a> SchemaExtractor<'a> {
    pub(crate) fn new(document: &'a Value) -> Self {
        Self { document, definition_names: HashMap::new(), pending: Vec::new() }
    }

    /// `root` holds parts of the document. The result has its own `$defs`.
    pub(crate) fn extract_schema(mut self, mut root: Value) -> Result<Value, String> {
        self.rewrite_schema(&mut root)?;
        let mut definitions = Map::new();
        while let Some((name, definition)) = self.pending.pop() {
            let mut definition = definition.clone();
            self.rewrite_schema(&mut definition)?;
            definitions.insert(name, definition);
        }
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        Ok(root)
    }

    fn rewrite_schema(&mut self, schema: &mut Value) -> Result<(), String> {
        let Value::Object(object) = schema else { return Ok(()) };
        object
            .retain(|keyword, _| !OMITTED_KEYWORDS.contains(&keyword.as_str()) && !keyword.starts_with("x-"));
        self.remove_read_only_properties(object);
        if let Some(Value::String(reference)) = object.get_mut("$ref") {
            *reference = format!("#/$defs/{}", self.add_definition(reference)?);
        }
        Schema::list_subschemas(object).try_for_each(|subschema| self.rewrite_schema(subschema))
    }

    /// The server sets them, so a request must not have them, even if they are required.
    fn remove_read_only_properties(&self, object: &mut Map<String, Value>) {
        let Some(Value::Object(properties)) = object.get_mut("properties") else { return };
        let mut removed_names = Vec::new();
        properties.retain(|name, property| {
            let is_read_only = property["readOnly"] == true
                || follow_references(self.document, property).is_ok_and(|target| target["readOnly"] == true);
            if is_read_only {
                removed_names.push(Value::from(name.as_str()));
            }
            !is_read_only
        });
        if let Some(Value::Array(required)) = object.get_mut("required") {
            required.retain(|name| !removed_names.contains(name));
        }
    }

    fn add_definition(&mut self, reference: &str) -> Result<String, String> {
        if let Some(name) = self.definition_names.get(reference) {
            return Ok(name.clone());
        }
        let last_segment = reference.rsplit('/').next().unwrap_or_default();
        let stem: String = last_segment.chars().filter(char::is_ascii_alphanumeric).collect();
        let name = format!("{stem}_{}", self.definition_names.len());
        self.pending.push((name.clone(), resolve_reference(self.document, reference)?));
        self.definition_names.insert(reference.to_owned(), name.clone());
        Ok(name)
    }
}
