use consort_core::store::{Checkpointer, Filter};
use consort_server::Limits;

use crate::*;

fn messages(thread: &Value) -> Vec<&str> {
    thread["runs"].as_array().unwrap().iter().map(|run| run["message"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn messages_queue_within_limits_and_outlive_the_server() {
    let (store, mut limits) = (Arc::default(), Limits::default());
    (limits.queued, limits.runs) = (2, 4);
    let first = Served::new(server(&store, solo(&parrot())).limits(limits)).await;
    for (thread, message, status) in [
        ("t", "slow", 202),
        ("t", "b", 202),
        ("t", "c", 202),
        ("t", "d", 429),
        ("u", "slow", 202),
        ("v", "e", 429),
    ] {
        expect(first.start(thread, message), status).await;
    }
    let fork = expect(first.post("threads/t/fork", json!({"step": 1})), 201).await["thread"].take();
    first.service.shut_down(Duration::from_millis(50)).await;
    expect(first.start("w", "late"), 503).await;
    // A run that no server started is not a server's to resume.
    let foreign = Runner::new(solo(&parrot())).store(store.clone()).thread("foreign");
    tokio::time::timeout(Duration::from_millis(50), foreign.run("slow")).await.unwrap_err();

    let model = ScriptedModel::from_fn(|_| "Done.");
    let second = Served::new(server(&store, solo(&model))).await;
    assert_eq!(messages(&second.until("t", &["done"; 3]).await), ["slow", "b", "c"]);
    second.until("u", &["done"]).await;
    second.until(fork.as_str().unwrap(), &["running"]).await;
    assert_eq!((model.requests().len(), store.list(Filter::ALL).await.unwrap().len()), (4, 4));
}

#[tokio::test]
async fn a_message_that_was_queued_in_format_1_is_sent() {
    let (store, model) = (Arc::<MemoryStore>::default(), ScriptedModel::from_fn(|_| "Done."));
    for (thread, exported) in [
        ("t", &include_bytes!("../fixtures/format-1-served.thread")[..]),
        ("queued:1", include_bytes!("../fixtures/format-1-queued.thread")),
    ] {
        consort_core::threads::import(&store, exported, thread).await.unwrap();
    }
    let served = Served::new(server(&store, solo(&model))).await;
    assert_eq!(messages(&served.until("t", &["done"; 2]).await), ["slow", "next"]);
}

#[tokio::test]
async fn a_server_that_is_up_already_takes_over_from_one_that_goes() {
    let (store, model) = (Arc::default(), ScriptedModel::from_fn(|_| "Done."));
    let old = Served::new(server(&store, solo(&parrot()))).await;
    let new = Served::new(server(&store, solo(&model))).await;
    for message in ["slow", "b", "c"] {
        expect(old.start("t", message), 202).await;
    }
    assert_eq!(expect(new.get("threads?limit=1"), 200).await[0]["thread"], "t");
    old.service.shut_down(Duration::ZERO).await;
    assert_eq!(messages(&new.until("t", &["done"; 3]).await), ["slow", "b", "c"]);
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_message_waits_for_a_thread_that_another_process_holds() {
    let store = Arc::default();
    let (one, other) = (
        Served::new(server(&store, solo(&parrot()))).await,
        Served::new(server(&store, solo(&parrot()))).await,
    );
    expect(one.start("t", "slow"), 202).await;
    expect(other.start("t", "next"), 202).await;
    expect(one.post("threads/t/cancel", json!({})), 202).await;
    assert_eq!(messages(&other.until("t", &["cancelled", "done"]).await), ["slow", "next"]);
}

#[tokio::test]
async fn a_message_that_was_queued_before_a_question_waits_for_its_answer() {
    let asker = consort_agent::from_fn("asker", async |input, mut cx| {
        tokio::time::sleep(Duration::from_millis(200)).await;
        if input.task() == "ask" {
            cx.ask(consort_core::Question::new::<String>("name", "Who?")).await
        } else {
            Ok("Done.".to_owned())
        }
    });
    let store = Arc::default();
    let served = Served::new(server(&store, asker.clone())).await;
    for (thread, message) in
        ["t", "elsewhere", "removed"].into_iter().flat_map(|thread| [(thread, "ask"), (thread, "next")])
    {
        expect(served.start(thread, message), 202).await;
    }
    assert_eq!(served.until("elsewhere", &["waiting"]).await["queued"], json!(["next"]));
    served.until("removed", &["waiting"]).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    consort_core::threads::remove(&store, &["removed"]).await.unwrap();
    Runner::new(asker)
        .store(store.clone())
        .thread("elsewhere")
        .answer([consort_core::Answer::new("Ada")])
        .await
        .unwrap()
        .into_result()
        .unwrap();
    served.until("elsewhere", &["done"; 2]).await;
    assert_eq!(consort_dispatch::list_queued_messages(&store, "removed").await.unwrap(), []);
    expect(served.get("threads/removed"), 404).await;

    let question = served.until("t", &["waiting"]).await["runs"][0]["result"]["waiting"][0]["id"].take();
    assert_eq!(
        expect(served.chat("Hello?").header("x-consort-thread", "t"), 409).await["error"]["code"],
        "waiting"
    );
    expect(served.post("threads/t/answers", json!({"answers": {question.as_str().unwrap(): "Ada"}})), 202)
        .await;
    assert_eq!(messages(&served.until("t", &["done"; 2]).await), ["ask", "next"]);
}
