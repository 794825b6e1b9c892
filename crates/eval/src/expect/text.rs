//! Compares text as a reader sees it, whichever code points spell it.

use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_compatible;

/// NFKC, with ASCII quotes and dashes, and without invisible characters. `²` and `½` stay, because
/// NFKC would merge them with the digits before them.
pub(super) fn normalize_characters(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let mut normalized = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2018}'..='\u{201b}' | '\u{2bc}' | '\u{2032}' | '\u{b4}' => normalized.push('\''),
            '\u{201c}'..='\u{201f}' | '\u{2033}' => normalized.push('"'),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => normalized.push('-'),
            '\u{ad}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{fe0e}'
            | '\u{fe0f}'
            | '\u{feff}' => {}
            _ if character.is_numeric() && !('０'..='９').contains(&character) => {
                normalized.push(character)
            }
            _ => decompose_compatible(character, |part| normalized.push(part)),
        }
    }
    normalized.nfc().collect()
}

/// Also replaces each run of white space with one space.
pub(super) fn normalize_text(text: &str) -> String {
    let (mut characters, mut follows_space) = (normalize_characters(text), false);
    characters.retain(|character| {
        !(std::mem::replace(&mut follows_space, character.is_whitespace()) && follows_space)
    });
    characters.replace(char::is_whitespace, " ")
}

/// As [`normalize_text`], in one letter case. Upper case makes `ß` equal to `ss`, and `ς` to `σ`.
pub(super) fn fold_text(text: &str) -> String {
    normalize_text(text).to_uppercase().replace('İ', "I")
}

/// A regular expression that matches text as it was written, or once both are normalised.
pub(crate) struct TextPattern {
    original: Regex,
    normalized: Regex,
}

impl TextPattern {
    /// The error is a whole sentence.
    pub(super) fn compile(expression: &str) -> Result<Self, String> {
        let original = Regex::new(expression).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("`{expression}` is not a regular expression: {cause}")
        })?;
        // Escaped, because a full-width bracket or a dash would otherwise become an operator.
        let normalize_character = |character: char| match character.is_ascii() {
            true => character.to_string(),
            false => regex::escape(&normalize_characters(&character.to_string())),
        };
        let normalized: String = expression.nfc().map(normalize_character).collect();
        let normalized = (normalized != expression).then(|| Regex::new(&normalized).ok()).flatten();
        Ok(Self { normalized: normalized.unwrap_or_else(|| original.clone()), original })
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.original.is_match(text) || self.normalized.is_match(&normalize_characters(text))
    }
}
