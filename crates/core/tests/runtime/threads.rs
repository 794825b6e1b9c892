use std::sync::Arc;
use std::time::Duration;

use consort_core::store::{Checkpointer, Claim, MemoryStore, StoreError};
use consort_core::testing::conformance;
use consort_core::{END, Graph, GraphBuilder, RunError, Runner, START, State, Status, replay, threads};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_memory_store_conforms() {
    let store = MemoryStore::default();
    conformance::check(async || store.clone()).await;
}

fn keyed() -> GraphBuilder<Log> {
    wired(
        Graph::builder().node("b", async |_, cx: consort_core::Context| Ok(line(cx.idempotency_key()))),
        "START>a a>b b>END",
    )
}

#[tokio::test]
async fn a_fork_goes_on_from_its_step_with_keys_of_its_own() {
    let store = MemoryStore::default();
    let runner = on(keyed(), &store);
    let original = runner.run(line("in")).await.unwrap().done().unwrap();
    let history = runner.history().await.unwrap();
    let steps: Vec<_> = history.steps().into_iter().map(|step| step.nodes.concat()).collect();
    assert_eq!(steps, [START, "a", "b", END]);
    assert_eq!(history.state_at::<Log>(2).unwrap().lines, ["in", "a"]);

    threads::fork(&store, "t", 2, "fork").await.unwrap();
    let forked = runner.clone().thread("fork").resume().await.unwrap().done().unwrap();
    assert_eq!((&forked.lines[..2], forked.lines.len()), (&original.lines[..2], 3));
    assert_ne!(forked.lines[2], original.lines[2]);
    assert_eq!(runner.state().await.unwrap(), original);
    assert_eq!(
        threads::fork(&store, "t", 2, "fork").await.unwrap_err(),
        RunError::ThreadExists("fork".into())
    );
    assert_eq!(
        threads::fork(&store, "t", 5, "x").await.unwrap_err(),
        RunError::NoSuchStep { step: 5, last: 4 }
    );
}

#[derive(State, Clone, Debug, Default)]
#[state(version = 2)]
struct Changed {
    lines: Vec<String>,
    note: String,
}

#[tokio::test]
async fn only_an_unfinished_run_is_tied_to_its_shape() {
    let store = MemoryStore::default();
    let graph = |edges| wired(Graph::builder(), edges).pause_after("a");
    assert_eq!(start(&on(graph("START>a a>b b>END"), &store)).await.status(), Status::Waiting);

    let renamed = on(graph("START>a a>c c>END"), &store).resume().await.unwrap_err().to_string();
    assert!(renamed.contains("node `b` is gone"), "{renamed}");
    let nothing = async |_, _| Ok(());
    let retyped = Graph::<Changed>::builder()
        .node("a", nothing)
        .node("b", nothing)
        .start_at("a")
        .edge("a", "b")
        .edge("b", END);
    let retyped =
        Runner::new(retyped.build().unwrap()).store(store.clone()).thread("t").resume().await.unwrap_err();
    let changes = ["field `lines` (append) now has the reducer `set`", "state version 0 is now 2"];
    assert_eq!(retyped, RunError::ShapeChanged(changes.map(String::from).into()));

    assert_eq!(lines(on(graph("b>END a>b START>a"), &store).resume().await.unwrap()), "a b");
    assert_eq!(lines(start(&on(wired(Graph::builder(), "START>c c>END"), &store)).await), "a b c");
}

#[tokio::test]
async fn a_threads_context_is_fixed_by_its_first_run() {
    let runner = runner(single(async |cx| Ok(line(cx.thread_context()))));
    assert_eq!(lines(start(&runner.clone().context(json!(1))).await), "1");
    assert_eq!(lines(start(&runner).await), "1 1");
    assert_eq!(runner.context(json!(2)).run(Log::update()).await, Err(RunError::ContextChanged("t".into())));
}

