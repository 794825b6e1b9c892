//! `tools:`, and the names in an agent's `tools` list.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use consort_agent::{AgentTool, AskUser, CommandTool, LlmAgent, Tool, ToolPolicy};
use consort_llm::{Schema, ToolSpec};
use consort_mcp::McpServer;
use consort_openapi::OpenApiTool;
use indexmap::IndexMap;
use serde_json::json;

use super::mcp::read_server;
use super::openapi::{find_operation, read_operations};
use super::policy::PolicySettings;
use super::team::{AgentResolver, read_member};
use crate::yaml::command::read_command_line;
use crate::yaml::{Fields, Item, describe_unknown, merge_entries};

pub(crate) struct Tools<'a> {
    /// `None` is one with a problem, whose name is still valid to use.
    declared: IndexMap<&'a str, Option<ToolDefinition<'a>>>,
    used_names: RefCell<HashSet<&'a str>>,
}

enum ToolDefinition<'a> {
    Single(Arc<dyn Tool>),
    Agent { member: Item<'a>, description: Option<&'a str>, policy: ToolPolicy },
    Api(Vec<OpenApiTool>),
    Server(Box<McpServer>),
}

/// What an entry in an agent's `tools` gives it.
pub(crate) enum AgentCapability {
    Tools(Vec<Arc<dyn Tool>>),
    Server(Box<McpServer>),
}

impl<'a> Tools<'a> {
    pub(crate) fn read(
        tool_maps: impl Iterator<Item = Item<'a>>,
        server_maps: impl Iterator<Item = Item<'a>>,
    ) -> Self {
        let mut declared = IndexMap::new();
        for (name, key, settings) in merge_entries("a tool", tool_maps) {
            declared.insert(name, settings.fields().and_then(|fields| read_tool(name, key, fields)));
        }
        for (name, key, settings) in merge_entries("a server", server_maps) {
            let server = settings.fields().and_then(|fields| read_server(name, fields));
            if declared.insert(name, server.map(|server| ToolDefinition::Server(server.into()))).is_some() {
                key.fail::<()>(format_args!("`{name}` is the name of a tool too"));
            }
        }
        declared
            .entry(&AskUser.spec().name)
            .or_insert_with(|| Some(ToolDefinition::Single(Arc::new(AskUser))));
        Self { declared, used_names: RefCell::default() }
    }

    /// The names of the entries, and of each REST API's tools.
    pub(crate) fn list_tool_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.declared.keys().map(|name| name.to_string()).collect();
        for definition in self.declared.values().flatten() {
            if let ToolDefinition::Api(tools) = definition {
                names.extend(tools.iter().map(|tool| tool.spec().name.clone()));
            }
        }
        names
    }

    pub(crate) fn is_used(&self, name: &str) -> bool {
        self.used_names.borrow().contains(name)
    }

    /// A tool, a server or a REST API for all its tools, or `server/tool`.
    pub(crate) fn resolve_name(
        &self,
        item: Item<'_>,
        agents: &dyn AgentResolver<'a>,
    ) -> Option<AgentCapability> {
        let text = item.text()?;
        let (name, selected) =
            text.split_once('/').map_or((text, None), |(server, tool)| (server, Some(tool)));
        let Some((name, declared)) = self.declared.get_key_value(name) else {
            return item.fail(self.describe_unknown_tool(name));
        };
        self.used_names.borrow_mut().insert(name);
        let tools: Vec<Arc<dyn Tool>> = match (declared.as_ref()?, selected) {
            (ToolDefinition::Server(server), Some(tool)) => {
                return Some(AgentCapability::Server(server.clone().only([tool]).into()));
            }
            (ToolDefinition::Server(server), None) => return Some(AgentCapability::Server(server.clone())),
            (ToolDefinition::Api(tools), Some(tool)) => {
                vec![Arc::new(find_operation(tools, tool, item)?.clone())]
            }
            (ToolDefinition::Api(tools), None) => {
                tools.iter().map(|tool| Arc::new(tool.clone()) as _).collect()
            }
            (_, Some(_)) => {
                return item
                    .fail(format_args!("`{name}` is a tool, and not a server under `mcp` or a REST API"));
            }
            (ToolDefinition::Single(tool), None) => vec![tool.clone()],
            (ToolDefinition::Agent { member, description, policy }, None) => {
                let mut agent = read_member(*member, Some(name), agents)?;
                if let Some(description) = description {
                    agent = agent.described(description);
                }
                vec![Arc::new(AgentTool::new(agent).named(name).with_policy(policy.clone()))]
            }
        };
        Some(AgentCapability::Tools(tools))
    }

    /// Reports the errors of agents that are tools, even if nobody lists them.
    pub(crate) fn check_agents(&self, agents: &dyn AgentResolver<'a>) {
        for (name, declared) in &self.declared {
            if let Some(ToolDefinition::Agent { member, .. }) = declared {
                read_member(*member, Some(name), agents);
            }
        }
    }

    fn describe_unknown_tool(&self, name: &str) -> String {
        let has_operation = |definition: &Option<ToolDefinition<'_>>| matches!(definition, Some(ToolDefinition::Api(tools)) if tools.iter().any(|tool| tool.spec().name == name));
        match self.declared.iter().find(|(_, definition)| has_operation(definition)) {
            Some((api, _)) => format!("`{name}` is an operation of `{api}`; write `{api}/{name}`"),
            None => describe_unknown("tool", name, &Vec::from_iter(self.declared.keys().copied())),
        }
    }
}

fn read_tool<'a>(name: &str, key: Item<'a>, mut fields: Fields<'a>) -> Option<ToolDefinition<'a>> {
    if let Some(document) = fields.get("openapi") {
        return read_operations(document, fields).map(ToolDefinition::Api);
    }
    let (description, member) = (fields.get("description").and_then(Item::text), fields.get("agent"));
    let settings = PolicySettings::read(&mut fields, member.is_none());
    if let Some(member) = member {
        let policy = settings.build_single_policy(&json!({"properties": {"task": {"type": "string"}}}));
        return Some(ToolDefinition::Agent { member, description, policy });
    }
    let parameters = fields
        .get("parameters")
        .map_or_else(|| Some(Schema::unchecked(json!({"type": "object"}))), Item::schema);
    let command_line = read_command_line(&mut fields);
    let spec = ToolSpec::new(name, description.unwrap_or_default(), parameters?);
    spec.problem().map_or(Some(()), |problem| key.fail(problem))?;
    let policy = settings.build_single_policy(spec.parameters.portable());
    Some(ToolDefinition::Single(Arc::new(CommandTool::new(spec, command_line?).with_policy(policy))))
}

impl AgentCapability {
    pub(crate) fn add_to_agent(self, agent: LlmAgent) -> LlmAgent {
        match self {
            Self::Tools(tools) => tools.into_iter().fold(agent, LlmAgent::tool),
            Self::Server(server) => agent.toolset(*server),
        }
    }
}
