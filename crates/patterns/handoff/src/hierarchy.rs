use std::fmt;
use std::sync::Arc;

use consort_agent::pattern::{Session, Team, has_word};
use consort_agent::{AgentHandle, BuildError};
use consort_core::START;

use crate::relay::answering;

/// Descends a tree, each time to the first child that matches the task. Where none does, that
/// node's agent runs, and no other.
#[derive(Debug)]
#[must_use]
pub struct Hierarchy {
    name: String,
    root: Tree,
    max_depth: usize,
}

/// An agent, with what leads to it and what lies below it. One agent can be in several places.
#[must_use]
pub struct Tree {
    agent: AgentHandle,
    tags: Vec<String>,
    test: Option<Test>,
    children: Vec<Tree>,
}

type Test = Box<dyn Fn(&str) -> bool + Send + Sync>;

impl Hierarchy {
    /// A hierarchy that starts at `root`.
    pub fn new(name: &str, root: Tree) -> Self {
        Self { name: name.to_owned(), root, max_depth: 5 }
    }

    /// Descends at most this many levels below the root. The default is 5.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let (root, max_depth) = (Arc::new(self.root), self.max_depth);
        let (nodes, mut members) = (root.nodes(), Vec::<AgentHandle>::new());
        for node in &nodes {
            members.extend((!members.iter().any(|known| known.is(&node.agent))).then(|| node.agent.clone()));
        }
        let mut team = Team::new("hierarchy", &self.name, members);
        team.set_user_facing(team.names());
        team.require_limit("max_depth", max_depth);
        for Tree { agent, tags, test, .. } in &nodes[1..] {
            team.require(
                !tags.is_empty() || test.is_some(),
                format_args!("`{}` has no tags, so nothing leads to it", agent.name()),
            );
            team.require(
                !tags.iter().any(String::is_empty),
                format_args!("a tag of `{}` is empty", agent.name()),
            );
        }
        let pick = move |session: &Session| {
            let (mut node, lower_case) = (&*root, session.task.to_lowercase());
            for _ in 0..max_depth {
                let Some(child) =
                    node.children.iter().find(|child| child.matches(&session.task, &lower_case))
                else {
                    break;
                };
                node = child;
            }
            node.agent.name().to_owned()
        };
        let graph =
            answering(&team).branch(START, pick, team.names().into_iter().map(|name| (name.clone(), name)));
        team.build(graph)
    }
}

impl Tree {
    /// A node with no tags and no children yet.
    pub fn new(agent: AgentHandle) -> Self {
        Self { agent, tags: Vec::new(), test: None, children: Vec::new() }
    }

    /// Makes it match a task that has any of these as whole words, in any case.
    pub fn tags<'a>(mut self, tags: impl IntoIterator<Item = &'a str>) -> Self {
        self.tags.extend(tags.into_iter().map(|tag| tag.trim().to_lowercase()));
        self
    }

    /// Makes it also match a task that `test` accepts.
    pub fn when(self, test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { test: Some(Box::new(test)), ..self }
    }

    /// Adds a child, after those that it has.
    pub fn child(mut self, child: Tree) -> Self {
        self.children.push(child);
        self
    }

    fn matches(&self, task: &str, lower_case: &str) -> bool {
        self.tags.iter().any(|tag| has_word(lower_case, tag))
            || self.test.as_ref().is_some_and(|test| test(task))
    }

    fn nodes(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::nodes)).collect()
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tree").field(&self.agent).field(&self.tags).field(&self.children).finish()
    }
}