#[tokio::test(start_paused = true)]
async fn a_stalled_owner_cannot_write_after_a_takeover() {
    let store = MemoryStore::default();
    let runner = on(wired(lingering(Graph::builder(), "a", &Arc::new(())), "START>a a>b b>END"), &store);
    let mut stalled = runner.start(Log::update()).await.unwrap();
    drop(store.claim("t", Claim::TakeOver).await.unwrap());
    assert_eq!(failure(stalled.outcome().await.unwrap()).message, StoreError::Stale("t".into()).to_string());
    assert_eq!(runner.history().await.unwrap().steps().len(), 1);
}

#[tokio::test]
async fn pruning_spares_whatever_can_be_resumed_or_is_recent() {
    let store = MemoryStore::default();
    let paused = on(keyed().pause_before("b"), &store);
    assert_eq!(start(&on(keyed(), &store).thread("done")).await.status(), Status::Done);
    assert_eq!(start(&on(keyed().step_limit(1), &store).thread("limited")).await.status(), Status::Limit);
    assert_eq!(start(&paused).await.status(), Status::Waiting);

    assert_eq!(threads::prune(&store, Duration::from_secs(60)).await.unwrap(), [""; 0]);
    assert_eq!(threads::prune(&store, Duration::ZERO).await.unwrap(), ["done"]);
    assert_eq!(threads::remove(&store, &["t", "typo"]).await, Err(RunError::NoSuchThread("typo".into())));
    assert_eq!(paused.resume().await.unwrap().status(), Status::Done);
}

#[tokio::test]
async fn an_export_replays_with_no_effect_and_shows_the_first_change() {
    let calls = Calls::new();
    let asking = move |prompts: &'static [&str]| {
        let call = move |log: Arc<Log>, mut cx: consort_core::Context| async move {
            for prompt in prompts {
                cx.effect("model", &(prompt, &log.lines), async || Ok(calls.next())).await?;
            }
            Ok(line("n"))
        };
        wired(Graph::builder().node("n", call), "START>a a>n n>END").pause_before("n")
    };
    let store = MemoryStore::default();
    let recorded = on(asking(&["one", "two"]), &store);
    assert_eq!(start(&recorded).await.status(), Status::Waiting);
    recorded.edit(line("edit")).await.unwrap();
    assert_eq!(lines(recorded.resume().await.unwrap()), "a edit n");
    assert_eq!(start(&recorded).await.status(), Status::Waiting);
    let mut exported = threads::export(&store, "t").await.unwrap();
    let history = threads::read_export(&exported).unwrap();
    exported[40] ^= 1;
    assert!(threads::read_export(&exported).unwrap_err().to_string().contains("damaged"));

    for (prompts, expected) in [
        (&["one", "two"][..], None),
        (&["two", "one"], None),
        (&["one", "2"], Some("the request was not made in the recorded run")),
        (&["one"], Some("the recorded request is no longer made")),
        (&["one", "two", "3"], Some("the request was not made in the recorded run")),
    ] {
        let divergence = replay(&runner(asking(prompts)), &history).await.unwrap();
        assert_eq!(divergence.as_ref().map(|divergence| &*divergence.problem), expected, "{prompts:?}");
        assert!(
            divergence.is_none_or(|divergence| divergence.to_string().starts_with("run 1, at /2.0:n/model"))
        );
    }
    assert_eq!(calls.count(), 2);
}

#[tokio::test]
async fn a_newer_or_unreadable_journal_is_refused() {
    let store = MemoryStore::default();
    let newer = rmp_serde::to_vec_named(&(json!({"opened": {"format": 99, "nonce": ""}}))).unwrap();
    for (thread, record) in [("newer", newer), ("garbage", vec![0xc1, 1, 2])] {
        store.claim(thread, Claim::IfFree).await.unwrap().0.append(vec![record.into()], None).await.unwrap();
    }
    let open = async |thread| on(keyed(), &store).thread(thread).run(Log::update()).await.unwrap_err();
    assert!(matches!(open("newer").await, RunError::Store(StoreError::NewerFormat { found: 99, .. })));
    assert!(matches!(open("garbage").await, RunError::Store(StoreError::Corrupt { index: 0, .. })));
    assert_eq!(open("").await, RunError::BadThreadId(String::new()));
}
