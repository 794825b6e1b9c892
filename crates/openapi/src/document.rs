//! Parses a document, and follows its references.

use std::fmt;

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_REFERENCE_CHAIN: usize = 32;
const MAX_YAML_NODES: usize = 20_000_000;

/// Why a document gives no tools.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidDocument(pub(crate) String);

pub(crate) fn parse_document(text: &str) -> Result<Value, String> {
    let document: Value = if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|error| format!("the document is not valid JSON: {error}"))?
    } else {
        let mut options = serde_saphyr::Options::default();
        // So that `no` and `on` are words, as in YAML 1.2.
        options.strict_booleans = true;
        options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
        if let Some(budget) = &mut options.budget {
            (budget.max_nodes, budget.max_events) = (MAX_YAML_NODES, MAX_YAML_NODES);
            budget.enforce_alias_anchor_ratio = false;
        }
        serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| format!("the document is not valid YAML: {}", error.without_snippet()))?
    };
    // In YAML, `3.1` is a number.
    if document["openapi"].to_string().trim_start_matches('"').starts_with("3.") {
        Ok(document)
    } else if document.get("swagger").is_some() {
        Err("the document is Swagger 2.0; convert it to OpenAPI 3".into())
    } else {
        Err("the document has no `openapi: 3.x`, so it is not OpenAPI 3".into())
    }
}

/// Nothing is fetched, so a document cannot cause a request or read another file.
pub(crate) fn resolve_reference<'a>(document: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let pointer = reference
        .strip_prefix('#')
        .ok_or_else(|| format!("`{reference}` is in another file; bundle the document into one"))?;
    document
        .pointer(&percent_decode_str(pointer).decode_utf8_lossy())
        .ok_or_else(|| format!("`{reference}` is not in the document"))
}

/// `value` itself, unless it is a `$ref`.
pub(crate) fn follow_references<'a>(document: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..MAX_REFERENCE_CHAIN {
        match value["$ref"].as_str() {
            Some(reference) => value = resolve_reference(document, reference)?,
            None => return Ok(value),
        }
    }
    Err(format!("{} refers to itself", value["$ref"]))
}

impl fmt::Display for InvalidDocument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidDocument {}
