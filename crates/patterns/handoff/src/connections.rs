//! Who may pass control to whom.

use std::collections::HashMap;
use std::sync::Arc;

use consort_agent::pattern::Team;
use consort_agent::{AgentHandle, HandoffTarget};

#[derive(Debug, Default)]
pub(crate) struct Connections {
    /// `None` until any are declared.
    declared: Option<Vec<Connection>>,
    entry: Option<String>,
}

#[derive(Debug)]
struct Connection {
    from: String,
    to: Option<String>,
    description: Option<String>,
}

impl Connections {
    pub(crate) fn enter_at(&mut self, member: &str) {
        self.entry = Some(member.to_owned());
    }

    /// Without `to`, says only that connections are declared, and that `from` must be a member.
    pub(crate) fn add(&mut self, from: &str, to: Option<&str>, description: Option<&str>) {
        let connection = Connection {
            from: from.to_owned(),
            to: to.map(Into::into),
            description: description.map(Into::into),
        };
        self.declared.get_or_insert_default().push(connection);
    }

    pub(crate) fn entry(&self, team: &mut Team) -> String {
        let named = self.entry.as_ref().and_then(|name| team.member(name, "`entry`"));
        named.as_ref().or(team.members().first()).map(AgentHandle::name).unwrap_or_default().to_owned()
    }

    /// Each member with its exits. If none are declared, `all_to_all` decides.
    pub(crate) fn exits(
        &self,
        team: &mut Team,
        all_to_all: bool,
    ) -> Vec<(AgentHandle, Arc<[HandoffTarget]>)> {
        let mut declared: HashMap<&str, Vec<HandoffTarget>> = HashMap::new();
        for Connection { from, to, description } in self.declared.iter().flatten() {
            team.member(from, "a connection");
            team.require(to.as_ref() != Some(from), format_args!("`{from}` is connected to itself"));
            let to = to.as_ref().and_then(|to| team.member(to, "a connection"));
            let exit = to
                .map(|to| HandoffTarget::new(to.name(), description.as_deref().unwrap_or(to.description())));
            declared.entry(from).or_default().extend(exit);
        }
        let members = team.members().to_vec();
        let everyone: Vec<_> =
            members.iter().map(|member| HandoffTarget::new(member.name(), member.description())).collect();
        let all_to_all = all_to_all && self.declared.is_none();
        for exits in declared.values().chain(all_to_all.then_some(&everyone)) {
            team.require_distinct(exits);
        }
        let exits_of = |member: AgentHandle| {
            let exits = match all_to_all {
                true => everyone.iter().filter(|exit| exit.to != member.name()).cloned().collect(),
                false => declared.get(member.name()).cloned().unwrap_or_default().into(),
            };
            (member, exits)
        };
        members.into_iter().map(exits_of).collect()
    }
}
