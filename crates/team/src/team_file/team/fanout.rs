//! The patterns in which agents run at once.

use consort_agent::AgentHandle;
use consort_fanout::{Ensemble, MapReduce, Merge, Parallel, Split};

use super::reader::TeamReader;
use crate::yaml::{Item, set_if_given};

pub(super) fn read_parallel(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (members, concurrency) = (reader.read_members(), reader.count("concurrency"));
    let team = set_if_given(Parallel::new(reader.name, members?), concurrency, Parallel::concurrency);
    reader.build(|| team.build())
}

pub(super) fn read_ensemble(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (members, timeout) =
        (reader.read_members(), reader.fields.get("timeout").and_then(Item::read_duration));
    let merge = reader.fields.get("merge").map_or(Some(Merge::Join), |item| match item.is_map() {
        true => reader.agents.resolve_member(item.fields()?.require("agent")?).map(Merge::Agent),
        false => item.read_keyword(
            "merge",
            [("join", Merge::Join), ("vote", Merge::Vote), ("longest", Merge::Longest)],
        ),
    });
    let team = set_if_given(Ensemble::new(reader.name, members?).merge(merge?), timeout, Ensemble::timeout);
    reader.build(|| team.build())
}

pub(super) fn read_map_reduce(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let (workers, subtasks, concurrency) =
        (reader.read_members(), reader.count("subtasks"), reader.count("concurrency"));
    let max_failures = reader.fields.get("max_failures").and_then(Item::read_integer).unwrap_or(0);
    let reducer = reader.fields.get("reducer").map(|item| reader.agents.resolve_member(item));
    let mapper = reader.fields.get("mapper").map(|item| reader.agents.resolve_name(item).map(Split::Mapper));
    let split = match (mapper, reader.fields.get("split").map(read_split)) {
        (Some(split), None) | (None, Some(split)) => split,
        _ => reader.fields.item().fail("a `map_reduce` needs one of `mapper` and `split`"),
    };
    let team = MapReduce::new(reader.name, split?, workers?).max_failures(max_failures);
    let team =
        set_if_given(team, reducer.map_or(Some(None), |reducer| reducer.map(Some))?, MapReduce::reducer);
    let team = set_if_given(team, subtasks, MapReduce::subtasks);
    reader.build(|| set_if_given(team, concurrency, MapReduce::concurrency).build())
}

fn read_split(item: Item<'_>) -> Option<Split> {
    if item.is_map() {
        return item.fields()?.require("tokens")?.count().map(Split::Tokens);
    }
    item.read_keyword(
        "split",
        [("lines", Split::Lines), ("paragraphs", Split::Paragraphs), ("jsonl", Split::JsonLines)],
    )
}
