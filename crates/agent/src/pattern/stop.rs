//! Conditions that end a team's turn-taking.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::sync::Arc;

use crate::Reply;
use crate::pattern::{Session, has_word};

/// Ends a team that takes turns. Combine conditions with `|` and `&`.
///
/// It is checked after each turn, and looks only at the members' replies since the team was given
/// its task: never at the task or a tool's result. A part of an `&` stays met once it has been.
/// A [stop message](Reply::stop) ends the team whatever the condition is.
#[derive(Clone, Default)]
pub struct StopWhen(Rule);

type Predicate = dyn Fn(&[&str]) -> bool + Send + Sync;

#[derive(Clone, Default)]
enum Rule {
    #[default]
    Never,
    Mentions(String),
    Says(String),
    MaxMessages(usize),
    Tokens(u64),
    Custom(String, Arc<Predicate>),
    Any(Vec<Rule>),
    All(Vec<Rule>),
}

impl StopWhen {
    /// A reply has this text, in this case, and not as part of a longer word.
    pub fn mentions(text: &str) -> Self {
        Self(Rule::Mentions(text.to_owned()))
    }

    /// A whole reply, trimmed, is this text.
    pub fn says(text: &str) -> Self {
        Self(Rule::Says(text.trim().to_owned()))
    }

    /// There have been this many replies.
    pub fn max_messages(count: usize) -> Self {
        Self(Rule::MaxMessages(count))
    }

    /// The replies have used this many tokens, as far as their models report them.
    pub fn tokens(count: u64) -> Self {
        Self(Rule::Tokens(count))
    }

    /// `predicate` accepts the replies so far, oldest first. `name` becomes the stop reason.
    pub fn custom(name: &str, predicate: impl Fn(&[&str]) -> bool + Send + Sync + 'static) -> Self {
        Self(Rule::Custom(name.to_owned(), Arc::new(predicate)))
    }

    /// For patterns: the name of the condition that is met, once `latest` is added to the session.
    pub fn met(&self, session: &Session, latest: Option<&Reply>) -> Option<String> {
        if latest.is_some_and(|reply| reply.stops) {
            return Some("stop_message".to_owned());
        }
        if matches!(self.0, Rule::Never) {
            return None;
        }
        let replies: Vec<_> =
            session.replies.iter().chain(latest.map(|reply| &reply.text)).map(String::as_str).collect();
        // Had an earlier reply been enough, the team would have stopped then.
        let new_replies = if latest.is_some() { &replies[replies.len() - 1..] } else { &replies[..] };
        self.0.met(
            &replies,
            new_replies,
            session.tokens.saturating_add(latest.map_or(0, |reply| reply.tokens)),
        )
    }

    pub(crate) fn list_problems(&self) -> Vec<&'static str> {
        self.0.list_problems()
    }
}

impl Rule {
    fn met(&self, replies: &[&str], new_replies: &[&str], tokens: u64) -> Option<String> {
        let (name, is_met) = match self {
            Self::Never => return None,
            Self::Mentions(text) => ("mentions", new_replies.iter().any(|reply| has_word(reply, text))),
            Self::Says(text) => ("says", new_replies.iter().any(|reply| reply.trim() == text)),
            Self::MaxMessages(count) => ("max_messages", replies.len() >= *count),
            Self::Tokens(count) => ("tokens", tokens >= *count),
            Self::Custom(name, predicate) => (&**name, predicate(replies)),
            Self::Any(rules) => return rules.iter().find_map(|rule| rule.met(replies, new_replies, tokens)),
            Self::All(rules) => {
                let names: Option<Vec<_>> =
                    rules.iter().map(|rule| rule.met(replies, replies, tokens)).collect();
                return names.map(|names| names.join(" & "));
            }
        };
        is_met.then(|| name.to_owned())
    }

    fn list_problems(&self) -> Vec<&'static str> {
        match self {
            Self::Mentions(text) | Self::Says(text) if text.trim().is_empty() => {
                vec!["a stop condition's text is empty"]
            }
            Self::MaxMessages(0) | Self::Tokens(0) => vec!["a stop condition's count is 0"],
            Self::Any(rules) | Self::All(rules) => rules.iter().flat_map(Self::list_problems).collect(),
            _ => Vec::new(),
        }
    }
}

impl BitOr for StopWhen {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(Rule::Any(vec![self.0, other.0]))
    }
}

impl BitAnd for StopWhen {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(Rule::All(vec![self.0, other.0]))
    }
}

impl fmt::Debug for StopWhen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StopWhen").finish_non_exhaustive()
    }
}
