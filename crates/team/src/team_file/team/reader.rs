use std::sync::Arc;

use consort_agent::{AgentHandle, BuildError, StopWhen};
use consort_llm::{ChatModel, Schema};

use super::stop_when::read_condition;
use crate::team_file::tools::AgentCapability;
use crate::yaml::{Fields, Item};

/// Builds the agents that teams and tools refer to. Those can refer to each other, to any depth.
pub(crate) trait AgentResolver<'a> {
    /// The agent under `agents` that `item` names.
    fn resolve_name(&self, item: Item<'_>) -> Option<AgentHandle>;

    /// The entry under `tools` or `mcp` that `item` names.
    fn resolve_tool(&self, item: Item<'_>) -> Option<AgentCapability>;

    /// The model that `choice` names, or else the default for `owner`.
    fn resolve_model(&self, owner: Item<'a>, choice: Option<Item<'a>>) -> Option<Arc<dyn ChatModel>>;

    /// The `output` of the agent with this name.
    fn find_output_schema(&self, name: &str) -> Option<Schema>;

    /// An agent's name, or an inline team with a `name`.
    fn resolve_member(&self, item: Item<'a>) -> Option<AgentHandle>;

    /// Calls `read` for something that is `levels` deep, unless that exceeds the limit on nesting.
    fn descend(
        &self,
        item: Item<'_>,
        levels: usize,
        read: &mut dyn FnMut() -> Option<AgentHandle>,
    ) -> Option<AgentHandle>;
}

/// An inline team being read.
pub(super) struct TeamReader<'a, 'b> {
    pub(super) name: &'a str,
    pub(super) fields: Fields<'a>,
    pub(super) agents: &'b dyn AgentResolver<'a>,
    /// `None` if the list of members could not be read.
    pub(super) member_names: Option<Vec<&'a str>>,
    /// The name of each member or step, with where the file has it.
    pub(super) node_items: Vec<(&'a str, Item<'a>)>,
    pub(super) problems_before: usize,
}

impl<'a> TeamReader<'a, '_> {
    /// Reads `agents`. Call it before reading any setting that names a member.
    pub(super) fn read_members(&mut self) -> Option<Vec<AgentHandle>> {
        let list = self.fields.require("agents")?;
        self.node_items =
            list.list()?.into_iter().filter_map(|item| Some((find_member_name(item)?, item))).collect();
        self.member_names = Some(self.node_items.iter().map(|(name, _)| *name).collect());
        list.read_each(|item| self.agents.resolve_member(item))
    }

    pub(super) fn member_name(&self, item: Item<'a>) -> Option<&'a str> {
        item.read_choice("member", self.member_names.as_ref()?)
    }

    /// A setting that names a member.
    pub(super) fn read_member_name(&mut self, key: &'static str) -> Option<&'a str> {
        self.fields.get(key).and_then(|item| self.member_name(item))
    }

    /// A list of `{<key>: text, to: member}`.
    pub(super) fn read_pairs(&mut self, list: &'static str, key: &'static str) -> Vec<(&'a str, &'a str)> {
        let list = self.fields.get(list);
        let pair = |item: Item<'a>| {
            let mut fields = item.fields()?;
            fields
                .require(key)
                .and_then(Item::text)
                .zip(fields.require("to").and_then(|to| self.member_name(to)))
        };
        list.and_then(|list| list.read_each(pair)).unwrap_or_default()
    }

    pub(super) fn stop_when(&mut self) -> StopWhen {
        self.fields.get("stop_when").and_then(read_condition).unwrap_or_default()
    }

    pub(super) fn count<T: TryFrom<u64>>(&mut self, key: &'static str) -> Option<T> {
        self.fields.get(key).and_then(Item::count)
    }

    /// Reports the builder's problems. It is not built if a setting was bad, or its absence would
    /// show up as a second error.
    pub(super) fn build(
        &self,
        build: impl FnOnce() -> Result<AgentHandle, BuildError>,
    ) -> Option<AgentHandle> {
        let team = self.fields.item();
        let error = match (team.get_problem_count() == self.problems_before).then(build)? {
            Ok(built) => return Some(built),
            Err(error) => error,
        };
        for problem in error.problems() {
            self.find_named_node(problem).unwrap_or(team).fail::<()>(problem);
        }
        None
    }

    /// The member or step that `problem` names first, after the team itself.
    fn find_named_node(&self, problem: &str) -> Option<Item<'a>> {
        let name = problem.split_once(": ")?.1.split('`').nth(1)?;
        self.node_items.iter().rfind(|(node, _)| *node == name).map(|(_, item)| *item)
    }
}

fn find_member_name(member: Item<'_>) -> Option<&str> {
    if !member.is_map() {
        return member.text();
    }
    member.find_value("name")?.text()
}
