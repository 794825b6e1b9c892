//! Sleeps, timeouts and races have the same outcome after a resume.

use std::time::Duration;

use consort_core::{Answer, Context, Result, Selected, Status, replay};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

/// An effect that takes 10 seconds the first time, and no time after that.
async fn run_slow_effect(calls: Calls, mut cx: Context) -> Result<String> {
    let work = async || {
        sleep(if calls.next() == 1 { 10 } else { 0 }).await;
        Ok("slow".to_owned())
    };
    cx.effect("fetch", &(), work).await
}

#[tokio::test(start_paused = true)]
async fn a_recorded_timeout_is_not_run_again() {
    let calls = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let value = cx.timeout(SECOND, |cx| run_slow_effect(calls, cx)).await?;
        Ok(line(format!("{value:?} {}", ask(&mut cx, "continue?").await?)))
    }));
    assert_eq!(start(&runner).await.status(), Status::Waiting);
    assert_eq!(
        (lines(runner.answer([Answer::new("yes")]).await.unwrap()), calls.count()),
        ("None yes".into(), 1)
    );
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn the_same_branch_of_a_select_wins_after_a_resume() {
    let calls = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let wait = |mut cx: Context| async move {
            cx.effect("wait", &(), async || {
                sleep(1).await;
                Ok(7)
            })
            .await
        };
        let winner = cx.select(|cx| run_slow_effect(calls, cx), wait).await?;
        ask(&mut cx, "continue?").await?;
        Ok(line(winner == Selected::Second(7)))
    }));
    assert_eq!(start(&runner).await.status(), Status::Waiting);
    assert_eq!(
        (lines(runner.answer([Answer::new("yes")]).await.unwrap()), calls.count()),
        ("true".into(), 1)
    );
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_tokio_dropped_loses_again_after_a_resume() {
    let calls = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let has_timed_out =
            tokio::time::timeout(SECOND, run_slow_effect(calls, cx.child("fetch"))).await.is_err();
        ask(&mut cx, "continue?").await?;
        Ok(line(has_timed_out))
    }));
    assert_eq!(start(&runner).await.status(), Status::Waiting);
    assert_eq!(
        (lines(runner.answer([Answer::new("yes")]).await.unwrap()), calls.count()),
        ("true".into(), 1)
    );
}

#[tokio::test]
async fn a_long_sleep_stops_the_run_until_it_is_woken() {
    let runner = runner(single(async |mut cx| cx.sleep(SECOND * 86_400).await.map(|()| line("awake"))));
    let question = start(&runner).await.questions()[0].clone();
    assert_eq!(question.kind, "timer");
    assert!(question.get_wake_time().is_some());
    assert_eq!(runner.resume().await.unwrap().questions(), [question]);
    assert_eq!(lines(runner.answer([Answer::new("wake")]).await.unwrap()), "awake");
}

#[tokio::test]
async fn a_resume_does_not_start_a_sleep_again() {
    let runner =
        runner(single(async |mut cx| cx.sleep(Duration::from_millis(60_200)).await.map(|()| line("awake"))));
    assert_eq!(start(&runner).await.status(), Status::Waiting);
    // Less than a minute is left after this, so the resume sleeps in the process.
    tokio::time::sleep(Duration::from_millis(300)).await;
    tokio::time::pause();
    assert_eq!(lines(runner.resume().await.unwrap()), "awake");
}

#[tokio::test]
async fn a_question_can_race_a_long_sleep() {
    for (index, answer, expected) in [(0, "yes", r#"First("yes")"#), (1, "wake", "Second(())")] {
        let runner = runner(single(async |mut cx| {
            let ask_operator = |mut cx| async move { ask(&mut cx, "ship it?").await };
            let wait = |mut cx: Context| async move { cx.sleep(SECOND * 86_400).await };
            Ok(line(format!("{:?}", cx.select(ask_operator, wait).await?)))
        }));
        let question_id = start(&runner).await.questions()[index].id.clone();
        assert_eq!(lines(runner.answer([Answer::to(question_id, answer)]).await.unwrap()), expected);
    }
}
