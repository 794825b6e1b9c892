use std::fmt;

use serde_json::{Map, Value};

const SECRET_NAME_SUFFIXES: [&str; 6] = ["_key", "apikey", "token", "secret", "password", "_pat"];
const PLACEHOLDER: &str = "[redacted]";
/// Shorter values, such as the placeholder key `x`, would match ordinary text.
const MIN_SECRET_BYTES: usize = 6;

/// Removes known secrets from text that a server or a child process produced.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a secret which contains another is replaced whole.
    secrets: Vec<String>,
}

impl Redactor {
    /// A redactor for every environment variable whose name [suggests a secret](Self::is_secret_name).
    pub fn from_environment() -> Self {
        let mut redactor = Self::default();
        for (name, value) in std::env::vars_os() {
            if Self::is_secret_name(&name.to_string_lossy()) {
                redactor.add_secret(&value.to_string_lossy());
            }
        }
        redactor
    }

    /// Whether the last word of a variable's or a field's name is one such as `KEY` or `TOKEN`.
    pub fn is_secret_name(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        SECRET_NAME_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    }

    /// Registers the strings in `fields`, at any depth, whose key suggests a secret.
    pub fn add_secret_fields(&mut self, fields: &Map<String, Value>) {
        for (key, value) in fields {
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match item {
                    Value::String(text) if Self::is_secret_name(key) => self.add_secret(text),
                    Value::Object(nested) => self.add_secret_fields(nested),
                    _ => {}
                }
            }
        }
    }

    /// Registers `secret` and each word in it, so that `Bearer TOKEN` also covers `TOKEN`.
    pub fn add_secret(&mut self, secret: &str) {
        let words = secret.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("bearer"));
        let candidates = [secret.trim()].into_iter().chain(words);
        self.secrets.extend(candidates.filter(|text| text.len() >= MIN_SECRET_BYTES).map(String::from));
        self.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        self.secrets.dedup();
    }

    /// Returns `text` with every registered secret replaced by `[redacted]`.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, PLACEHOLDER))
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}
