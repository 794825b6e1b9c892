use consort_core::{Command, END, Graph, Retry};

use crate::support::*;

#[test]
fn every_mistake_is_reported_at_once() {
    let graph = wired(Graph::builder(), "START>a a>stuck island>END")
        .node("a", async |_, _| Ok(()))
        .worker("w", async |_: u8, _, _| Ok(()))
        .edge("a", "w")
        .edge("w", "typo")
        .edge("ghost", END)
        .retry("a", Retry::attempts(0))
        .pause_before("nobody")
        .concurrency(0);
    assert_eq!(
        graph.build().unwrap_err().problems(),
        [
            "there are two nodes called `a`",
            "an edge from `a` cannot give worker `w` an item; use `routes` and `Command::send`",
            "`w` leads to `typo`, which is not a node",
            "a way leaves `ghost`, which is not a node",
            "a setting names `nobody`, which is not a node",
            "`a` is given 0 attempts, so it could never run",
            "`stuck` is a dead end; give it an edge, to `END` if it is last",
            "nothing leads to `island` from the start",
            "the concurrency is 0, so nothing could run",
        ]
    );
}

#[test]
fn a_graph_needs_a_start_and_a_way_out() {
    let problems = |edges| wired(Graph::builder(), edges).build().unwrap_err().to_string();
    assert_eq!(problems("a>END"), "no node is first; call `start_at`");
    assert_eq!(problems("START>a a>END a>b b>b"), "no way leads from `b` to `END`");
}

#[tokio::test]
async fn a_bad_command_fails_its_run_by_name() {
    type Decide = fn() -> Command<Log>;
    let cases: [(Decide, &str); 6] = [
        (|| Command::goto("n"), "n: its command goes to `n`, which `routes` does not declare"),
        (|| Command::exit("up"), "n: its command exits to `up`, which `exits` does not declare"),
        (|| Command::goto("w"), "n: `w` is a worker, so it must be sent items"),
        (|| Command::send("b", [1]), "n: `b` is not a worker, so it cannot be sent items"),
        (|| Command::send("w", ["one"]), "n: it sent `&str` to `w`, which takes `u8`"),
        (|| ().into(), "n: it chose no route, and has no edge to follow"),
    ];
    for (command, message) in cases {
        let graph = Graph::builder()
            .node("n", move |_, _| async move { Ok(command()) })
            .worker("w", async |_: u8, _, _| Ok(()));
        let graph = wired(graph.routes("n", ["w", "b"]), "START>n w>END b>END");
        assert_eq!(failure(start(&runner(graph)).await).message, message);
    }
}

#[tokio::test]
async fn a_branch_with_no_match_guesses_nothing() {
    let graph = wired(Graph::builder(), "START>a").branch("a", |_| 3, [(1, END)]);
    assert_eq!(failure(start(&runner(graph)).await).message, "a: its branch has no target for 3");
}

#[tokio::test]
async fn a_command_replaces_its_nodes_edges() {
    let graph =
        Graph::builder().node("a", async |_, _| Ok(Command::goto("c").update(line("a")))).routes("a", ["c"]);
    assert_eq!(lines(start(&runner(wired(graph, "START>a a>b b>END c>END"))).await), "a c");
}
