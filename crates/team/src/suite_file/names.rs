//! The names of agents and tools that checks use. A slip in one would fail a good team, or pass a bad one.

use std::collections::HashSet;

pub(super) const UNSEEN: &str =
    "an endpoint shows only its replies, so agents and tools cannot be checked on a `target`";

pub(super) struct Names {
    /// Those of the teams under test, or `None` for an endpoint.
    pub(super) known: Option<HashSet<String>>,
    /// Whether a team may have tools that are not in `known`.
    pub(super) has_servers: bool,
}

impl Names {
    pub(super) fn is_known(&self, name: &str) -> bool {
        self.known.as_ref().is_some_and(|known| known.contains(name))
    }

    /// Stricter than [`check`](Self::check), because a misspelt mock lets the real tool run.
    pub(super) fn check_mocked_tool(&self, name: &str) -> Result<(), String> {
        self.check(name)?;
        match name.split_once('/') {
            Some((server, tool)) if self.is_known(server) => Err(format!(
                "a mock has the tool's name as the model sees it; write `{tool}`, after any `prefix`"
            )),
            _ if self.has_servers || self.is_known(name) => Ok(()),
            _ => Err(format!("the team has no tool `{name}` to mock")),
        }
    }

    /// Models are never told a name with such characters, so a check of one could not match any call.
    pub(super) fn check_tool(&self, name: &str) -> Result<(), String> {
        if name.contains(|character: char| character.is_whitespace() || ",;|\"'[]{}".contains(character)) {
            return Err(format!("`{name}` is not a tool's name; write several as a list, such as `[a, b]`"));
        }
        self.check(name)
    }

    /// A name that is like none is allowed: it may be a server's tool, or belong to another team.
    pub(super) fn check(&self, name: &str) -> Result<(), String> {
        let known = self.known.as_ref().ok_or(UNSEEN)?;
        let is_slip = |known: &&String| {
            strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= usize::from(name.len() > 4)
        };
        match (!known.contains(name)).then(|| known.iter().filter(is_slip).min()).flatten() {
            Some(meant) => Err(format!("the team has no agent or tool `{name}`; did you mean `{meant}`?")),
            None => Ok(()),
        }
    }
}
