use std::sync::Arc;

use consort_core::store::{MemoryStore, StoreError};
use consort_core::{
    Answer, CancellationToken, END, Graph, GraphBuilder, Outcome, RunError, Runner, State, Status,
};

use crate::support::*;

fn counting_to(end: usize) -> GraphBuilder<Log> {
    wired(Graph::builder(), "START>a").branch(
        "a",
        move |log| log.lines.len() < end,
        [(true, "a"), (false, END)],
    )
}

fn two_lingering(alive: &Arc<()>) -> GraphBuilder<Log> {
    wired(lingering(lingering(Graph::builder(), "a", alive), "b", alive), "START>a START>b a>END b>END")
}

#[tokio::test]
async fn the_step_limit_is_an_outcome_that_can_be_raised() {
    let store = MemoryStore::default();
    assert_eq!(start(&on(counting_to(5).step_limit(3), &store)).await.reason().code, "step_limit");
    assert_eq!(on(counting_to(5).step_limit(4), &store).resume().await.unwrap().status(), Status::Limit);
    assert_eq!(lines(on(counting_to(5).step_limit(5), &store).resume().await.unwrap()), "a a a a a");
    assert_eq!(start(&Runner::new(counting_to(usize::MAX).build().unwrap())).await.status(), Status::Limit);
}

#[tokio::test]
async fn a_limit_cannot_be_swallowed() {
    let graph = single(async |mut cx| {
        drop(cx.child("inner").limit("quota", "spent"));
        Ok(line("went on"))
    });
    assert_eq!(start(&runner(graph)).await.reason().code, "quota");
}

#[tokio::test]
async fn a_panic_fails_the_run_and_not_the_process() {
    let late = single(async |_| {
        tokio::task::yield_now().await;
        panic!("late")
    });
    let early = single(|_| -> std::future::Ready<_> { panic!("early") });
    let in_branch = wired(Graph::builder(), "START>a").branch("a", |_| panic!("branch"), [((), END)]);
    for (graph, message) in [
        (wired(late, "START>b b>END"), "n: panicked: late"),
        (early, "n: panicked: early"),
        (in_branch, "panicked: branch"),
    ] {
        assert_eq!(failure(start(&runner(graph)).await).message, message);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_stops_every_task_and_frees_the_thread() {
    let alive = Arc::new(());
    let runner = runner(two_lingering(&alive));
    let mut handle = runner.start(Log::update()).await.unwrap();
    sleep(1).await;
    assert_eq!((handle.status(), Arc::strong_count(&alive)), (Status::Running, 3));
    assert_eq!(runner.resume().await, Err(StoreError::Busy("t".into()).into()));

    handle.cancel();
    assert_eq!(handle.outcome().await, Some(Outcome::Cancelled));
    assert_eq!((handle.status(), Arc::strong_count(&alive)), (Status::Cancelled, 1));
    assert_eq!(runner.resume().await.unwrap().status(), Status::Done);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_handle_leaks_no_task() {
    let alive = Arc::new(());
    let runner = runner(two_lingering(&alive));
    let handle = runner.start(Log::update()).await.unwrap();
    sleep(1).await;
    drop(handle);
    assert_eq!(runner.edit(Log::update()).await, Ok(Log::default()), "the thread is free at once");
    sleep(1).await;
    assert_eq!(
        (Arc::strong_count(&alive), tokio::runtime::Handle::current().metrics().num_alive_tasks()),
        (1, 0)
    );
    assert_eq!(runner.resume().await.unwrap().status(), Status::Done);
}

#[tokio::test]
async fn no_step_starts_after_a_cancel() {
    let token = CancellationToken::new();
    let trigger = token.clone();
    let graph = Graph::builder().node("a", move |_, _| {
        trigger.cancel();
        async { Ok(()) }
    });
    let runner = runner(wired(graph, "START>a a>b b>END")).cancel_on(token);
    assert_eq!(start(&runner).await, Outcome::Cancelled);
    assert_eq!(runner.state().await.unwrap().count("b"), 0);
}

#[tokio::test]
async fn a_handle_streams_events_and_takes_answers() {
    let graph = single(async |mut cx| Ok(line(ask(&mut cx.named("clerk"), "name?").await?)));
    let mut handle = Runner::new(graph.build().unwrap()).start(Log::update()).await.unwrap();
    let mut seen = Vec::new();
    while let Some(event) = handle.next_event().await {
        seen.push(format!("{}@{}", get_event_type(&event), event.path.join("/")));
    }
    assert_eq!((seen, handle.status()), (vec!["question@clerk".into(), "done@".into()], Status::Waiting));
    assert!(matches!(handle.answer([Answer::new(1)]).await, Err(RunError::BadAnswer(_))));
    handle.answer([Answer::new("Ada")]).await.unwrap();
    assert_eq!(lines(handle.outcome().await.unwrap()), "Ada");
}

#[tokio::test]
async fn an_observer_that_never_reads_holds_nothing_up() {
    let mut runner = runner(counting_to(100));
    let mut events = runner.subscribe_with_backlog(4);
    assert_eq!(start(&runner).await.status(), Status::Done);
    drop(runner);
    let mut kinds = Vec::new();
    while let Some(event) = events.next().await {
        kinds.push(get_event_type(&event));
    }
    assert_eq!(kinds, ["lagged", "step", "step", "step", "done"]);
}

fn get_event_type(event: &consort_core::Event) -> String {
    serde_json::json!(event)["type"].as_str().unwrap().to_owned()
}
