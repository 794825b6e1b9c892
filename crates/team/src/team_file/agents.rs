//! `agents:`. Each is built when it is first named, because a tool can name an agent too.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use consort_agent::{AgentHandle, Compaction, LlmAgent};
use consort_llm::{ChatModel, Schema, ToolChoice};
use indexmap::IndexMap;

use super::guard::read_guard;
use super::instructions::Instructions;
use super::models::Models;
use super::remote::read_remote_agent;
use super::team::{AgentResolver, read_member};
use super::tools::{AgentCapability, Tools};
use crate::yaml::{Item, describe_unknown, merge_entries};

/// Teams in teams and agents as tools, together.
const MAX_NESTING_DEPTH: usize = 32;

pub(crate) struct Agents<'a> {
    /// Each one's key and settings.
    declared: IndexMap<&'a str, (Item<'a>, Item<'a>)>,
    built: RefCell<HashMap<&'a str, BuildState>>,
    /// Those that a team or a tool has named.
    used_names: RefCell<HashSet<&'a str>>,
    models: RefCell<Models<'a>>,
    /// The `model` of each included file that has one.
    included_defaults: Vec<Item<'a>>,
    /// The level being read, and the deepest reached by the agent being built.
    level: Cell<usize>,
    deepest: Cell<usize>,
    pub(crate) tools: Tools<'a>,
}

#[derive(Clone)]
enum BuildState {
    InProgress,
    /// `None` is an agent with a problem, whose name is still valid to use. The number is of its levels.
    Done(Option<AgentHandle>, usize),
}

impl<'a> Agents<'a> {
    pub(crate) fn read(
        maps: impl Iterator<Item = Item<'a>>,
        included_defaults: Vec<Item<'a>>,
        models: Models<'a>,
        tools: Tools<'a>,
    ) -> Self {
        let declared = merge_entries("an agent", maps)
            .into_iter()
            .map(|(name, key, settings)| (name, (key, settings)))
            .collect();
        let agents = Self {
            declared,
            included_defaults,
            used_names: RefCell::default(),
            built: RefCell::default(),
            models: models.into(),
            tools,
            level: 0.into(),
            deepest: 0.into(),
        };
        agents.declared.values().for_each(|(key, _)| _ = agents.get_or_build_agent(*key));
        agents.tools.check_agents(&agents);
        agents
    }

    /// The file's agent, if it has just one.
    pub(crate) fn get_only_agent(&self) -> Option<Option<AgentHandle>> {
        self.declared
            .values()
            .next()
            .filter(|_| self.declared.len() == 1)
            .map(|(key, _)| self.resolve_name(*key))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.declared.keys().copied()
    }

    /// Each map is the top file's. What an included file has may be for other teams.
    pub(crate) fn warn_of_unused_entries(&self, [agents, tools, servers, models]: [Option<Item<'a>>; 4]) {
        let warn_of_unused = |what: &str, map: Option<Item<'a>>, is_used: &dyn Fn(&str) -> bool| {
            for (name, key, _) in merge_entries(what, map).into_iter().filter(|(name, ..)| !is_used(name)) {
                key.warn(format_args!("nothing uses the {what} `{name}`"));
            }
        };
        warn_of_unused("agent", agents, &|name| self.used_names.borrow().contains(name));
        warn_of_unused("tool", tools, &|name| self.tools.is_used(name));
        warn_of_unused("server", servers, &|name| self.tools.is_used(name));
        warn_of_unused("model", models, &|name| self.models.borrow().is_used(name));
    }

