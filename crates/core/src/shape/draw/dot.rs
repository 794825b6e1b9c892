use super::{Arrow, Diagram, Node};
use crate::Shape;

impl Shape {
    /// A Graphviz DOT graph.
    pub fn to_dot(&self) -> String {
        format!(
            "digraph {{\n  compound=true\n  node [shape=box, style=rounded]\n{}}}\n",
            render_body(&Diagram::of(self), "  ")
        )
    }
}

fn render_body(diagram: &Diagram<'_>, indent: &str) -> String {
    let nodes = diagram.nodes.iter().map(|Node { id, label, is_terminal, inside, .. }| {
        match (inside, quote_label(label)) {
            (Some(inside), label) => {
                format!(
                    "{indent}subgraph cluster_{id} {{\n{indent}  label={label}\n{}{indent}}}\n",
                    render_body(inside, &format!("{indent}  "))
                )
            }
            (None, label) => {
                format!("{indent}{id} [label={label}{}]\n", if *is_terminal { ", shape=oval" } else { "" })
            }
        }
    });
    let arrows = diagram.arrows.iter().map(|Arrow { from, to, label, dashed }| {
        let (from, to) = (&diagram.nodes[*from], &diagram.nodes[*to]);
        // An edge cannot end at a cluster, only be clipped by it on the way to a node inside.
        let tail = from.inside.as_ref().and_then(|inside| inside.nodes.last());
        let head = to.inside.as_ref().and_then(|inside| inside.nodes.first());
        let settings = [
            (!label.is_empty()).then(|| format!("label={}", quote_label(label))),
            dashed.then(|| "style=dashed".to_owned()),
            tail.map(|_| format!("ltail=cluster_{}", from.id)),
            head.map(|_| format!("lhead=cluster_{}", to.id)),
        ];
        let settings = settings.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let line = format!("{indent}{} -> {} [{settings}]", tail.unwrap_or(from).id, head.unwrap_or(to).id);
        format!("{}\n", line.trim_end_matches(" []"))
    });
    nodes.chain(arrows).collect()
}

fn quote_label(text: &str) -> String {
    let text =
        text.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    format!("\"{text}\"")
}
