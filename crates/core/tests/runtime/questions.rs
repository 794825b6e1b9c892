use std::sync::Arc;

use consort_core::store::{ALL, Checkpointer, MemoryStore};
use consort_core::{Answer, Graph, GraphBuilder, Question, RunError, State, Status, threads};
use serde_json::json;

use crate::support::*;

fn two_askers(passes: Calls) -> GraphBuilder<Log> {
    let number = async |_, mut cx: consort_core::Context| {
        Ok(line(cx.ask::<u8>(Question::new::<u8>("number", "how many?")).await?))
    };
    let word = move |_, mut cx| async move {
        Ok(line(format!("{}{}", ask(&mut cx, "which?").await?, passes.next())))
    };
    wired(Graph::builder().node("a", number).node("b", word), "START>a START>b a>END b>END")
}

#[tokio::test]
async fn an_answer_reaches_only_its_own_question_and_only_once() {
    let runner = runner(two_askers(Calls::new()));
    let [number, word] = start(&runner).await.questions().to_vec().try_into().unwrap();
    assert_eq!(
        runner.answer([Answer::to(&word.id, "this")]).await.unwrap().questions(),
        std::slice::from_ref(&number)
    );
    assert!(matches!(runner.answer([Answer::to(&word.id, "again")]).await, Err(RunError::BadAnswer(_))));
    assert_eq!(lines(runner.answer([Answer::new("7")]).await.unwrap()), "7 this1");
    assert_eq!(runner.answer([Answer::new(7)]).await, Err(RunError::BadAnswer("no question is open".into())));
}

#[tokio::test]
async fn one_bad_answer_changes_nothing() {
    let store = MemoryStore::default();
    let runner = on(two_askers(Calls::new()), &store);
    let [number, word] = start(&runner).await.questions().to_vec().try_into().unwrap();
    let before = store.read("t", ALL).await.unwrap();
    let good = Answer::to(&word.id, "this");
    for bad in [
        Answer::to(&number.id, "many"),
        Answer::to(&number.id, 300),
        Answer::to("nope", 1),
        Answer::new(1),
        good.clone(),
    ] {
        assert!(matches!(runner.answer([good.clone(), bad]).await, Err(RunError::BadAnswer(_))));
    }
    assert_eq!(runner.run(Log::update()).await, Err(RunError::Waiting("t".into())));
    assert_eq!(store.read("t", ALL).await.unwrap(), before);
}

#[tokio::test]
async fn a_question_cannot_be_swallowed() {
    let fallback = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        if ask(&mut cx.child("inner"), "may I?").await.is_err() {
            fallback.effect(&mut cx).await.ok();
            fallback.effect(&mut cx.child("fallback")).await.ok();
        }
        Ok(line("went on"))
    }));
    assert_eq!((start(&runner).await.status(), fallback.count()), (Status::Waiting, 0));
}

#[tokio::test]
async fn an_answer_does_not_hold_for_an_edited_question() {
    let confirm = async |log: Arc<Log>, mut cx| Ok(line(ask(&mut cx, &format!("pay {}?", log.note)).await?));
    let runner = runner(wired(Graph::builder().node("n", confirm), "START>n n>END"));
    let first = runner.run(Log::update().note("$1")).await.unwrap().questions()[0].clone();
    runner.edit(Log::update().note("$900")).await.unwrap();
    assert_eq!(
        runner.answer([Answer::to(first.id, "yes")]).await.unwrap().questions()[0].prompt,
        "pay $900?"
    );
}

#[tokio::test]
async fn state_can_be_read_and_edited_at_each_pause() {
    let runner = runner(
        wired(Graph::builder(), "START>a a>b b>END").pause_before("a").pause_before("b").pause_after("b"),
    );
    assert_eq!(start(&runner).await.questions()[0].prompt, "Paused before a.");
    assert_eq!(runner.resume().await.unwrap().questions()[0].payload, json!({"after": [], "before": ["b"]}));
    assert_eq!(runner.state().await.unwrap().lines, ["a"]);
    assert_eq!(runner.edit(line("edit")).await.unwrap().lines, ["a", "edit"]);
    assert_eq!(
        runner.answer([Answer::new("continue")]).await.unwrap().questions()[0].prompt,
        "Paused after b."
    );
    assert_eq!(lines(runner.resume().await.unwrap()), "a edit b");
}

#[tokio::test]
async fn an_abandoned_run_makes_way_for_a_new_one() {
    let store = MemoryStore::default();
    let runner = on(two_askers(Calls::new()), &store);
    let first = start(&runner).await.questions()[0].id.clone();
    assert_eq!(threads::abandon(&store, "t").await.unwrap().runs()[0].questions().unwrap(), []);
    assert_eq!(runner.resume().await, Err(RunError::Abandoned("t".into())));
    assert_ne!(start(&runner).await.questions()[0].id, first);
}
