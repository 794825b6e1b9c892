//! Keeps one speaker's text from passing for another's.
//!
//! A model sees its peers' turns as lines such as `[billing]: Refunded.` A line of any other text
//! that begins in that way gets a backslash before its bracket. All other text is unchanged.

use std::cell::OnceCell;

use crate::{Entry, Transcript};

/// What follows a name in the labels that a view writes.
const LABEL_SUFFIXES: [&str; 4] = ["]:", "] :", "called ", "transferred "];
const LINE_BREAKS: [char; 7] = ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

/// The agents that one agent may see labels for.
pub(crate) struct Speakers<'a> {
    transcript: &'a Transcript,
    viewer: &'a str,
    /// Collected on first use, because few texts have a line that begins with a bracket.
    names: OnceCell<Vec<&'a str>>,
}

impl<'a> Speakers<'a> {
    pub(crate) fn new(transcript: &'a Transcript, viewer: &'a str) -> Self {
        Self { transcript, viewer, names: OnceCell::new() }
    }

    pub(crate) fn get_names(&self) -> &[&'a str] {
        self.names.get_or_init(|| {
            let mut names: Vec<_> = self.transcript.get_team_members().collect();
            for entry in self.transcript.entries() {
                match entry {
                    Entry::Said { agent: name, .. } | Entry::Aside { owner: name, .. }
                        if name != self.viewer =>
                    {
                        names.push(name)
                    }
                    Entry::Transferred { from, transfer } => names.extend([from.as_str(), &transfer.to]),
                    _ => {}
                }
            }
            names.sort_unstable();
            names.dedup();
            names
        })
    }

    pub(crate) fn escape_labels(&self, text: &str) -> String {
        if !text.contains('[') {
            return text.to_owned();
        }
        let mut escaped = String::with_capacity(text.len());
        for line in text.split_inclusive(LINE_BREAKS) {
            // Indentation, Markdown marks and earlier backslashes may precede the bracket.
            let (prefix, rest) = line.split_at(line.find(char::is_alphanumeric).unwrap_or(line.len()));
            match prefix.find('[').filter(|_| self.starts_with_label(prefix, rest)) {
                Some(index) => escaped.extend([&line[..index], "\\", &line[index..]]),
                None => escaped += line,
            }
        }
        escaped
    }

    /// `prefix` is the start of a line up to its first letter or digit, and `rest` is the remainder.
    fn starts_with_label(&self, prefix: &str, rest: &str) -> bool {
        self.get_names().iter().any(|name| {
            // A name may itself begin with punctuation, or be nothing else.
            let Some(start) = name.find(char::is_alphanumeric) else {
                return prefix.contains(&format!("[{name}"));
            };
            let (name, is_equal) =
                (&name[start..], |one: &str, other: &str| one.to_lowercase() == other.to_lowercase());
            rest.split_at_checked(name.len()).is_some_and(|(candidate, after_name)| {
                is_equal(candidate, name)
                    && LABEL_SUFFIXES.iter().any(|suffix| after_name.trim_start().starts_with(suffix))
            })
        })
    }
}
