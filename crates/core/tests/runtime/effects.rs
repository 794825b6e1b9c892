use std::collections::HashMap;
use std::time::Duration;

use consort_core::store::MemoryStore;
use consort_core::{Answer, Attempt, Context, Error, Graph, Lifetime, Retry, Runner, State};

use crate::support::*;

#[tokio::test]
async fn a_charge_before_a_question_happens_once() {
    let charges = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let receipt = charges.effect(&mut cx).await?;
        Ok(line(format!("{receipt} {}", ask(&mut cx, "ship it?").await?)))
    }));
    assert_eq!(start(&runner).await.questions()[0].prompt, "ship it?");
    assert_eq!(lines(runner.answer([Answer::new("yes")]).await.unwrap()), "1 yes");
    assert_eq!(charges.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn concurrent_children_keep_their_own_receipts_whatever_the_timing() {
    let passes = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let pay = async |mut cx: Context, who: &'static str, delay| {
            sleep(delay).await;
            cx.effect("pay", who, async || Ok(who.to_owned())).await
        };
        let delays = if passes.next() == 1 { (1, 2) } else { (2, 1) };
        let (a, b) =
            tokio::try_join!(pay(cx.child("payer"), "a", delays.0), pay(cx.child("payer"), "b", delays.1))?;
        passes.fail_first(2).map(|()| line(a + &b))
    }));
    failure(start(&runner).await);
    assert_eq!(lines(runner.resume().await.unwrap()), "ab");
}

#[tokio::test]
async fn an_error_that_ended_the_run_is_tried_again() {
    let (calls, cleanups) = (Calls::new(), Calls::new());
    let runner = runner(single(move |mut cx| async move {
        if let Err(error) = cx.effect("call", &(), async || calls.fail_first(1)).await {
            cleanups.effect(&mut cx).await?;
            return Err(error.context("while calling"));
        }
        Ok(line("ok"))
    }));
    assert_eq!(failure(start(&runner).await).message, "n: while calling: not yet");
    assert_eq!(lines(runner.resume().await.unwrap()), "ok");
}

#[tokio::test]
async fn an_error_that_the_run_went_on_from_is_recorded() {
    let calls = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let result = cx.effect("call", &(), async || calls.fail_first(1)).await;
        ask(&mut cx, "go on?").await?;
        Ok(line(format!("{result:?}")))
    }));
    assert_eq!(start(&runner).await.questions().len(), 1);
    assert_eq!(lines(runner.answer([Answer::new("yes")]).await.unwrap()), "Err(error: not yet)");
    assert_eq!(calls.count(), 1);
}

#[tokio::test]
async fn a_changed_request_keeps_only_an_ordinal_effect_and_refuses_an_action() {
    let passes = Calls::new();
    let mut runner = runner(single(move |mut cx| async move {
        let pass = passes.next();
        assert_eq!(cx.run_ordinal_effect("reply", &pass, async || Ok(pass)).await?, 1);
        assert_eq!(cx.effect("read", &pass, async || Ok(pass)).await?, pass);
        let _paid = cx.action("pay", &pass, async || Ok(())).await?;
        Err(Error::msg("stop"))
    }));
    failure(start(&runner).await);
    let mut events = runner.subscribe();
    assert_eq!(failure(runner.resume().await.unwrap()).code, "request_changed");
    assert!(matches!(events.next().await.unwrap().data, consort_core::EventData::RequestChanged { .. }));
}

