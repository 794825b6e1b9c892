use std::sync::Arc;
use std::time::Duration;

use consort_core::{Answer, Command, END, Graph, GraphBuilder};
use tokio::time::Instant;

use crate::support::*;

async fn order(graph: GraphBuilder<Log>) -> String {
    lines(start(&runner(graph)).await)
}

fn twice(graph: GraphBuilder<Log>, from: &'static str, again: &str) -> GraphBuilder<Log> {
    graph.branch(from, move |log| log.count(from) < 2, [(true, again), (false, END)])
}

fn slow(graph: GraphBuilder<Log>, name: &'static str, seconds: u64) -> GraphBuilder<Log> {
    graph.node(name, move |_, _| async move {
        sleep(seconds).await;
        Ok(line(name))
    })
}

#[tokio::test]
async fn a_join_runs_once_after_uneven_branches() {
    for (edges, expected) in [
        ("START>f f>a f>b a>a2 b>b2 b2>b3 a2>j b3>j j>END", "f a b a2 b2 b3 j"),
        ("START>f f>j f>a a>j j>END", "f a j"),
        ("START>a START>b b>b2 a>j b2>j j>END", "a b b2 j"),
        ("START>f f>a f>g g>p g>q q>q2 p>i q2>i i>j a>j j>END", "f a g p q q2 i j"),
    ] {
        assert_eq!(order(wired(Graph::builder(), edges)).await, expected, "{edges}");
    }
}

#[tokio::test]
async fn a_join_does_not_wait_for_a_skipped_or_a_departed_branch() {
    let skipped = wired(Graph::builder(), "START>f a>j b>j c>j j>END").branch(
        "f",
        |_| 1,
        [(1, "a"), (0, "b"), (1, "c")],
    );
    assert_eq!(order(skipped).await, "f a c j");
    let departed = wired(Graph::builder(), "START>f f>a f>b b>b2 a>j x>x2 x2>END j>END").branch(
        "b2",
        |_| 1,
        [(0, "j"), (1, "x")],
    );
    assert_eq!(order(departed).await, "f a b b2 j x x2");
}

#[tokio::test]
async fn a_join_inside_a_loop_runs_once_each_round() {
    let around = twice(wired(Graph::builder(), "START>f f>a f>b b>b2 a>j b2>j"), "j", "f");
    assert_eq!(order(around).await, "f a b b2 j f a b b2 j");
    let supervisor = wired(Graph::builder(), "START>s a>s b>b2 b2>s");
    let supervisor =
        supervisor.branch("s", |log| log.count("s") < 3, [(true, "a"), (true, "b"), (false, END)]);
    assert_eq!(order(supervisor).await, "s a b b2 s a b b2 s");
    let into_a_branch = twice(wired(Graph::builder(), "START>f f>a f>b b>b2 b2>b3 a>j b3>j"), "j", "b");
    assert_eq!(order(into_a_branch).await, "f a b b2 b3 j b b2 b3 j");
}

#[tokio::test]
async fn a_join_waits_for_a_branch_that_loops() {
    let graph = wired(Graph::builder(), "START>f f>a f>b a>j p>b q>b j>END");
    let graph = graph.branch("b", |log| log.count("b") < 3, [(true, "p"), (true, "q"), (false, "j")]);
    assert_eq!(order(graph).await, "f a b p q b p q b j");
}

fn sending(items: &'static [u64]) -> GraphBuilder<Log> {
    let work = async |seconds: u64, _, _| {
        sleep(seconds).await;
        Ok(line(seconds))
    };
    let graph = Graph::builder().node("f", move |_, _| async move { Ok(Command::send("w", items.to_vec())) });
    wired(graph.routes("f", ["w"]).worker("w", work), "START>f w>j")
}

#[tokio::test(start_paused = true)]
async fn sends_merge_in_the_order_sent_and_an_empty_one_reaches_the_join() {
    assert_eq!(order(twice(sending(&[3, 1, 2]), "j", "f")).await, "3 1 2 j 3 1 2 j");
    assert_eq!(order(twice(sending(&[]), "j", "f")).await, "j j");
}

#[tokio::test]
async fn a_join_waits_for_workers_that_send_on() {
    let count_down = async |left: u8, _, _| {
        Ok(if left == 0 { Command::goto("j") } else { Command::send("w", [left - 1]) }.update(line(left)))
    };
    let graph =
        Graph::builder().node("f", async |_, _| Ok(Command::send("w", [0u8, 2]))).worker("w", count_down);
    assert_eq!(
        order(wired(graph.routes("f", ["w"]).routes("w", ["w", "j"]), "START>f j>END")).await,
        "0 2 1 0 j"
    );
}

