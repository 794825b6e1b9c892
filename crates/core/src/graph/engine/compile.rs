//! Turns a definition into a `CompiledGraph`, or into the list of its errors.

use std::collections::HashMap;

use super::compiled::CompiledGraph;
use super::definition::{GraphDefinition, Node, NodeDefinition, Settings};
use super::edges::{BranchSelector, END_ID, NodeId, OutEdges, START_ID};
use super::joins::Topology;
use crate::{BuildError, END, Link, LinkKind, START, Shape, State};

pub(in crate::graph) fn compile<S: State>(
    definition: GraphDefinition<S>,
) -> Result<CompiledGraph<S>, BuildError> {
    let GraphDefinition { nodes, links, settings, step_limit, concurrency, tolerance } = definition;
    let mut shape = Shape::new("graph", "");
    shape.fields =
        S::FIELDS.iter().map(|(field, reducer)| (field.to_string(), reducer.to_string())).collect();
    shape.former_fields = S::FORMER_FIELDS
        .iter()
        .map(|(former, present)| (former.to_string(), present.map(String::from)))
        .collect();
    shape.version = S::VERSION;
    let mut compiler = Compiler {
        nodes: Vec::new(),
        ids: HashMap::new(),
        start: OutEdges::default(),
        shape,
        problems: Vec::new(),
    };

    nodes.into_iter().for_each(|definition| compiler.add_node(definition));
    links.into_iter().for_each(|(link, selector)| compiler.add_link(link, selector));
    for (name, setting) in settings {
        match compiler.ids.get(&name).map(|id| *id as usize) {
            Some(index) => setting(&mut compiler.nodes[index].settings, &mut compiler.shape.nodes[index]),
            None => compiler.problems.push(format!("a setting names `{name}`, which is not a node")),
        }
    }
    let topology = Topology::new(&compiler.start, &compiler.nodes);
    compiler.check_nodes(&topology);

    let Compiler { nodes, ids, start, shape, mut problems } = compiler;
    problems.extend((step_limit == 0).then(|| "the step limit is 0, so nothing could run".to_owned()));
    problems.extend((concurrency == 0).then(|| "the concurrency is 0, so nothing could run".to_owned()));
    BuildError::check(problems)?;
    let mut exits: Vec<_> = nodes.iter().flat_map(|node| node.out_edges.exits.clone()).collect();
    exits.sort_unstable();
    exits.dedup();
    let names = shape.nodes.iter().map(|node| node.name.clone()).collect();
    let pauses = nodes.iter().any(|node| node.settings.pause_before || node.settings.pause_after);
    Ok(CompiledGraph {
        nodes,
        names,
        ids,
        start,
        exits,
        topology,
        shape,
        step_limit,
        concurrency,
        tolerance,
        pauses,
    })
}

struct Compiler<S: State> {
    nodes: Vec<Node<S>>,
    ids: HashMap<String, NodeId>,
    start: OutEdges<S>,
    shape: Shape,
    problems: Vec<String>,
}

impl<S: State> Compiler<S> {
    fn add_node(&mut self, NodeDefinition { shape, handler, takes }: NodeDefinition<S>) {
        let name = &shape.name;
        if ["", START, END].contains(&&**name) {
            return self.problems.push(format!("`{name}` cannot be a node's name"));
        }
        if self.ids.contains_key(name) {
            return self.problems.push(format!("there are two nodes called `{name}`"));
        }
        self.ids.insert(name.clone(), self.nodes.len() as NodeId);
        self.nodes.push(Node {
            handler,
            takes,
            out_edges: OutEdges::default(),
            settings: Settings::default(),
        });
        self.shape.nodes.push(shape);
    }

    fn add_link(&mut self, link: Link, selector: Option<BranchSelector<S>>) {
        let Link { from, kind, to, .. } = &link;
        let targets: Vec<_> = match kind {
            LinkKind::Exit => Vec::new(),
            _ => to.iter().map(|to| self.resolve_target(from, *kind, to)).collect(),
        };
        if to.is_empty() {
            self.problems.push(format!("a branch from `{from}` has no targets"));
        }
        let out_edges = match (self.ids.get(from), kind) {
            (Some(id), _) => &mut self.nodes[*id as usize].out_edges,
            (None, LinkKind::Edge | LinkKind::Branch) if from == START => &mut self.start,
            (None, _) => return self.problems.push(format!("a way leaves `{from}`, which is not a node")),
        };
        match (kind, selector) {
            (_, Some(selector)) => out_edges.branches.push((selector, targets)),
            (LinkKind::Route, _) => out_edges.routes.extend(targets),
            (LinkKind::Exit, _) => out_edges.exits.extend_from_slice(to),
            _ => out_edges.edges.extend(targets),
        }
        self.shape.links.push(link);
    }

    /// An unknown target counts as the end, so that one typo does not also report dead ends.
    fn resolve_target(&mut self, from: &str, kind: LinkKind, to: &str) -> NodeId {
        let id = self.ids.get(to).copied();
        match id {
            None if to != END => self.problems.push(format!("`{from}` leads to `{to}`, which is not a node")),
            Some(id) if kind != LinkKind::Route && self.nodes[id as usize].takes.is_some() => self
                .problems
                .push(format!("an edge from `{from}` cannot give worker `{to}` an item; use `routes` and `Command::send`")),
            _ => {}
        }
        id.unwrap_or(END_ID)
    }

    fn check_nodes(&mut self, topology: &Topology) {
        let starts = self.start.list_targets().next().is_some();
        if !starts {
            self.problems.push("no node is first; call `start_at`".to_owned());
        }
        let reachable = topology.find_reachable_from(START_ID, &[]);
        for (index, (node, Shape { name, .. })) in self.nodes.iter().zip(&self.shape.nodes).enumerate() {
            if starts && !reachable[index] {
                self.problems.push(format!("nothing leads to `{name}` from the start"));
            }
            if node.out_edges.list_targets().next().is_none() && node.out_edges.exits.is_empty() {
                self.problems
                    .push(format!("`{name}` is a dead end; give it an edge, to `END` if it is last"));
            }
            if node.settings.retry.as_ref().is_some_and(|retry| retry.attempts == 0) {
                self.problems.push(format!("`{name}` is given 0 attempts, so it could never run"));
            }
        }
        if self.problems.is_empty() {
            let ends = |out_edges: &OutEdges<S>| {
                !out_edges.exits.is_empty() || out_edges.list_targets().any(|to| to == END_ID)
            };
            let last: Vec<_> =
                (0..).zip(&self.nodes).filter(|(_, node)| ends(&node.out_edges)).map(|(id, _)| id).collect();
            let can_end = topology.find_nodes_reaching(&last, |_| true);
            for (index, Shape { name, .. }) in self.shape.nodes.iter().enumerate() {
                if !can_end[index] && !ends(&self.nodes[index].out_edges) {
                    self.problems.push(format!("no way leads from `{name}` to `END`"));
                }
            }
        }
    }
}
