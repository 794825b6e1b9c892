use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use async_trait::async_trait;
use consort_core::{BuildError, Context, EventData, Graph, GraphBuilder, Lifetime, Result, Shape, Status};
use serde_json::{Value, json};

use super::Session;
use crate::stored_names::key;
use crate::{Agent, AgentHandle, HandoffTarget, Input, Reply, StopWhen};

/// A team being built: its members, and every mistake found so far.
#[derive(Debug)]
pub struct Team {
    pattern: &'static str,
    name: String,
    members: Vec<AgentHandle>,
    member_indices: HashMap<String, usize>,
    problems: Vec<String>,
    keeps_active: bool,
    /// Agents that have a node, but are no members.
    coordinators: Vec<AgentHandle>,
    user_facing_names: Vec<String>,
}

impl Team {
    /// A team with no members, or with two of one name, is a mistake.
    pub fn new(pattern: &'static str, name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        let (member_indices, problems, coordinators, user_facing_names) = Default::default();
        let mut team = Self {
            pattern,
            name: name.to_owned(),
            members: Vec::new(),
            member_indices,
            problems,
            keeps_active: false,
            coordinators,
            user_facing_names,
        };
        for member in members {
            let is_new = !team.member_indices.contains_key(member.name());
            team.require(is_new, format_args!("two members are called `{}`", member.name()));
            if is_new {
                team.member_indices.insert(member.name().to_owned(), team.members.len());
                team.members.push(member);
            }
        }
        team.require(!name.trim().is_empty(), "it needs a name");
        team.require(!name.contains(char::is_control), "its name has a control character");
        team.require(!team.members.is_empty(), "it has no members");
        team
    }

    /// Its members, as declared.
    pub fn members(&self) -> &[AgentHandle] {
        &self.members
    }

    /// The member that `setting` names. If there is none, that is a mistake.
    pub fn member(&mut self, name: &str, setting: &str) -> Option<AgentHandle> {
        let member = self.member_indices.get(name).map(|position| self.members[*position].clone());
        self.require(member.is_some(), format_args!("{setting} names `{name}`, which is not a member"));
        member
    }

    /// Adds an agent that has a node of its own but is no member, such as a supervisor.
    pub fn add_coordinator(&mut self, role: &str, agent: &AgentHandle) {
        let is_not_member = !self.member_indices.contains_key(agent.name());
        self.require(
            is_not_member,
            format_args!("`{}` cannot be both its {role} and a member", agent.name()),
        );
        self.coordinators.push(agent.clone());
    }

    /// Declares the members or coordinators that speak to the user. A server streams their messages, and no others.
    pub fn set_user_facing(&mut self, names: impl IntoIterator<Item = String>) {
        self.user_facing_names = names.into_iter().collect();
    }

    /// A target that is listed twice is a mistake.
    pub fn require_distinct(&mut self, targets: &[HandoffTarget]) {
        let mut names = HashSet::new();
        for HandoffTarget { to, .. } in targets.iter().filter(|target| !names.insert(&target.to)) {
            self.require(false, format_args!("`{to}` is listed twice as a target"));
        }
    }

    /// It is a mistake if `agent` has a tool called `prefix` plus the name of one of `targets`.
    pub fn require_free_tool_names(&mut self, agent: &AgentHandle, prefix: &str, targets: &[HandoffTarget]) {
        for tool in agent.list_tool_names() {
            if let Some(HandoffTarget { to, .. }) =
                targets.iter().find(|target| tool.strip_prefix(prefix) == Some(&target.to))
            {
                let agent = agent.name();
                self.require(false, format_args!("the tool `{tool}` of `{agent}` has the name of the tool that reaches `{to}`; rename one"));
            }
        }
    }

    /// It is a mistake if `agent`, which only makes a decision, has tools and is no member.
    pub fn require_no_tools(&mut self, role: &str, agent: &AgentHandle) {
        let name = agent.name();
        self.require(
            !agent.has_tools() || self.member_indices.contains_key(name),
            format_args!("its {role} `{name}` has tools, which a {role} cannot call; remove them, or use a `handoff` or a `supervisor`"),
        );
    }

