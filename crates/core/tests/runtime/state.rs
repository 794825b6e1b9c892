use std::collections::BTreeMap;
use std::sync::Arc;

use consort_core::store::{ALL, Checkpointer, MemoryStore};
use consort_core::{END, Graph, Runner, State};

use crate::support::*;

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Order {
    coupon: Option<String>,
    #[state(append)]
    items: Vec<u32>,
    #[state(append)]
    prices: BTreeMap<String, u32>,
    #[state(sum)]
    total: u32,
    #[state(reduce = digits)]
    code: u32,
}

fn digits(code: &mut u32, digit: u32) {
    *code = *code * 10 + digit;
}

#[tokio::test]
async fn every_kind_of_update_is_read_back_as_it_was_applied() {
    let change = async |_, _| {
        let update = Order::update().coupon(None).items(vec![2]).set_items(vec![3]).items(vec![4]);
        Ok(update.prices([("b".into(), 2)].into()).total(5).code(2).code(3))
    };
    let graph = Graph::builder().node("n", change).start_at("n").edge("n", END).build().unwrap();
    let runner = Runner::new(graph).store(MemoryStore::default());
    let input = Order::update()
        .coupon(Some("X".into()))
        .items(vec![1])
        .prices([("a".into(), 1)].into())
        .total(1)
        .code(1);
    let expected = Order {
        coupon: None,
        items: vec![3, 4],
        prices: [("a".into(), 1), ("b".into(), 2)].into(),
        total: 6,
        code: 123,
    };
    assert_eq!(runner.run(input).await.unwrap().done().unwrap(), expected);
    assert_eq!(runner.state().await.unwrap(), expected);
    assert_eq!(runner.resume().await.unwrap().done().unwrap(), expected);
}

#[tokio::test]
async fn state_carries_over_from_run_to_run_and_not_between_threads() {
    let runner = runner(wired(Graph::builder(), "START>a a>END"));
    assert_eq!(lines(runner.run(line(1)).await.unwrap()), "1 a");
    assert_eq!(lines(runner.run(line(2)).await.unwrap()), "1 a 2 a");
    assert_eq!(lines(runner.clone().thread("other").run(line(3)).await.unwrap()), "3 a");
}

#[tokio::test]
async fn two_writes_to_a_plain_field_in_one_step_are_named() {
    let write = async |_, _| Ok(Log::update().note("mine"));
    let graph = wired(Graph::builder().node("a", write).node("b", write), "START>a START>b a>END b>END");
    let message = failure(start(&runner(graph)).await).message;
    assert_eq!(message, "`a` and `b` both set `note` in one step; give that field a reducer");
}

#[tokio::test]
async fn storage_grows_with_what_changed() {
    let store = MemoryStore::default();
    let add = async |log: Arc<Log>, _| Ok(line(format!("{:01000}", log.lines.len())).note(&log.note));
    let graph = Graph::builder().node("n", add).start_at("n").branch(
        "n",
        |log| log.lines.len() < 1000,
        [(true, "n"), (false, END)],
    );
    let runner = on(graph, &store);
    let state = runner.run(Log::update().note("x".repeat(20_000))).await.unwrap().done().unwrap();

    let stored: usize = store.read("t", ALL).await.unwrap().iter().map(|record| record.len()).sum();
    assert!(stored < 1000 * 1150 + 20_000, "{stored} bytes");
    assert_eq!(runner.state().await.unwrap(), state);
}

#[tokio::test]
async fn a_step_copies_no_state() {
    let address = async |log: Arc<Log>, _| Ok(line(format!("{:p}", log.note.as_ptr())));
    let graph = wired(
        Graph::builder().node("a", address).node("b", address).node("c", address),
        "START>a a>b a>c b>END c>END",
    );
    let state = runner(graph).run(Log::update().note("large")).await.unwrap().done().unwrap();
    assert_eq!(state.lines, vec![format!("{:p}", state.note.as_ptr()); 3]);
}
