//! The subset of JSON Schema that most model servers understand.

use serde_json::{Map, Value, json};

use super::walk::{get_subschemas, has_type, resolve_reference};

/// Nested references can double a schema's size at each level.
const MAX_INLINED_REFERENCES: u32 = 1000;
/// Bounds the recursion over a long chain of references.
const MAX_REFERENCE_DEPTH: usize = 16;
/// Keywords that constrain nothing, and that some servers reject.
const ANNOTATIONS: [&str; 9] =
    ["$comment", "$defs", "$id", "components", "definitions", "discriminator", "externalDocs", "id", "xml"];

/// `root` is a 2020-12 schema. Every `$ref` in the result points into its top-level `$defs`.
pub(super) fn build_portable_schema(root: &Value) -> Value {
    let mut builder = PortableBuilder {
        root,
        reference_stack: vec!["#".to_owned()],
        remaining_inlines: MAX_INLINED_REFERENCES,
        retained_references: Vec::new(),
    };
    let mut schema = root.clone();
    builder.rewrite_schema(&mut schema);

    let mut definitions = Map::new();
    while let Some((reference, name)) = builder.retained_references.get(definitions.len()).cloned() {
        let mut definition = resolve_reference(root, &reference).cloned().unwrap_or_default();
        builder.reference_stack = vec![reference];
        builder.rewrite_schema(&mut definition);
        definitions.insert(name, definition);
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    schema
}

struct PortableBuilder<'a> {
    root: &'a Value,
    /// The references that are being inlined, outermost first.
    reference_stack: Vec<String>,
    remaining_inlines: u32,
    /// The references that could not be inlined, each with its name in `$defs`.
    retained_references: Vec<(String, String)>,
}

impl PortableBuilder<'_> {
    fn rewrite_schema(&mut self, schema: &mut Value) {
        let Value::Object(object) = schema else { return };
        let reference = object.get("$ref").and_then(Value::as_str).map(String::from);
        let target = reference.as_ref().and_then(|reference| resolve_reference(self.root, reference));
        if let (Some(reference), Some(target)) = (reference, target) {
            if self.can_inline(&reference) {
                object.shift_remove("$ref");
                for (keyword, value) in target.as_object().into_iter().flatten() {
                    object.entry(keyword).or_insert_with(|| value.clone());
                }
                self.remaining_inlines -= 1;
                self.reference_stack.push(reference);
                self.rewrite_schema(schema);
                self.reference_stack.pop();
                return;
            }
            object.insert("$ref".into(), self.retain_reference(reference).into());
        }

        object.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()) && !keyword.starts_with("x-"));
        for (keyword, value) in object.iter_mut() {
            for subschema in get_subschemas(keyword, value) {
                // Ollama and Gemini require an object here.
                if *subschema == true && keyword != "additionalProperties" {
                    *subschema = json!({});
                }
                self.rewrite_schema(subschema);
            }
        }
        merge_all_of(object);
        simplify_keywords(object);
    }

    fn can_inline(&self, reference: &str) -> bool {
        self.remaining_inlines > 0
            && self.reference_stack.len() <= MAX_REFERENCE_DEPTH
            && !self.reference_stack.iter().any(|open| open == reference)
            && !self.retained_references.iter().any(|(retained, _)| retained == reference)
    }

    /// Returns the pointer that replaces `reference`.
    fn retain_reference(&mut self, reference: String) -> String {
        let index = self.retained_references.iter().position(|(known, _)| *known == reference);
        let index = index.unwrap_or_else(|| {
            let last_segment = reference.rsplit('/').next().unwrap_or_default();
            let mut name: String = last_segment.chars().filter(char::is_ascii_alphanumeric).collect();
            if name.is_empty() || self.retained_references.iter().any(|(_, known)| *known == name) {
                name = format!("{name}_{}", self.retained_references.len());
            }
            self.retained_references.push((reference, name));
            self.retained_references.len() - 1
        });
        format!("#/$defs/{}", self.retained_references[index].1)
    }
}

/// OpenAPI generators use `allOf` for inheritance and to annotate a reference. Branches that
/// conflict are left as they are.
fn merge_all_of(object: &mut Map<String, Value>) {
    let Some(Value::Array(branches)) = object.get("allOf") else { return };
    let mut merged = object.clone();
    merged.shift_remove("allOf");
    for branch in branches {
        let Some(branch) = branch.as_object() else { return };
        for (keyword, value) in branch {
            match (keyword.as_str(), merged.entry(keyword).or_insert_with(|| value.clone()), value) {
                ("properties", Value::Object(properties), Value::Object(added)) => {
                    properties.extend(added.clone())
                }
                ("required", Value::Array(names), Value::Array(added)) => {
                    let new_names: Vec<_> =
                        added.iter().filter(|name| !names.contains(name)).cloned().collect();
                    names.extend(new_names);
                }
                ("title" | "description" | "example" | "examples" | "default", ..) => {}
                (_, existing, _) if existing == value => {}
                _ => return,
            }
        }
    }
    *object = merged;
}

pub(super) fn replace_one_of(object: &mut Map<String, Value>) {
    if !object.contains_key("anyOf")
        && let Some(choices) = object.shift_remove("oneOf")
    {
        object.insert("anyOf".into(), choices);
    }
}

fn simplify_keywords(object: &mut Map<String, Value>) {
    replace_one_of(object);
    if let Some(value) = object.shift_remove("const") {
        object.insert("enum".into(), json!([value]));
    }
    let is_numeric =
        |format: &str| ["int", "uint", "float", "double"].iter().any(|name| format.starts_with(name));
    if object.get("format").and_then(Value::as_str).is_some_and(is_numeric) {
        object.shift_remove("format");
    }
    if has_type(object, "array") {
        object.entry("items").or_insert_with(|| json!({}));
    }
}
