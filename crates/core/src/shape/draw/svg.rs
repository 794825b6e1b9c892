//! `layout-rs` has no clusters, so each nested graph is laid out first, and then placed as one box.

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::shapes::{self, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::{Diagram, Node, escape};
use crate::Shape;

const LETTER_WIDTH: f64 = 8.4;
const LINE_HEIGHT: f64 = 36.0;
/// Beyond this many arrows on one level, untangling them takes too long.
const MOST_TO_UNTANGLE: usize = 200;
const STYLE: &str = "text{font:14px sans-serif;fill:#1f2328;text-anchor:middle;dominant-baseline:central}\
    rect{fill:#eef2ff;stroke:#6366f1}.terminal{fill:#f6f8fa;stroke:#8c959f}.nest{fill:#6366f10d}\
    path{fill:none;stroke:#57606a}marker path{fill:#57606a}";

impl Shape {
    /// A self-contained SVG picture. Each node is a `g` whose `data-name` is its name.
    pub fn to_svg(&self) -> String {
        let Picture { markup, size: Point { x: width, y: height } } = draw(&Diagram::of(self));
        let marker = r#"id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="8" markerHeight="8" orient="auto-start-reverse""#;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" \
             style=\"background:#fff\">\n<style>{STYLE}</style>\n<marker {marker}><path d=\"M1 1 9 5 1 9z\"/></marker>\n{markup}</svg>\n"
        )
    }
}

struct Picture {
    markup: String,
    size: Point,
}

fn draw(diagram: &Diagram<'_>) -> Picture {
    let insides: Vec<_> = diagram.nodes.iter().map(|node| node.inside.as_ref().map(draw)).collect();
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let place = |(node, inside): (&Node<'_>, &Option<Picture>)| {
        let inner = inside.as_ref().map_or(Point::zero(), |inside| inside.size);
        let size = Point::new(
            inner.x.max(node.label.chars().count() as f64 * LETTER_WIDTH + 28.0),
            inner.y + LINE_HEIGHT,
        );
        graph.add_node(Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::LeftToRight,
            size,
        ))
    };
    let handles: Vec<_> = diagram.nodes.iter().zip(&insides).map(place).collect();
    for arrow in &diagram.arrows {
        let line_style = if arrow.dashed { LineStyleKind::Dashed } else { LineStyleKind::Normal };
        graph.add_edge(
            shapes::Arrow { line_style, ..shapes::Arrow::simple(arrow.label) },
            handles[arrow.from],
            handles[arrow.to],
        );
    }
    let mut picture = Picture { markup: String::new(), size: Point::zero() };
    graph.do_it(false, diagram.arrows.len() > MOST_TO_UNTANGLE, false, &mut picture);
    for ((node, inside), handle) in diagram.nodes.iter().zip(insides).zip(handles) {
        picture.draw_node(node, inside, graph.pos(handle).bbox(false));
    }
    picture
}

impl Picture {
    fn draw_node(&mut self, node: &Node<'_>, inside: Option<Picture>, (corner, far): (Point, Point)) {
        let (Point { x, y }, Point { x: width, y: height }) = (corner, far.sub(corner));
        let (class, radius) = match (node.is_terminal, &inside) {
            (true, _) => ("terminal", 18),
            (_, Some(_)) => ("nest", 10),
            _ => ("node", 6),
        };
        self.markup += &format!("<g data-name=\"{}\">", escape(node.name, "&#"));
        self.markup += &format!(
            "<rect class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" rx=\"{radius}\"/>\n"
        );
        self.draw_text(Point::new(x + width / 2.0, y + LINE_HEIGHT / 2.0), &node.label, &StyleAttr::simple());
        if let Some(Picture { markup, size }) = inside {
            let (x, y) = (x + (width - size.x) / 2.0, y + LINE_HEIGHT);
            self.markup += &format!("<g transform=\"translate({x:.0} {y:.0})\">\n{markup}</g>\n");
        }
        self.markup += "</g>\n";
        self.cover(far);
    }

    fn cover(&mut self, point: Point) {
        const MARGIN: f64 = 30.0;
        self.size = Point::new(self.size.x.max(point.x + MARGIN), self.size.y.max(point.y + MARGIN));
    }
}

/// Takes the arrows and their labels from the layout. The boxes are drawn afterwards.
impl RenderBackend for Picture {
    fn draw_text(&mut self, at: Point, text: &str, _: &StyleAttr) {
        if !text.is_empty() {
            self.markup +=
                &format!("<text x=\"{:.0}\" y=\"{:.0}\">{}</text>\n", at.x, at.y, escape(text, "&#"));
            self.cover(Point::new(at.x + text.chars().count() as f64 * LETTER_WIDTH / 2.0 - 20.0, at.y));
        }
    }

    /// The first pair of points is the start and its control point. Each later one is a control point and an end.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut curve = String::new();
        for (index, (one, other)) in path.iter().enumerate() {
            let (before, between) = [("M", " C"), (" ", " "), (" S", " ")][index.min(2)];
            curve += &format!("{before}{:.0},{:.0}{between}{:.0},{:.0}", one.x, one.y, other.x, other.y);
            self.cover(*other);
        }
        let extras = [
            (dashed, r#" stroke-dasharray="5 4""#),
            (heads.0, r#" marker-start="url(#head)""#),
            (heads.1, r#" marker-end="url(#head)""#),
        ];
        let extras: String =
            extras.into_iter().filter_map(|(expected, attribute)| expected.then_some(attribute)).collect();
        self.markup += &format!("<path d=\"{curve}\"{extras}/>\n");
    }

    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