    /// Whatever is wrong with a stop condition is a mistake.
    pub fn require_valid_stop_condition(&mut self, stop: &StopWhen) {
        stop.list_problems().into_iter().for_each(|problem| self.require(false, problem));
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its members' names, as declared.
    pub fn names(&self) -> Vec<String> {
        self.members.iter().map(|member| member.name().to_owned()).collect()
    }

    /// Notes a mistake unless `is_valid`.
    pub fn require(&mut self, is_valid: bool, mistake: impl Display) {
        self.problems.extend((!is_valid).then(|| format!("team `{}`: {mistake}", self.name)));
    }

    /// A limit of zero is a mistake.
    pub fn require_limit(&mut self, setting: &str, limit: impl TryInto<u8>) {
        self.require(
            !limit.try_into().is_ok_and(|limit| limit == 0),
            format_args!("`{setting}` is 0, so nothing could run"),
        );
    }

    /// Makes each of the team's turns begin at the node that was last [set active](Self::set_active)
    /// in its thread, if that node has taken part in the conversation that the team is given.
    #[must_use]
    pub fn keeping_active(self) -> Self {
        Self { keeps_active: true, ..self }
    }

    /// See [`keeping_active`](Self::keeping_active). `cx` is a node's own context.
    pub fn set_active(node: &str, cx: &mut Context) -> Result<()> {
        cx.set(Lifetime::Thread, &format_active_key(cx), node.to_owned())
    }

    /// Makes the team's next turn begin at its first node again.
    pub fn clear_active(cx: &mut Context) -> Result<()> {
        // No node has an empty name.
        Self::set_active("", cx)
    }

    /// The team as an agent that runs `graph`, or every mistake found. A node that has a member's
    /// name is taken to call that member. The pattern must bound its own loops.
    pub fn build(mut self, graph: GraphBuilder<Session>) -> Result<AgentHandle, BuildError> {
        BuildError::check(std::mem::take(&mut self.problems))?;
        let graph = self.members.iter().chain(&self.coordinators).fold(graph, |graph, member| {
            match graph.has_node(member.name()) {
                true => graph.contains(member.name(), member.shape()),
                false => graph,
            }
        });
        let graph = graph
            .step_limit(u64::MAX)
            .build()
            .map_err(|error| error.within(format_args!("team `{}`", self.name)))?;
        let descriptions: Vec<_> =
            self.members.iter().map(AgentHandle::description).filter(|text| !text.is_empty()).collect();
        let (description, Self { pattern, name, keeps_active, members, coordinators, user_facing_names, .. }) =
            (descriptions.join(" "), self);
        let agents = [members, coordinators].concat();
        let speaker_names = agents.iter().map(AgentHandle::name).chain([&*name]).map(String::from).collect();
        Ok(AgentHandle::new(TeamAgent {
            pattern,
            name,
            description,
            keeps_active,
            graph,
            agents,
            speaker_names,
            user_facing_names,
        }))
    }
}

struct TeamAgent {
    pattern: &'static str,
    name: String,
    description: String,
    keeps_active: bool,
    graph: Graph<Session>,
    agents: Vec<AgentHandle>,
    speaker_names: Arc<[String]>,
    user_facing_names: Vec<String>,
}

#[async_trait]
impl Agent for TeamAgent {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn get_public_description(&self) -> String {
        join_public_descriptions(&self.agents)
    }

    fn shape(&self) -> Shape {
        let mut shape = self.graph.shape().clone().renamed(self.pattern, &self.name);
        shape.user_facing_nodes =
            self.user_facing_names.iter().map(|name| (name.clone(), name.clone())).collect();
        shape
    }

    fn check_context(&self, context: &Value) -> Result<()> {
        self.agents.iter().try_for_each(|agent| agent.check_context(context))
    }

    async fn respond(&self, input: Input, mut cx: Context) -> Result<Reply> {
        let session =
            Session::new(input.transcript.expand_asides(&self.name).add_team(self.speaker_names.clone()));
        // The team may have been edited since that member was active.
        let is_node = |node: &String| self.graph.shape().nodes.iter().any(|shape| shape.name == *node);
        // Otherwise this is another conversation, such as the next item of a loop.
        let has_taken_part = |node: &String| session.given.entries().any(|entry| entry.involves_agent(node));
        let active =
            if self.keeps_active { cx.get(Lifetime::Thread, &format_active_key(&cx))? } else { None };
        let reply = match active.filter(is_node).filter(has_taken_part) {
            Some(node) => self.graph.invoke_at(&node, session, &mut cx).await?,
            None => self.graph.invoke(session, &mut cx).await?,
        }
        .into_reply();
        report_team_end(self.pattern, &reply, &cx);
        Ok(reply)
    }
}

/// The [public description](Agent::get_public_description) of a team of `agents`.
pub fn join_public_descriptions<'a>(agents: impl IntoIterator<Item = &'a AgentHandle>) -> String {
    let descriptions = agents.into_iter().map(AgentHandle::get_public_description);
    descriptions.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Sends the events that end a team's turn. A team that is built with [`Team`] does so itself.
pub fn report_team_end(pattern: &str, reply: &Reply, cx: &Context) {
    cx.send_event(|| EventData::Merge {
        pattern: pattern.to_owned(),
        parts: reply.parts.len(),
        failures: reply.failures.len(),
    });
    // The run's own `done` speaks for the top team.
    if cx.path().len() > 1 {
        cx.send_event(|| EventData::Done {
            status: Status::Done,
            stop_reason: reply.stop_reason.as_deref().unwrap_or("finished").to_owned(),
        });
    }
}

fn format_active_key(cx: &Context) -> String {
    format!("{}{}", key::ACTIVE_MEMBER, json!(cx.path()))
}
