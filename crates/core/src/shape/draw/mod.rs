//! Drawings of a [`Shape`]. Edges and branches are solid, and the routes of commands are dashed.

mod dot;
mod mermaid;
#[cfg(feature = "svg")]
mod svg;

use std::collections::HashMap;

use crate::{END, LinkKind, START, Shape};

/// One level of a drawing. Its ids are made up, so that no name can be read as markup.
struct Diagram<'a> {
    nodes: Vec<Node<'a>>,
    arrows: Vec<Arrow<'a>>,
}

struct Node<'a> {
    id: String,
    label: String,
    /// Empty for a terminal.
    name: &'a str,
    /// The start, the end, or an exit to the parent.
    is_terminal: bool,
    inside: Option<Diagram<'a>>,
}

struct Arrow<'a> {
    from: usize,
    to: usize,
    label: &'a str,
    dashed: bool,
}

impl<'a> Diagram<'a> {
    fn of(shape: &'a Shape) -> Self {
        if !shape.nodes.is_empty() {
            return Self::inside(shape, "n");
        }
        let mut diagram = Self { nodes: Vec::new(), arrows: Vec::new() };
        for (label, is_terminal) in [("start", true), (&*shape.name, false), ("end", true)] {
            diagram.add("n", label.to_owned(), is_terminal);
        }
        diagram.nodes[1].name = &shape.name;
        diagram.arrows.extend([0, 1].map(|from| Arrow { from, to: from + 1, label: "", dashed: false }));
        diagram
    }

    fn inside(shape: &'a Shape, prefix: &str) -> Self {
        let mut diagram = Self { nodes: Vec::new(), arrows: Vec::new() };
        let mut places = HashMap::from([((START, false), diagram.add(prefix, "start".into(), true))]);
        for node in &shape.nodes {
            let is_leaf = node.nodes.is_empty();
            let label = if is_leaf { node.name.clone() } else { format!("{} ({})", node.name, node.kind) };
            let index = diagram.add(prefix, label, false);
            diagram.nodes[index].name = &node.name;
            diagram.nodes[index].inside =
                (!is_leaf).then(|| Self::inside(node, &format!("{prefix}{index}_")));
            places.insert((&node.name, false), index);
        }
        for link in &shape.links {
            let Some(&from) = places.get(&(&*link.from, false)) else { continue };
            for (index, to) in link.to.iter().enumerate() {
                let exits = link.kind == LinkKind::Exit;
                let label = || if to == END { "end".to_owned() } else { format!("exit to {to}") };
                let to = *places.entry((to, exits)).or_insert_with(|| diagram.add(prefix, label(), true));
                let label = link.labels.get(index).map_or("", String::as_str);
                diagram.arrows.push(Arrow { from, to, label, dashed: exits || link.kind == LinkKind::Route });
            }
        }
        diagram
    }

    fn add(&mut self, prefix: &str, label: String, is_terminal: bool) -> usize {
        self.nodes.push(Node {
            id: format!("{prefix}{}", self.nodes.len()),
            label,
            name: "",
            is_terminal,
            inside: None,
        });
        self.nodes.len() - 1
    }
}

/// Writes every character that could mean something in markup as its number, between `open` and `;`.
fn escape(text: &str, open: &str) -> String {
    let escape = |letter: char| match letter {
        _ if letter.is_control() => " ".to_owned(),
        '"' | '\'' | '&' | '<' | '>' | '#' | '\\' | '`' | '|' | '%' | '$' | '*' => {
            format!("{open}{};", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}
