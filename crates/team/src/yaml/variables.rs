//! Expands `${VAR}` in the values that name models and servers. Prompts and commands are left as written.

use serde_json::Value;

use super::tree::{Kind, Node};
use super::{Document, FileError, Problem};

/// `*` matches any key, and a path covers everything below it.
const EXPANDED_PATHS: &[&[&str]] = &[
    &["model"],
    &["user_model"],
    &["judge_model"],
    &["target"],
    &["models"],
    &["agents", "*", "model"],
    &["mcp", "*", "url"],
    &["tools", "*", "base_url"],
];
/// Headers are expanded when a request is sent, so that loading a file needs no secret.
/// `api_key_env` is a name that errors print, so expanding it would reveal the key.
const SKIPPED_PATHS: &[&[&str]] =
    &[&["models", "*", "token_command"], &["models", "*", "headers"], &["models", "*", "api_key_env"]];

impl Document {
    /// For team and suite files. Any problem ends the reading, because it would cause others.
    pub(crate) fn expand_variables(mut self) -> Result<Self, FileError> {
        let mut problems = Vec::new();
        expand_node(&mut self.root, &mut Vec::new(), &self.text, &mut problems);
        if problems.is_empty() { Ok(self) } else { Err(FileError { path: self.path, problems }) }
    }

    /// The results of all expansions. With the file's text, they determine what it describes.
    pub(crate) fn join_expanded_values(&self) -> String {
        fn join_values(node: &Node) -> String {
            match &node.value {
                Kind::Scalar(_) => String::new(),
                Kind::Expanded { text, .. } => format!("\n{text}"),
                Kind::List(items) => items.iter().map(join_values).collect(),
                Kind::Map(entries) => entries.iter().map(|(_, value)| join_values(value)).collect(),
            }
        }
        join_values(&self.root)
    }
}

fn expand_node(node: &mut Node, path: &mut Vec<String>, source: &str, problems: &mut Vec<Problem>) {
    let covers = |pattern: &&[&str], path: &[String]| {
        pattern.len() <= path.len()
            && pattern.iter().zip(path).all(|(expected, key)| *expected == "*" || expected == key)
    };
    // A team can be at any depth.
    let is_guard_model = matches!(&path[..], [.., parent, key] if parent == "guard" && key == "model");
    match &mut node.value {
        _ if SKIPPED_PATHS.iter().any(|pattern| covers(pattern, path)) => {}
        Kind::List(items) => items.iter_mut().for_each(|item| expand_node(item, path, source, problems)),
        Kind::Map(entries) => {
            for (key, value) in entries {
                let name = if let Kind::Scalar(Value::String(name)) = &key.value {
                    name.clone()
                } else {
                    String::new()
                };
                path.push(name);
                expand_node(value, path, source, problems);
                path.pop();
            }
        }
        Kind::Scalar(Value::String(template))
            if template.contains('$')
                && (is_guard_model || EXPANDED_PATHS.iter().any(|pattern| covers(pattern, path))) =>
        {
            match consort_llm::expand_variables(template) {
                Ok(text) => {
                    let number_or_boolean = serde_json::from_str(&text)
                        .ok()
                        .filter(|value: &Value| value.is_number() || value.is_boolean());
                    let written =
                        node.defined.span().byte_offset().and_then(|offset| source.get(offset as usize..));
                    let is_quoted = written.is_some_and(|written| written.starts_with(['"', '\'']));
                    node.value = Kind::Expanded {
                        value: number_or_boolean.unwrap_or_else(|| text.clone().into()),
                        text,
                        is_quoted,
                    };
                }
                Err(message) => problems.push(Problem::new(Some(node.defined), message)),
            }
        }
        _ => {}
    }
}
