use consort_core::{END, Graph, Shape, State};

use crate::support::*;

fn shape(name: &str) -> Shape {
    let inner = wired(Graph::builder(), "START>draft").exits("draft", ["b"]).build().unwrap();
    let graph = Graph::builder()
        .subgraph("sub", inner, Log::clone, |_| Log::update())
        .node(name, async |_, _| Ok(()));
    let graph = wired(graph.start_at(name).routes(name, ["sub"]), "b>b").branch("b", |_| true, [(true, END)]);
    graph.build().unwrap().shape().clone()
}

#[test]
fn mermaid_shows_routes_branches_and_nesting() {
    let expected = r#"flowchart TD
  n0(["start"])
  subgraph n1 ["sub (graph)"]
    n1_0(["start"])
    n1_1["draft"]
    n1_2(["exit to b"])
    n1_0 --> n1_1
    n1_1 -.-> n1_2
  end
  n2["a"]
  n3["b"]
  n4(["end"])
  n1 -.-> n3
  n0 --> n2
  n2 -.-> n1
  n3 --> n3
  n3 -->|"true"| n4
"#;
    assert_eq!(shape("a").to_mermaid(), expected);
}

#[test]
fn dot_clips_edges_at_clusters() {
    let dot = shape("a").to_dot();
    assert!(
        dot.contains("n2 -> n1_0 [style=dashed, lhead=cluster_n1]")
            && dot.contains("n3 -> n4 [label=\"true\"]"),
        "{dot}"
    );
}

#[test]
fn names_stay_text() {
    let shape = shape("\"]<script>\\\n&");
    assert!(shape.to_mermaid().contains(r##"n2["#34;]#60;script#62;#92; #38;"]"##));
    assert!(shape.to_dot().contains(r#"n2 [label="\"]<script>\\ &amp;"]"#));
    let svg = shape.to_svg();
    assert!(svg.contains(">&#34;]&#60;script&#62;&#92; &#38;</text>"), "{svg}");
    assert_eq!((svg.matches("<rect").count(), svg.matches("stroke-dasharray").count()), (8, 3));
}
