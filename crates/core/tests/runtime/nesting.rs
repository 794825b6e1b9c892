use consort_core::store::{ALL, Checkpointer, MemoryStore};
use consort_core::{Answer, Command, END, Graph, GraphBuilder, State};

use crate::support::*;

fn around(inner: GraphBuilder<Log>) -> GraphBuilder<Log> {
    let graph = Graph::builder().subgraph(
        "sub",
        inner.build().unwrap(),
        |_| Log::default(),
        |log| Log::update().lines(log.lines),
    );
    wired(graph, "START>sub sub>END")
}

#[tokio::test]
async fn a_child_two_levels_down_goes_on_at_its_third_node() {
    let passes = Calls::new();
    let count = move |_, _| async move { Ok(line(passes.next())) };
    let child = Graph::builder()
        .node("a", count)
        .node("b", count)
        .node("c", async |_, mut cx| Ok(line(ask(&mut cx, "?").await?)));
    let runner = runner(around(around(wired(child, "START>a a>b b>c c>END"))));
    assert_eq!(start(&runner).await.questions().len(), 1);
    assert_eq!(
        (lines(runner.answer([Answer::new("c")]).await.unwrap()), passes.count()),
        ("1 2 c".into(), 2)
    );
}

#[derive(State, Clone, Default)]
struct Tally {
    #[state(sum)]
    total: usize,
}

#[tokio::test]
async fn a_subgraph_with_its_own_state_can_send_its_parent_on() {
    let add = async |_, _| Ok(Command::exit("escalate").update(Tally::update().total(40)));
    let child = Graph::builder().node("add", add).start_at("add").exits("add", ["escalate"]).build().unwrap();
    let parent = || {
        Graph::builder().subgraph(
            "sub",
            child.clone(),
            |log: &Log| Tally { total: log.note.len() },
            |tally| line(tally.total),
        )
    };

    let graph = wired(parent(), "START>sub sub>usual usual>END escalate>END");
    assert_eq!(lines(runner(graph).run(Log::update().note("xx")).await.unwrap()), "42 escalate");
    let problem = parent().start_at("sub").edge("sub", END).build().unwrap_err().to_string();
    assert_eq!(problem, "`sub` leads to `escalate`, which is not a node");
}

#[tokio::test]
async fn a_long_text_is_stored_once_at_any_depth() {
    let store = MemoryStore::default();
    let inner =
        single(async |mut cx| cx.effect("write", &(), async || Ok("word ".repeat(20_000))).await.map(line));
    let runner = on(around(around(around(inner))), &store);
    assert_eq!(lines(start(&runner).await).len(), 100_000);
    assert_eq!(lines(start(&runner).await).len(), 200_001);
    let stored: usize = store.read("t", ALL).await.unwrap().iter().map(|record| record.len()).sum();
    assert!(stored < 106_000, "{stored} bytes");
}
