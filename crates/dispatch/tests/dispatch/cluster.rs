//! A request may arrive at any dispatcher.

use consort_core::Status::{Cancelled, Done, Waiting};

use crate::faulty_store::FaultyStore;
use crate::support::*;

async fn start_two_dispatchers() -> (MemoryStore, Dispatcher, Dispatcher) {
    let store = MemoryStore::default();
    (store.clone(), start_default_dispatcher(&store).await, start_default_dispatcher(&store).await)
}

#[tokio::test(start_paused = true)]
async fn one_key_runs_once_and_both_tickets_get_the_report() {
    let (store, one, other) = start_two_dispatchers().await;
    let send = async |dispatcher: &Dispatcher, text| {
        dispatcher.submit(create_message(text).with_key("k")).await?.wait_for_report().await
    };
    let (first, second) = tokio::join!(send(&one, "a"), send(&other, "a"));
    assert_eq!((first.unwrap().output, second.unwrap().output), (Some("a".into()), Some("a".into())));
    assert_eq!(send(&other, "b").await, Err(DispatchError::KeyReused));
    assert_runs(&store, &[("a", Done)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_counted_retry_joins_its_first_attempt_and_an_equal_message_does_not() {
    for thread in [None, Some("t")] {
        let (store, one, other) = start_two_dispatchers().await;
        let create_attempt = |retry_count| {
            thread
                .into_iter()
                .fold(Message::new("team", "a").with_retry_count(retry_count), Message::with_thread)
        };
        let first = one.submit(create_attempt(0)).await.unwrap();
        let retry = other.submit(create_attempt(1)).await.unwrap();
        assert_eq!(retry.get_message_id(), first.get_message_id());
        assert_eq!(retry.wait_for_report().await.unwrap().status, Done);
        assert_eq!(list_runs(&store, first.get_thread()).await.len(), 1);
        assert_ne!(one.submit(create_attempt(0)).await.unwrap().get_message_id(), first.get_message_id());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_ticket_cancels_its_run_unless_a_retry_joins_elsewhere() {
    for (is_retried, expected) in [(false, Cancelled), (true, Status::Running)] {
        let (store, one, other) = start_two_dispatchers().await;
        let create_attempt = |count| {
            Message::new("team", "slow").with_retry_count(count).cancel_when_dropped(Duration::from_secs(10))
        };
        let thread = one.submit(create_attempt(0)).await.unwrap().get_thread().to_owned();
        if is_retried {
            tokio::spawn(other.submit(create_attempt(1)).await.unwrap().wait_for_report());
        }
        sleep_ms(20_000).await;
        assert_eq!(list_runs(&store, &thread).await[0].1, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_can_be_listed_and_withdrawn_from_and_outlasts_a_cancel() {
    let (store, one, other) = start_two_dispatchers().await;
    for (dispatcher, text) in [(&one, "slow"), (&other, "b"), (&one, "c"), (&other, "d")] {
        dispatcher.submit(create_message(text)).await.unwrap();
    }
    let queue = list_queued_messages(&store, "t").await.unwrap();
    assert_eq!(queue.iter().map(|message| &*message.text).collect::<Vec<_>>(), ["b", "c", "d"]);
    assert_eq!(other.count_active_runs(), 0);
    other.withdraw_message("t", &queue[1].id).await.unwrap();
    other.cancel("t").await.unwrap();
    assert_runs(&store, &[("slow", Cancelled), ("b", Done), ("d", Done)]).await;
    assert!(matches!(other.withdraw_message("t", &queue[0].id).await, Err(DispatchError::NotQueued(_))));
}

#[tokio::test(start_paused = true)]
async fn answers_bypass_the_queue_and_wait_for_a_run_that_is_executing() {
    let (store, one, other) = start_two_dispatchers().await;
    one.submit(create_message("a")).await.unwrap();
    for text in ["ask", "b", "c"] {
        other.submit(create_message(text)).await.unwrap();
    }
    assert_runs(&store, &[("a", Done), ("ask", Waiting)]).await;
    assert!(matches!(one.submit(create_message("d")).await, Err(DispatchError::Run(RunError::Waiting(_)))));
    assert_eq!(threads::prune(&store, Duration::ZERO).await.unwrap(), [""; 0]);

    let questions = list_questions(&store).await;
    one.answer("t", vec![Answer::to(&questions[0].id, "x")]).await.unwrap();
    other.answer("t", vec![Answer::to(&questions[1].id, "y")]).await.unwrap();
    assert!(matches!(
        one.answer("t", vec![Answer::to(&questions[1].id, "z")]).await,
        Err(DispatchError::Run(RunError::BadAnswer(_)))
    ));
    assert_runs(&store, &[("a", Done), ("ask", Done), ("b", Done), ("c", Done)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_second_resume_does_not_undo_a_later_cancel() {
    let (store, one, other) = start_two_dispatchers().await;
    one.submit(create_message("slow")).await.unwrap();
    one.cancel("t").await.unwrap();
    assert_runs(&store, &[("slow", Cancelled)]).await;
    for dispatcher in [&one, &one, &other] {
        dispatcher.answer("t", Vec::new()).await.unwrap();
    }
    other.cancel("t").await.unwrap();
    assert_runs(&store, &[("slow", Cancelled)]).await;
}

#[tokio::test(start_paused = true)]
async fn events_reach_any_subscriber_and_never_those_of_a_removed_thread() {
    let (store, one, other) = start_two_dispatchers().await;
    let read_events = async |dispatcher: &Dispatcher| {
        let (mut subscription, mut text) = (dispatcher.subscribe("t", None).await.unwrap(), String::new());
        while !text.contains(r#""type":"stopped""#) {
            text.extend(
                subscription
                    .read_events()
                    .await
                    .unwrap()
                    .iter()
                    .map(|numbered| serde_json::json!(numbered.event).to_string()),
            );
        }
        text
    };
    one.submit(create_message("secret")).await.unwrap();
    let (local_events, remote_events) = tokio::join!(read_events(&one), read_events(&other));
    assert!(
        local_events.contains("secret") && local_events == remote_events,
        "{local_events}\n{remote_events}"
    );

    threads::remove(&store, &["t"]).await.unwrap();
    one.submit(create_message("new")).await.unwrap();
    for dispatcher in [&one, &other] {
        assert!(!read_events(dispatcher).await.contains("secret"));
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_conflicting_answers_only_the_recorded_one_is_accepted() {
    for seed in 0..50 {
        let (store, mut dispatchers) = (MemoryStore::default(), Vec::new());
        for offset in [0, 100] {
            dispatchers.push(
                start_dispatcher(
                    FaultyStore::new(&store, seed + offset, 0.0),
                    create_agent(),
                    Options::default(),
                )
                .await
                .unwrap(),
            );
        }
        assert_eq!(
            dispatchers[0]
                .submit(create_message("ask"))
                .await
                .unwrap()
                .wait_for_report()
                .await
                .unwrap()
                .status,
            Waiting
        );
        let question_id = list_questions(&store).await.remove(0).id;
        let send_answer = async |index: usize| {
            sleep_ms(seed * index as u64).await;
            dispatchers[index].answer("t", vec![Answer::to(&question_id, index.to_string())]).await.is_ok()
        };
        let acceptances: [bool; 2] = tokio::join!(send_answer(0), send_answer(1)).into();
        sleep_ms(2000).await;
        let recorded = History::load(&store, "t").await.unwrap().runs()[0]
            .list_answered_questions()
            .unwrap()
            .remove(0)
            .answer;
        assert_eq!(acceptances, [recorded == "0", recorded == "1"], "seed {seed}");
    }
}
