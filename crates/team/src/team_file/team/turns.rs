//! The patterns in which agents take turns.

use consort_agent::{AgentHandle, Sequence};
use consort_turns::{Blackboard, Manual, Random, RoundRobin, Supervisor};

use super::reader::TeamReader;
use crate::yaml::{Item, set_if_given};

/// Reads the members, the stop condition and the one limit of these builders.
macro_rules! read_turn_settings {
    ($builder:ident, $limit:ident, $reader:ident) => {{
        let (members, limit, stop) =
            ($reader.read_members(), $reader.count(stringify!($limit)), $reader.stop_when());
        set_if_given($builder::new($reader.name, members?).stop_when(stop), limit, $builder::$limit)
    }};
}

pub(super) fn read_sequence(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (members, stop) = (reader.read_members(), reader.stop_when());
    let team = Sequence::new(reader.name, members?).stop_when(stop);
    reader.build(|| team.build())
}

pub(super) fn read_round_robin(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let team = read_turn_settings!(RoundRobin, max_turns, reader);
    reader.build(|| team.build())
}

pub(super) fn read_random(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let seed = reader.fields.get("seed").and_then(Item::read_integer);
    let team = read_turn_settings!(Random, max_turns, reader);
    reader.build(|| set_if_given(team, seed, Random::seed).build())
}

pub(super) fn read_manual(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let team = read_turn_settings!(Manual, max_turns, reader);
    reader.build(|| team.build())
}

pub(super) fn read_blackboard(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let team = read_turn_settings!(Blackboard, max_rounds, reader);
    reader.build(|| team.build())
}

pub(super) fn read_supervisor(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (workers, rules, max_rounds, stop) = (
        reader.read_members(),
        reader.read_pairs("rules", "match"),
        reader.count("max_rounds"),
        reader.stop_when(),
    );
    let supervisor = reader.agents.resolve_name(reader.fields.require("supervisor")?)?;
    let team = Supervisor::new(reader.name, supervisor, workers?).stop_when(stop);
    let team = rules.into_iter().fold(team, |team, (expression, to)| team.rule(expression, to));
    reader.build(|| set_if_given(team, max_rounds, Supervisor::max_rounds).build())
}