#[tokio::test]
async fn the_order_of_a_maps_keys_is_no_change() {
    let passes = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let request: HashMap<_, _> = (0..50).map(|key| (key.to_string(), key)).collect();
        let paid = cx.action("pay", &request, async || Ok(())).await?;
        passes.fail_first(1).map(|()| line(format!("{paid:?}")))
    }));
    failure(start(&runner).await);
    assert_eq!(lines(runner.resume().await.unwrap()), "Finished(())");
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_action_is_in_doubt_and_is_not_run_again() {
    let started = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let pay = async || {
            started.next();
            sleep(60).await;
            Ok(())
        };
        Ok(line(cx.action("pay", &(), pay).await? == Attempt::InDoubt))
    }));
    tokio::time::timeout(Duration::from_secs(1), start(&runner)).await.unwrap_err();
    assert_eq!((lines(runner.resume().await.unwrap()), started.count()), ("true".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_retried_node_repeats_only_what_failed_even_without_a_store() {
    let (charges, sends) = (Calls::new(), Calls::new());
    let graph = single(move |mut cx| async move {
        let receipt = charges.effect(&mut cx).await?;
        cx.effect("send", &(), async || sends.fail_first(2)).await.map(|()| line(receipt))
    });
    let runner = Runner::new(graph.retry("n", Retry::attempts(3)).build().unwrap());
    assert_eq!((lines(start(&runner).await), charges.count(), sends.count()), ("1".into(), 1, 3));
}

#[tokio::test(start_paused = true)]
async fn retries_and_time_outs_are_bounded() {
    let tries = Calls::new();
    let hang = move || {
        let graph = single(move |_| async move {
            tries.next();
            sleep(60).await;
            Ok(Log::update())
        });
        graph.timeout("n", Duration::from_secs(2))
    };
    let reason = failure(start(&runner(hang().retry("n", Retry::attempts(3)))).await);
    assert_eq!((&*reason.code, &*reason.message, tries.count()), ("timeout", "n: timed out after 2s", 3));
    failure(
        start(&runner(hang().retry("n", Retry::attempts(3).when(|error| error.code() != "timeout")))).await,
    );
    assert_eq!(tries.count(), 4);
}

#[tokio::test]
async fn shared_values_last_for_their_lifetime_and_change_once() {
    let passes = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let before: Option<u32> = cx.get(Lifetime::Thread, "visits")?;
        let visits = cx.update(Lifetime::Thread, "visits", |visits| visits.unwrap_or(0u32) + 1)?;
        let own = cx.update(Lifetime::Run, "visits", |visits| visits.unwrap_or(0u32) + 1)?;
        passes.fail_first(1).map(|()| line(format!("{before:?}/{visits}/{own}")))
    }));
    failure(start(&runner).await);
    assert_eq!(lines(runner.resume().await.unwrap()), "None/1/1");
    assert_eq!(lines(start(&runner).await), "None/1/1 Some(1)/2/1");
}

#[tokio::test]
async fn children_inherit_extensions_and_names_cannot_collide() {
    let graph = single(async |mut cx| {
        cx.provide(7u8);
        let children = [cx.child("a").child("b"), cx.child("a/b"), cx.child("a"), cx.child("a#1")];
        let keys: std::collections::HashSet<_> = children.iter().map(Context::idempotency_key).collect();
        Ok(line(format!(
            "{} {:?} {:?}",
            keys.len(),
            children[0].extension::<u8>(),
            children[0].extension::<&str>()
        )))
    });
    let runner: Runner<Graph<Log>> = on(graph, &MemoryStore::default()).provide("en");
    assert_eq!(lines(start(&runner).await), r#"4 Some(7) Some("en")"#);
}

#[tokio::test(start_paused = true)]
async fn an_action_that_gave_an_error_never_runs_again_by_itself() {
    let charging = |charges: Calls, caught: bool| {
        single(move |mut cx| async move {
            let charge = cx.action("charge", &(), async || charges.fail_first(9)).await;
            let seen = if caught { format!("{charge:?}") } else { format!("{:?}", charge?) };
            sleep(5).await;
            Ok(line(seen))
        })
    };
    let charges = Calls::new();
    let caught = runner(charging(charges, true));
    tokio::time::timeout(Duration::from_secs(1), start(&caught)).await.unwrap_err();
    assert_eq!((lines(caught.resume().await.unwrap()), charges.count()), ("Err(error: not yet)".into(), 1));

    let charges = Calls::new();
    let beside = charging(charges, false).node("q", async |_, mut cx| ask(&mut cx, "?").await.map(line));
    let fatal = runner(wired(beside, "START>q q>END"));
    assert_eq!(start(&fatal).await.questions().len(), 1);
    assert_eq!(failure(fatal.answer([Answer::new("a")]).await.unwrap()).message, "n: not yet");
    assert_eq!((lines(fatal.resume().await.unwrap()), charges.count()), ("InDoubt a".into(), 1));
}

#[tokio::test]
async fn an_error_that_was_only_noted_and_reworded_is_tried_again() {
    let calls = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        cx.set(Lifetime::Run, "null", ())?;
        let null = cx.get::<()>(Lifetime::Run, "null")?;
        let Err(error) = cx.effect("call", &(), async || calls.fail_first(1)).await else {
            return Ok(line(format!("{null:?}")));
        };
        cx.note("log", &"failed").and(Err(Error::new("mine", error)))
    }));
    assert_eq!(failure(start(&runner).await).code, "mine");
    assert_eq!(lines(runner.resume().await.unwrap()), "Some(())");
}
