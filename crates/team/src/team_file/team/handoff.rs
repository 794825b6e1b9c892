//! The patterns in which control moves.

use consort_agent::AgentHandle;
use consort_handoff::{Handoff, Hierarchy, Router, Swarm, Tree};

use super::reader::{AgentResolver, TeamReader};
use crate::yaml::{Item, set_if_given};

/// Reads the settings that these two builders have under the same names.
macro_rules! read_relay_settings {
    ($builder:ident, $reader:ident) => {{
        let (members, entry, connections) =
            ($reader.read_members(), $reader.read_member_name("entry"), read_connections($reader));
        let (max_turns, stop) = ($reader.count("max_turns"), $reader.stop_when());
        members.map(|members| {
            let team =
                set_if_given($builder::new($reader.name, members).stop_when(stop), entry, $builder::entry);
            let team = set_if_given(team, max_turns, $builder::max_turns);
            connections.into_iter().fold(team, |team, (from, to, description)| match to.zip(description) {
                Some((to, description)) => team.connect_when(from, to, description),
                None => team.connect(from, to),
            })
        })
    }};
}

pub(super) fn read_handoff(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let team = read_relay_settings!(Handoff, reader)?;
    reader.build(|| team.build())
}

pub(super) fn read_swarm(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (team, triggers) = (read_relay_settings!(Swarm, reader), reader.read_pairs("triggers", "text"));
    let team = triggers.into_iter().fold(team?, |team, (text, to)| team.trigger(text, to));
    reader.build(|| team.build())
}

pub(super) fn read_router(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (members, rules, default) =
        (reader.read_members(), reader.read_pairs("rules", "match"), reader.read_member_name("default"));
    let router = reader.fields.get("router").and_then(|item| reader.agents.resolve_name(item));
    let team = set_if_given(Router::new(reader.name, members?), router, Router::by_agent);
    let team = rules.into_iter().fold(team, |team, (expression, to)| team.rule(expression, to));
    reader.build(|| set_if_given(team, default, Router::default).build())
}

pub(super) fn read_hierarchy(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (root, max_depth) = (
        reader.fields.require("root").and_then(|root| read_tree(root, reader.agents)),
        reader.count("max_depth"),
    );
    let team = set_if_given(Hierarchy::new(reader.name, root?), max_depth, Hierarchy::max_depth);
    reader.build(|| team.build())
}

fn read_tree<'a>(item: Item<'a>, agents: &dyn AgentResolver<'a>) -> Option<Tree> {
    let mut fields = item.fields()?;
    let agent = fields.require("agent").and_then(|agent| agents.resolve_member(agent));
    let tags = fields.get("tags").and_then(|tags| tags.read_each(Item::text)).unwrap_or_default();
    let children = fields
        .get("children")
        .map_or(Some(Vec::new()), |children| children.read_each(|child| read_tree(child, agents)));
    Some(children?.into_iter().fold(Tree::new(agent?).tags(tags), Tree::child))
}

/// From whom, to whom if anyone, and in what words.
type Connection<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

fn read_connections<'a>(reader: &mut TeamReader<'a, '_>) -> Vec<Connection<'a>> {
    let Some(entries) = reader.fields.get("connections").and_then(Item::read_entries) else {
        return Vec::new();
    };
    // Even an empty map says that only what is listed is connected.
    let mut connections =
        Vec::from_iter(reader.member_names.iter().flatten().next().map(|first| (*first, None, None)));
    for (from, targets) in entries {
        let from = reader.member_name(from);
        for target in
            Some(targets).filter(|targets| !targets.is_null()).and_then(Item::list).unwrap_or_default()
        {
            let (to, description) = match target.is_map().then(|| target.fields()).flatten() {
                Some(mut fields) => (fields.require("to"), fields.get("description").and_then(Item::text)),
                None => (Some(target), None),
            };
            let to = to.and_then(|to| reader.member_name(to));
            connections.extend(from.map(|from| (from, to, description)));
        }
    }
    connections
}
