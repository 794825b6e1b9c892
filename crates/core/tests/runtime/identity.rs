//! A recorded value answers only the request that it was made for.

use consort_core::{Answer, Attempt, Context, Error};

use crate::support::*;

#[tokio::test]
async fn effects_keep_their_values_in_any_order() {
    let (attempts, lookups) = (Calls::new(), Calls::new());
    let runner = runner(single(move |mut cx| async move {
        let keys = if attempts.count() == 0 { ["a", "b", "a", "c"] } else { ["c", "a", "b", "a"] };
        let mut values = Vec::new();
        for key in keys {
            values.push(cx.effect("look_up", key, async || Ok(format!("{key}{}", lookups.next()))).await?);
        }
        attempts.fail_first(1).map(|()| line(values.join(",")))
    }));
    failure(start(&runner).await);
    assert_eq!(lines(runner.resume().await.unwrap()), "c4,a1,b2,a3");
}

#[tokio::test]
async fn an_effect_that_is_added_before_the_only_one_cannot_take_its_value() {
    let attempts = Calls::new();
    let runner = runner(single(move |mut cx| async move {
        let mut values = Vec::new();
        for key in if attempts.count() == 0 { &["old"][..] } else { &["new", "old"] } {
            values.push(cx.effect("look_up", key, async || Ok(key.to_string())).await?);
        }
        attempts.fail_first(1).map(|()| line(values.join(",")))
    }));
    failure(start(&runner).await);
    assert_eq!(lines(runner.resume().await.unwrap()), "new,old");
}

#[tokio::test]
async fn a_new_action_waits_for_approval_while_a_recorded_one_is_unmatched() {
    for (answer, expected_count) in [("approve", 2), ("reject", 1)] {
        let (attempts, payments) = (Calls::new(), Calls::new());
        let runner = runner(single(move |mut cx| async move {
            let name = if attempts.count() == 0 { "pay" } else { "send_payment" };
            let attempt = cx.action(name, &25, async || Ok(payments.next())).await?;
            attempts.fail_first(1).map(|()| line(attempt == Attempt::Finished(2)))
        }));
        failure(start(&runner).await);
        let outcome = runner.resume().await.unwrap();
        assert_eq!((&*outcome.questions()[0].kind, payments.count()), ("approval", 1));
        let outcome = runner.answer([Answer::new(answer)]).await.unwrap();
        assert_eq!((outcome.done().is_ok(), payments.count()), (answer == "approve", expected_count));
    }
}

#[tokio::test]
async fn answers_follow_their_questions_in_any_order() {
    let attempts = Calls::new();
    let runner = runner(single(move |mut cx: Context| async move {
        let (mut prompts, mut answers) = (["a?", "b?"], Vec::new());
        prompts.rotate_left(usize::from(attempts.next() > 2));
        for prompt in prompts {
            answers.push(format!("{prompt}{}", ask(&mut cx, prompt).await?));
        }
        Ok::<_, Error>(line(answers.join(",")))
    }));
    assert_eq!(start(&runner).await.questions()[0].prompt, "a?");
    assert_eq!(runner.answer([Answer::new("1")]).await.unwrap().questions()[0].prompt, "b?");
    assert_eq!(lines(runner.answer([Answer::new("2")]).await.unwrap()), "b?2,a?1");
}