    fn build(&self, name: &str, key: Item<'a>, settings: Item<'a>) -> Option<AgentHandle> {
        let mut fields = settings.fields()?;
        if settings.find_value("a2a").is_some() {
            return read_remote_agent(name, fields);
        }
        let instructions = fields.get("instructions").and_then(Instructions::read).unwrap_or_default();
        let description = fields.get("description").and_then(Item::text);
        let model = self.resolve_model(key, fields.get("model"));
        let tool_choice = fields.get("tool_choice").and_then(Item::text).map(|choice| match choice {
            "auto" => ToolChoice::Auto,
            "required" => ToolChoice::Required,
            tool => ToolChoice::Tool(tool.to_owned()),
        });
        let tools =
            fields.get("tools").and_then(|list| list.read_each(|item| self.tools.resolve_name(item, self)));
        let output = fields.get("output").and_then(Item::schema);
        let [guard, output_guard] =
            ["guard", "output_guard"].map(|key| read_guard(&mut fields.get(key)?.fields()?));
        let modes = [("trim", Compaction::Trim), ("summarize", Compaction::Summarize)];
        let compaction = fields.get("compaction").and_then(|item| item.read_keyword("compaction", modes));
        let max_steps = fields.get("max_steps").and_then(Item::count);

        let mut agent = instructions
            .add_to_agent(LlmAgent::new(name, model?))
            .tool_choice(tool_choice.unwrap_or_default())
            .compaction(compaction.unwrap_or_default());
        for tool in tools.into_iter().flatten() {
            agent = tool.add_to_agent(agent);
        }
        if let Some(description) = description {
            agent = agent.description(description);
        }
        if let Some(output) = output {
            agent = agent.output(output);
        }
        if let Some(guard) = guard {
            agent = agent.guard(guard);
        }
        if let Some(output_guard) = output_guard {
            agent = agent.output_guard(output_guard);
        }
        if let Some(max_steps) = max_steps {
            agent = agent.max_steps(max_steps);
        }
        key.report_build_errors(agent.build())
    }

    fn get_or_build_agent(&self, item: Item<'_>) -> Option<AgentHandle> {
        let Some((name, (key, settings))) = self.declared.get_key_value(item.text()?) else {
            return item.fail(describe_unknown("agent", item.text()?, &self.names().collect::<Vec<_>>()));
        };
        let earlier = self.built.borrow().get(name).cloned();
        match earlier {
            Some(BuildState::Done(agent, levels)) => self.descend(item, levels, &mut || agent.clone()),
            Some(BuildState::InProgress) => item.fail(format_args!("`{name}` would be a tool of itself")),
            None => {
                self.built.borrow_mut().insert(name, BuildState::InProgress);
                let outer = self.deepest.replace(self.level.get());
                let agent = self.descend(item, 1, &mut || self.build(name, *key, *settings));
                let levels = self.deepest.get() - self.level.get();
                self.deepest.set(self.deepest.get().max(outer));
                self.built.borrow_mut().insert(name, BuildState::Done(agent.clone(), levels));
                agent
            }
        }
    }
}

impl<'a> AgentResolver<'a> for Agents<'a> {
    fn resolve_name(&self, item: Item<'_>) -> Option<AgentHandle> {
        self.used_names.borrow_mut().extend(self.declared.get_key_value(item.text()?).map(|(name, _)| *name));
        self.get_or_build_agent(item)
    }

    fn resolve_tool(&self, item: Item<'_>) -> Option<AgentCapability> {
        self.tools.resolve_name(item, self)
    }

    fn resolve_model(&self, owner: Item<'a>, choice: Option<Item<'a>>) -> Option<Arc<dyn ChatModel>> {
        let file_default =
            self.included_defaults.iter().copied().find(|default| default.is_in_file_of(owner));
        self.models.borrow_mut().for_agent(owner, choice.or(file_default))
    }

    fn find_output_schema(&self, name: &str) -> Option<Schema> {
        self.declared.get(name)?.1.find_value("output")?.schema()
    }

    fn resolve_member(&self, item: Item<'a>) -> Option<AgentHandle> {
        read_member(item, None, self)
    }

    fn descend(
        &self,
        item: Item<'_>,
        levels: usize,
        read: &mut dyn FnMut() -> Option<AgentHandle>,
    ) -> Option<AgentHandle> {
        let (above, level) = (self.level.get(), self.level.get() + levels);
        if level > MAX_NESTING_DEPTH {
            return item.fail(format_args!(
                "teams and agents are nested more than {MAX_NESTING_DEPTH} levels deep here"
            ));
        }
        self.deepest.set(self.deepest.get().max(level));
        self.level.set(level);
        let agent = read();
        self.level.set(above);
        agent
    }
}
