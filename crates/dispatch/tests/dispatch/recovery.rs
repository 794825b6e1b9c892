//! What a dispatcher does with the work that it finds in the store.

use consort_core::Shape;
use consort_core::Status::{Done, Failed, Running, Waiting};
use consort_core::store::{Claim, StoreError};
use consort_core::testing::{FailingStore, Fault};
use parking_lot::Mutex;

use crate::faulty_store::FaultyStore;
use crate::support::*;

async fn interrupt_run(store: &MemoryStore, texts: &[&str]) {
    let dispatcher = start_default_dispatcher(store).await;
    for text in texts {
        dispatcher.submit(create_message(text)).await.unwrap();
    }
    sleep_ms(10).await;
    dispatcher.shut_down(Duration::ZERO).await;
}

#[tokio::test]
async fn a_store_without_an_inbox_is_rejected_by_name() {
    let store = FailingStore::new(MemoryStore::default(), Fault::Before(0));
    let error = start_dispatcher(store, create_agent(), Options::default()).await.unwrap_err().to_string();
    assert!(error.contains("FailingStore") && error.contains("no inbox"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_keeps_ending_its_process_fails_and_the_queue_continues() {
    let store = MemoryStore::default();
    interrupt_run(&store, &["slow", "b"]).await;
    for _ in 0..5 {
        assert_eq!(list_runs(&store, "t").await[0].1, Running);
        interrupt_run(&store, &[]).await;
    }
    let _dispatcher = start_default_dispatcher(&store).await;
    assert_runs(&store, &[("slow", Failed), ("b", Done)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_a_deploy_has_stranded_fails_with_the_reason() {
    let (store, records, mut options) =
        (MemoryStore::default(), Arc::new(Mutex::new(String::new())), Options::default());
    interrupt_run(&store, &["slow"]).await;
    let log = records.clone();
    options.on_log = Arc::new(move |record| *log.lock() += &format!("{record:?}"));
    let _dispatcher =
        start_dispatcher(store.clone(), create_agent().shaped(Shape::new("other", "")), options)
            .await
            .unwrap();
    assert_runs(&store, &[("slow", Failed)]).await;
    assert!(records.lock().contains("is now of the kind `other`"), "{records:?}");
}

#[tokio::test]
async fn a_sleep_that_another_program_began_is_ended_on_time() {
    use consort_core::store::{EntryKind, Inbox};

    let store = MemoryStore::default();
    let runner = Runner::new(create_agent()).label("served_team", "team").store(store.clone()).thread("t");
    assert_eq!(runner.run("sleep").await.unwrap().status, Waiting);
    let mut entry = store.list_entries("t").await.unwrap().remove(0);
    assert_eq!(
        (entry.kind, entry.wake_time),
        (EntryKind::Wake, list_questions(&store).await[0].get_wake_time())
    );
    tokio::time::pause();
    let _dispatcher = start_default_dispatcher(&store).await;
    assert_runs(&store, &[("sleep", Waiting)]).await;

    // A wake time is on the system's clock, which cannot be advanced.
    store.delete_entry("t", &entry, 0).await.unwrap();
    entry.wake_time = Some(std::time::SystemTime::now());
    store.insert_entry("t", &entry).await.unwrap();
    assert_runs(&store, &[("sleep", Done)]).await;
    assert_eq!(store.list_entries("t").await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_client_waits_out_a_full_disk() {
    let (store, faulty_store) = FaultyStore::create_pair();
    let dispatcher =
        start_dispatcher(faulty_store.clone(), create_agent(), Options::default()).await.unwrap();
    let report = tokio::spawn(dispatcher.submit(create_message("a")).await.unwrap().wait_for_report());
    faulty_store.set_disk_full(true);
    sleep_ms(90_000).await;
    assert!(!dispatcher.is_healthy().await && !report.is_finished());
    faulty_store.set_disk_full(false);
    assert_eq!(report.await.unwrap().unwrap().status, Done);
    assert_runs(&store, &[("a", Done)]).await;
    assert!(dispatcher.is_healthy().await);
}

#[tokio::test(start_paused = true)]
async fn a_message_behind_another_program_does_not_keep_reading_its_thread() {
    let (store, faulty_store) = FaultyStore::create_pair();
    let dispatcher =
        start_dispatcher(faulty_store.clone(), create_agent(), Options::default()).await.unwrap();
    let lease = store.claim("t", Claim::IfFree).await.unwrap();
    let report = tokio::spawn(dispatcher.submit(create_message("a")).await.unwrap().wait_for_report());
    sleep_ms(60_000).await;
    assert_eq!(faulty_store.count_reads(), 1);
    drop(lease);
    assert_eq!(report.await.unwrap().unwrap().status, Done);
}

#[tokio::test(start_paused = true)]
async fn a_thread_moves_with_its_queue_and_its_old_id_is_refused() {
    let (source, target) = (MemoryStore::default(), MemoryStore::default());
    interrupt_run(&source, &["a", "b"]).await;
    let updated = threads::info(&source, "t").await.unwrap().updated;
    let faulty_target = FaultyStore::new(&target, 0, 0.0);
    faulty_target.set_disk_full(true);
    threads::transfer(&source, &faulty_target, "t").await.unwrap_err();

    let source_dispatcher = start_default_dispatcher(&source).await;
    assert_runs(&source, &[("a", Running)]).await;
    threads::transfer(&source, &target, "t").await.unwrap();
    assert_eq!(
        source_dispatcher.submit(create_message("c")).await.unwrap_err(),
        StoreError::Moved("t".into()).into()
    );
    assert_eq!(threads::info(&target, "t").await.unwrap().updated, updated);
    let _target_dispatcher = start_default_dispatcher(&target).await;
    assert_runs(&target, &[("a", Done), ("b", Done)]).await;
    assert_runs(&source, &[]).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_keeps_ending_its_process_fails_without_repeating_the_history() {
    use consort_core::store::Inbox;

    let store = MemoryStore::default();
    let dispatcher = start_default_dispatcher(&store).await;
    dispatcher.submit(create_message("a")).await.unwrap();
    let earlier = vec![consort_agent::Entry::User(consort_llm::Message::user("a"))];
    dispatcher.submit(Message::new("team", Task::from("b").after(earlier)).with_thread("t")).await.unwrap();
    let entry = store.list_entries("t").await.unwrap().remove(0);
    for _ in 0..10 {
        store.count_attempt("t", &entry).await.unwrap();
    }
    assert_runs(&store, &[("a", Done), ("b", Failed)]).await;
    let history = History::load(&store, "t").await.unwrap();
    assert_eq!(history.runs()[1].input::<Task>().unwrap().earlier, []);
}
