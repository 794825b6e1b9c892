//! The `graph` pattern.

mod step;
mod variables;

use consort_agent::AgentHandle;
use consort_steps::StepGraph;

use self::step::StepReader;
use self::variables::{describe_variables, render_in_scope};
use super::reader::TeamReader;
use crate::expression::ValueTemplate;
use crate::yaml::{merge_entries, set_if_given};

/// In `next`, it ends the branch.
const END_KEYWORD: &str = "end";

pub(super) fn read_graph(reader: &mut TeamReader<'_, '_>) -> Option<AgentHandle> {
    let entries = merge_entries("a step", reader.fields.require("steps"));
    reader.node_items = entries.iter().map(|(name, key, _)| (*name, *key)).collect();
    let names = describe_variables(&entries, reader.agents);
    let targets: Vec<_> = entries.iter().map(|(name, ..)| *name).chain([END_KEYWORD]).collect();
    let (output, step_limit) = (
        reader.fields.get("output").and_then(|item| ValueTemplate::read(item, &names)),
        reader.count("step_limit"),
    );
    let step_reader = StepReader { agents: reader.agents, names, targets };
    let mut graph = Some(set_if_given(StepGraph::new(reader.name), step_limit, StepGraph::step_limit));
    for (name, key, settings) in entries {
        if name == END_KEYWORD {
            key.fail::<()>("`end` is reserved, so it cannot be the name of a step");
        }
        graph = graph.zip(step_reader.read_step(name, settings)).map(|(graph, step)| graph.step(name, step));
    }
    let graph = set_if_given(graph?, output.map(render_in_scope), StepGraph::output);
    reader.build(|| graph.build())
}
