use consort_agent::AgentHandle;

use super::reader::{AgentResolver, TeamReader};
use super::{fanout, graph, handoff, turns};
use crate::team_file::guard::read_guard;
use crate::yaml::{Item, set_if_given};

type ReadPattern = for<'a> fn(&mut TeamReader<'a, '_>) -> Option<AgentHandle>;

/// The first is the default.
const PATTERNS: &[(&str, ReadPattern)] = &[
    ("handoff", handoff::read_handoff),
    ("swarm", handoff::read_swarm),
    ("router", handoff::read_router),
    ("hierarchy", handoff::read_hierarchy),
    ("sequence", turns::read_sequence),
    ("round_robin", turns::read_round_robin),
    ("random", turns::read_random),
    ("manual", turns::read_manual),
    ("blackboard", turns::read_blackboard),
    ("supervisor", turns::read_supervisor),
    ("parallel", fanout::read_parallel),
    ("ensemble", fanout::read_ensemble),
    ("map_reduce", fanout::read_map_reduce),
    ("graph", graph::read_graph),
];

/// An agent's name, or an inline team. That must have a `name`, unless there is a `default_name`.
pub(crate) fn read_member<'a>(
    item: Item<'a>,
    default_name: Option<&'a str>,
    agents: &dyn AgentResolver<'a>,
) -> Option<AgentHandle> {
    if !item.is_map() {
        return agents.resolve_name(item);
    }
    let mut fields = item.fields()?;
    let name = if default_name.is_some() { fields.get("name") } else { fields.require("name") };
    let name = name.and_then(Item::text).or(default_name).unwrap_or("team");
    let description = fields.get("description").and_then(Item::text);
    let guard = fields.get("guard").and_then(|item| {
        let mut fields = item.fields()?;
        let model = agents.resolve_model(item, fields.get("model"));
        read_guard(&mut fields).zip(model)
    });
    let names: Vec<_> = PATTERNS.iter().map(|(name, _)| *name).collect();
    let pattern = fields.get("pattern").map_or(Some(names[0]), |item| item.read_choice("pattern", &names));

    let mut reader = TeamReader {
        name,
        fields,
        agents,
        member_names: None,
        node_items: Vec::new(),
        problems_before: item.get_problem_count(),
    };
    let Some((pattern, read)) = PATTERNS.iter().find(|(name, _)| Some(*name) == pattern) else {
        reader.fields.get("agents").map(|_| reader.read_members());
        reader.fields.skip_unknown_key_check();
        return None;
    };
    let team = agents.descend(item, 1, &mut || read(&mut reader));
    if let Some(stop) = reader.fields.take_unasked("stop_when") {
        stop.fail::<()>(format_args!("`stop_when` ends teams that take turns, and a `{pattern}` does not"));
    }
    let team = set_if_given(team?, guard, |team, (guard, model)| team.guarded(guard, model));
    Some(set_if_given(team, description, AgentHandle::described))
}