#[tokio::test(start_paused = true)]
async fn the_concurrency_limit_is_kept_full_and_never_passed() {
    let started = Instant::now();
    assert_eq!(order(sending(&[4, 1, 1, 1, 1, 2, 2]).edge("j", END).concurrency(2)).await, "4 1 1 1 1 2 2 j");
    assert_eq!(started.elapsed(), Duration::from_secs(6));
}

#[tokio::test(start_paused = true)]
async fn a_background_node_holds_up_only_its_join() {
    let graph = ["a", "b", "c", "d", "e"]
        .into_iter()
        .fold(slow(Graph::builder(), "slow", 10), |graph, name| slow(graph, name, 1));
    let graph = wired(graph, "START>slow START>a a>b b>c c>d d>e e>j slow>j j>END").background("slow");
    let started = Instant::now();
    assert_eq!(order(graph).await, "a b c d e slow j");
    assert_eq!(started.elapsed(), Duration::from_secs(10));
}

#[tokio::test]
async fn a_resumed_background_node_sees_the_state_that_it_started_from() {
    let late = async |log: Arc<Log>, mut cx| {
        Ok(line(format!("{}:{}", ask(&mut cx, "?").await?, log.lines.join("+"))))
    };
    let graph = wired(Graph::builder().node("late", late), "START>f f>late f>a a>b b>END late>END")
        .background("late");
    let runner = runner(graph);
    assert_eq!(start(&runner).await.questions().len(), 1);
    assert_eq!(lines(runner.answer([Answer::new("saw")]).await.unwrap()), "f a b saw:f");
}

#[tokio::test(start_paused = true)]
async fn finished_branches_are_saved_when_a_sibling_fails() {
    let (quick, late, flaky) = (Calls::new(), Calls::new(), Calls::new());
    let graph = Graph::builder()
        .node("quick", move |_, _| async move { Ok(line(quick.next())) })
        .node("flaky", move |_, _| async move { flaky.fail_first(1).map(|()| line("flaky")) })
        .node("late", move |_, _| async move {
            sleep(5).await;
            Ok(line(late.next()))
        });
    let runner = runner(wired(graph, "START>quick START>flaky START>late quick>END flaky>END late>END"));
    assert_eq!(failure(start(&runner).await).message, "flaky: not yet");
    assert_eq!(lines(runner.resume().await.unwrap()), "1 flaky 1");
}

#[tokio::test]
async fn a_join_that_may_send_work_back_still_waits_for_it() {
    let review = |graph: GraphBuilder<Log>| graph.branch("j", |_| false, [(true, "a"), (false, END)]);
    assert_eq!(order(review(wired(Graph::builder(), "START>s s>j s>a a>b b>j"))).await, "s a b j");
    assert_eq!(order(review(wired(Graph::builder(), "START>s s>j s>a a>j a>x x>END"))).await, "s a j x");
    let redrafting = wired(Graph::builder(), "START>s s>j s>a").branch(
        "a",
        |log| log.count("a") < 2,
        [(true, "a"), (false, "j")],
    );
    assert_eq!(order(review(redrafting)).await, "s a a j");
}

#[tokio::test]
async fn a_step_outlives_only_as_many_failures_as_it_tolerates() {
    let tolerating = |most, calls: Calls| {
        let work = move |item: u8, _, mut cx: consort_core::Context| async move {
            cx.effect("call", &(), async || if item == 1 { Ok(()) } else { calls.fail_first(2) })
                .await
                .map(|()| line(item))
        };
        let graph = Graph::builder()
            .node("f", async |_, _| Ok(Command::send("w", 0..3u8)))
            .routes("f", ["w"])
            .worker("w", work);
        runner(
            wired(graph, "START>f w>j j>END")
                .tolerate(["w"], most, |_, index, _| line(format!("lost{index}"))),
        )
    };
    assert_eq!(lines(start(&tolerating(2, Calls::new())).await), "lost0 1 lost2 j");
    let strict = tolerating(1, Calls::new());
    assert_eq!(failure(start(&strict).await).message, "w: not yet; w: not yet");
    assert_eq!(lines(strict.resume().await.unwrap()), "0 1 2 j");
}
