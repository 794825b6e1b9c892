use super::{Arrow, Diagram, Node, escape};
use crate::Shape;

impl Shape {
    /// A Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        format!("flowchart TD\n{}", render_body(&Diagram::of(self), "  "))
    }
}

fn render_body(diagram: &Diagram<'_>, indent: &str) -> String {
    let nodes = diagram.nodes.iter().map(|Node { id, label, is_terminal, inside, .. }| {
        match (inside, escape(label, "#")) {
            (Some(inside), label) => format!(
                "{indent}subgraph {id} [\"{label}\"]\n{}{indent}end\n",
                render_body(inside, &format!("{indent}  "))
            ),
            (None, label) if *is_terminal => format!("{indent}{id}([\"{label}\"])\n"),
            (None, label) => format!("{indent}{id}[\"{label}\"]\n"),
        }
    });
    let arrows = diagram.arrows.iter().map(|Arrow { from, to, label, dashed }| {
        let line = if *dashed { "-.->" } else { "-->" };
        let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", escape(label, "#")) };
        format!("{indent}{} {line}{label} {}\n", diagram.nodes[*from].id, diagram.nodes[*to].id)
    });
    nodes.chain(arrows).collect()
}
