use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use consort_agent::{Error, FnTool, LlmAgent};
use consort_core::CancellationToken;
use consort_eval::{Comparison, EvalError, Expect, ResultsFolder};
use consort_llm::ErrorKind;
use serde_json::{Map, Value};

use super::*;

#[tokio::test(start_paused = true)]
async fn stopped_during_any_call_it_repeats_only_that_one() {
    const CALL: Duration = Duration::from_secs(2);
    for finished in 0..6 {
        let user = ScriptedModel::from_fn(|request| {
            says(&format!("Message {}.", request.messages.len()), false).after(CALL)
        });
        let (agent, judge, bench) =
            (always(Scripted::text("Noted.").after(CALL)), always(verdict(4, 1).after(CALL)), Bench::new());
        let (suite, token) = (suite(&user, &judge).max_turns(3), CancellationToken::new());
        let stopped = bench.evaluation(&suite, &desk(&agent), "1").cancel_on(token.clone()).run();
        let moment = CALL * finished + CALL / 2;
        if finished % 2 == 0 {
            tokio::time::timeout(moment, stopped).await.unwrap_err();
        } else {
            let (stopped, ()) = tokio::join!(stopped, async {
                tokio::time::sleep(moment).await;
                token.cancel()
            });
            assert!(matches!(stopped, Err(EvalError::Cancelled)));
        }
        tokio::time::sleep(CALL).await;
        let results = bench.run(&suite, &desk(&agent), "1").await;
        assert_eq!((results.summary.passed, results.trials[0].turns), (1, 3), "{:?}", results.failures());
        assert_eq!(
            [&agent, &user, &judge].map(|model| model.requests().len()).iter().sum::<usize>(),
            7,
            "after {finished}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_left_in_doubt_by_a_kill_starts_the_trial_afresh() {
    let (calls, bench) = (Arc::new(AtomicUsize::new(0)), Bench::new());
    let counter = calls.clone();
    let slow = FnTool::new("pay", "", move |_: Map<String, Value>, _| {
        counter.fetch_add(1, SeqCst);
        async {
            tokio::time::sleep(Duration::from_secs(9)).await;
            Ok::<_, Error>("paid")
        }
    });
    let model = ScriptedModel::from_fn(|request| {
        if request.messages.len() == 1 { Scripted::call("pay", json!({})) } else { "Paid.".into() }
    });
    let (team, suite) = (
        LlmAgent::new("desk", model).tool(slow).build().unwrap(),
        Suite::new([Scenario::case("c", "Pay.").expect(Expect::new().contains("paid"))]).trials(1),
    );
    tokio::time::timeout(Duration::from_secs(1), bench.evaluation(&suite, &team, "1").run())
        .await
        .unwrap_err();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((bench.run(&suite, &team, "1").await.summary.passed, calls.load(SeqCst)), (1, 2));
}

#[tokio::test]
async fn only_what_broke_is_tried_again() {
    let (is_up, bench) = (Arc::new(AtomicBool::new(false)), Bench::new());
    let flag = is_up.clone();
    let agent = ScriptedModel::from_fn(move |request| {
        if request.messages.len() == 1 || flag.load(SeqCst) {
            "Noted.".into()
        } else {
            Scripted::error(ErrorKind::Transient)
        }
    });
    let judge = ScriptedModel::new(["?".into(), "?".into(), "?".into(), verdict(4, 1)]);
    let suite = suite(&ScriptedModel::new([says("More.", true)]), &judge);
    assert_eq!(bench.run(&suite, &desk(&agent), "1").await.summary.errored, 1);
    is_up.store(true, SeqCst);
    assert_eq!(bench.run(&suite, &desk(&agent), "1").await.summary.unscored, 1);
    let passed = bench.run(&suite, &desk(&agent), "1").await;
    assert_eq!((passed.summary.passed, agent.requests().len()), (1, 3));
}

#[tokio::test]
async fn a_change_to_the_team_the_scenario_or_an_examiner_runs_it_anew() {
    let (agent, user, judge, bench) =
        (always("Noted.".into()), always(says("", true)), always(verdict(4, 1)), Bench::new());
    let base = suite(&user, &judge);
    let with =
        |scenario| Suite::new([scenario]).user(user.clone()).judge(Judge::new(judge.clone())).trials(1);
    let first = bench.run(&base, &desk(&agent), "1").await;
    for (runs, (suite, version, is_comparable)) in (2..).zip([
        (base.clone(), "2", true),
        (with(kettle().goal("An apology")), "1", false),
        (with(kettle().expect(Expect::new().contains("x"))), "1", false),
        (base.clone().max_turns(4), "1", false),
        (base.clone().model_settings(String::new(), "warmer".into()), "1", false),
    ]) {
        let results = bench.run(&suite, &desk(&agent), version).await;
        assert_eq!((agent.requests().len(), Comparison::of(&first, &results).is_ok()), (runs, is_comparable));
    }
}

#[tokio::test]
async fn rejudging_runs_no_team_and_its_verdicts_are_kept() {
    let (agent, user, bench) =
        (ScriptedModel::new(["Noted."]), ScriptedModel::new([says("", true)]), Bench::new());
    bench.run(&suite(&user, &always(verdict(4, 1))), &desk(&agent), "1").await;
    let stricter =
        suite(&user, &ScriptedModel::new([verdict(1, 0)])).model_settings(String::new(), "strict".into());
    assert_eq!(bench.save(bench.evaluation(&stricter, &desk(&agent), "1").rejudge().await).summary.failed, 1);
    assert_eq!((agent.requests().len(), bench.read_results().summary.failed), (1, 1));
}

#[test]
fn a_folder_has_one_user_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let _held = ResultsFolder::open(&folder).unwrap();
    assert!(ResultsFolder::open(&folder).unwrap_err().to_string().contains("another evaluation"));
}

#[tokio::test]
async fn a_finished_evaluation_runs_again_and_is_compared_with_the_previous_one() {
    let (agent, bench) = (ScriptedModel::new(["Yes.", "Yes.", "No.", "Yes."]), Bench::new());
    let create_suite = |second_input| {
        let cases = [("a", "Well?"), ("b", second_input)].map(|(name, input)| Scenario::case(name, input));
        Suite::new(cases).expect(Expect::new().contains("yes")).trials(1).concurrency(1)
    };
    assert!(bench.run(&create_suite("Well?"), &desk(&agent), "1").await.change.is_none());
    let comparison =
        bench.run(&create_suite("Edited?"), &desk(&agent), "1").await.change.unwrap().comparison.unwrap();
    assert_eq!((comparison.regressed, comparison.paired, comparison.unpaired), (vec!["a".to_owned()], 1, 1));
}
