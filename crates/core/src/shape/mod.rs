//! The structure of a program: what an unfinished run is tied to, and what drawings show.

mod compatibility;
mod draw;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Nodes, routes and state fields, to any depth. Prompts and limits are no part of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Shape {
    /// What it is, such as `graph`, `agent` or `handoff`.
    pub kind: String,
    /// Its name within its parent.
    pub name: String,
    /// What it is made of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Shape>,
    /// The links between its nodes, [`START`](crate::START) and [`END`](crate::END).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Each state field's reducer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, String>,
    /// The version of its state.
    pub version: u32,
    /// Earlier names of state fields, each with its present name, or with `None` if it was removed.
    #[serde(skip)]
    pub former_fields: BTreeMap<String, Option<String>>,
    /// Whether a resume passes through its finished nodes again, as a workflow's does, so that none may be removed.
    #[serde(skip)]
    pub revisits_nodes: bool,
    /// The agents that face the user if this does, each with the name of its node. What any other writes is a draft, or a worker's text.
    #[serde(skip)]
    pub user_facing_nodes: BTreeMap<String, String>,
    /// Whether it is an agent whose messages can be shown as they are generated, because no guard or schema checks them.
    #[serde(skip)]
    pub streams_messages: bool,
}

/// The links of one kind that leave a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The node that they leave.
    pub from: String,
    /// How one of them is chosen.
    pub kind: LinkKind,
    /// Where they lead.
    pub to: Vec<String>,
    /// For a branch, the value that picks each target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

/// How a [`Link`] is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LinkKind {
    /// Always.
    Edge,
    /// When a function of the state says so.
    Branch,
    /// When the node's command says so.
    Route,
    /// As a route, but to a node of the parent graph.
    Exit,
}

impl Link {
    /// A link that is followed when what the label says happens.
    pub fn labelled(from: &str, to: &str, label: &str) -> Self {
        Self {
            from: from.to_owned(),
            kind: LinkKind::Branch,
            to: vec![to.to_owned()],
            labels: vec![label.to_owned()],
        }
    }
}

impl Shape {
    /// A shape with nothing inside.
    pub fn new(kind: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), name: name.to_owned(), ..Self::default() }
    }

    /// Whether the agent at `path`, which is relative to this shape, speaks directly to this shape's user.
    pub fn is_user_facing(&self, path: &[String]) -> bool {
        let Some((name, rest)) = path.split_first() else { return self.streams_messages };
        let node_name = self.user_facing_nodes.get(name);
        self.nodes.iter().any(|node| Some(&node.name) == node_name && node.is_user_facing(rest))
    }

    /// The same structure under another kind and name.
    #[must_use]
    pub fn renamed(self, kind: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), name: name.to_owned(), ..self }
    }
}
