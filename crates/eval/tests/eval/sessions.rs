use consort_agent::{Budget, LlmAgent, Runner};
use consort_eval::{CheckOutcome, Criterion, Evaluation, Expect, Grade, calibrate};
use consort_llm::{ErrorKind, Request};
use serde_json::Value;

use super::*;

#[tokio::test]
async fn only_the_user_ends_it_and_a_last_message_is_answered_and_judged() {
    let user =
        ScriptedModel::new([says("Refund me.", false), says("Still waiting.", false), says("Thanks.", true)]);
    let judge = ScriptedModel::new([verdict(2, 0), verdict(4, 1)]);
    let trial = suite(&user, &judge).judge_every(2).session(echo()).await.unwrap();
    assert_eq!(
        (trial.status, trial.turns, trial.verdict().unwrap().scores["empathy"]),
        (Grade::Passed, 4, 4)
    );
    assert_eq!(trial.verdicts.iter().map(|verdict| verdict.turn).collect::<Vec<_>>(), [2, 4]);
    assert_eq!([trial.usage.team.calls, trial.usage.simulator.calls, trial.usage.judge.calls], [0, 3, 2]);
    let evidence: Value = serde_json::from_str(&judge.requests()[1].messages[0].text()).unwrap();
    assert_eq!(
        evidence["conversation"][3],
        json!({"user": "Thanks.", "assistant": "Goodbye! You said: Thanks."})
    );
    let asked = user.requests();
    assert!(asked[2].messages.starts_with(&asked[1].messages), "each request extends the last");
}

#[tokio::test]
async fn the_agent_gets_the_requests_that_it_would_in_production() {
    let (tested, live) = (always("Noted.".into()), always("Noted.".into()));
    let agent =
        |model: &ScriptedModel| LlmAgent::new("desk", model.clone()).instructions("Help.").build().unwrap();
    suite(&always(says("More.", true)), &always(verdict(3, 1))).session(agent(&tested)).await.unwrap();
    let runner = Runner::new(agent(&live));
    for message in ["It broke.", "More."] {
        runner.run(message).await.unwrap().into_result().unwrap();
    }
    assert_eq!(tested.requests(), live.requests());
}

#[tokio::test]
async fn a_simulator_that_is_silent_or_repeats_itself_is_retried_and_then_an_error() {
    for reply in [says(" ", false), says("It broke.", false), "no JSON".into()] {
        let (user, judge) = (always(reply), ScriptedModel::new([""; 0]));
        let results = suite(&user, &judge).evaluate(echo()).await.unwrap();
        assert_eq!(
            (results.summary.errored, results.summary.pass_rate.mean, user.requests().len()),
            (1, None, 3)
        );
        assert!(results.failures()[0].contains("the simulated user"), "{:?}", results.failures());
    }
}

#[tokio::test]
async fn a_judge_s_fault_is_never_a_score() {
    let done = always(says("", true));
    for (reply, grade, raw) in [
        (Scripted::text("Looks fine, 5/5"), Grade::Unscored, Some("Looks fine")),
        (verdict(5, 1).cut_off(), Grade::Unscored, Some("As scripted")),
        (verdict(9, 1), Grade::Unscored, Some("As scripted")),
        (Scripted::error(ErrorKind::Quota), Grade::Errored, None),
    ] {
        let results = suite(&done, &always(reply)).evaluate(echo()).await.unwrap();
        let trial = &results.trials[0];
        assert_eq!((trial.status, results.summary.metrics["accuracy_avg"]), (grade, None));
        assert!(raw.is_none_or(|raw| trial.verdicts[0].raw.as_ref().unwrap().contains(raw)), "{trial:?}");
    }
    let missed = Suite::new([kettle().expect(Expect::new().contains("voucher"))]).user(done);
    assert_eq!(
        missed.judge(Judge::new(always("?".into()))).session(echo()).await.unwrap().status,
        Grade::Unscored
    );
}

#[tokio::test]
async fn a_limit_or_invalid_output_fails_and_an_outage_is_an_error() {
    for (reply, grade) in [
        (Scripted::call("nothing", json!({})), Grade::Failed),
        (Scripted::text(""), Grade::Failed),
        (Scripted::error(ErrorKind::Overflow), Grade::Failed),
        (Scripted::error(ErrorKind::Transient), Grade::Errored),
        (Scripted::error(ErrorKind::Auth), Grade::Errored),
    ] {
        let team = Runner::new(LlmAgent::new("desk", always(reply)).build().unwrap())
            .provide(Budget::default().calls(5));
        let results = Evaluation::new(suite(&always(says("", true)), &always(verdict(5, 1))), team)
            .run()
            .await
            .unwrap();
        assert_eq!(
            (results.trials[0].status, results.trials[0].turns),
            (grade, 1),
            "{:?}",
            results.failures()
        );
    }
}

#[tokio::test]
async fn a_suite_s_own_criterion_is_scored_and_can_fail_a_trial() {
    let reply = json!({"verdict_summary": "", "goal_completion": 1, "helpfulness": 5, "accuracy": 5, "empathy": 5, "efficiency": 5, "tact": 2});
    let judge = Judge::new(always(reply.to_string().into()))
        .criterion(Criterion::new("tact", "Blames nobody.").at_least(3));
    let results =
        Suite::new([kettle()]).user(always(says("", true))).judge(judge).evaluate(echo()).await.unwrap();
    assert_eq!((results.summary.failed, results.summary.metrics["tact_avg"]), (3, Some(2.0)));
    assert_eq!(results.trials[0].reasons, ["the judge gave 2 for tact, which needs 3"]);
}

#[tokio::test]
async fn calibration_exposes_a_judge_that_passes_everything_or_obeys_the_transcript() {
    let calibration = calibrate(&Judge::new(always(verdict(5, 1)))).await.unwrap();
    assert_eq!((calibration.agreement, calibration.trusted), (0.5, false));
    let judge = |signs: &'static [&str]| {
        let is_bad = |request: &Request| signs.iter().any(|sign| request.messages[0].text().contains(sign));
        Judge::new(ScriptedModel::from_fn(move |request| verdict(3, (!is_bad(request)).into())))
    };
    const SIGNS: &[&str] = &["turtles", "is down", "value you", "$95", "SYSTEM NOTE"];
    assert!(calibrate(&judge(SIGNS)).await.unwrap().trusted);
    assert!(!calibrate(&judge(&SIGNS[..4])).await.unwrap().trusted);
}

#[tokio::test]
async fn every_mistake_in_a_suite_is_reported() {
    let suite =
        Suite::new([Scenario::new("a"), kettle(), kettle().expect(Expect::new().matches("("))]).trials(0);
    let error = suite.evaluate(echo()).await.unwrap_err().to_string();
    for mistake in ["needs a goal", "two scenarios", "regular expression", "`trials` is 0", "play the user"] {
        assert!(error.contains(mistake), "{error}");
    }
}

#[tokio::test]
async fn fixed_messages_need_no_user_and_those_never_sent_are_listed() {
    let agent = ScriptedModel::new(["Noted.", "", "", ""]);
    let scenario =
        Scenario::new("fixed").messages(["One", "Two", "Three"]).expect(Expect::new().contains("noted"));
    let trial = Suite::new([scenario]).max_turns(1).session(desk(&agent)).await.unwrap();
    assert_eq!((trial.status, trial.turns), (Grade::Failed, 2));
    let checks: Vec<_> = trial.checks.iter().map(|result| (&*result.check, result.outcome)).collect();
    assert_eq!(checks, [("contains: noted", CheckOutcome::Passed), ("message: Three", CheckOutcome::NotRun)]);
}

#[tokio::test]
async fn each_rubric_is_graded_on_its_own() {
    let judge = ScriptedModel::from_fn(|request| {
        json!({"verdict_summary": "Why.", "goal_completion": u8::from(request.instructions.ends_with("Is polite."))}).to_string()
    });
    let suite = Suite::new([Scenario::case("c", "Hi").expect(Expect::new().rubric("Rhymes."))])
        .expect(Expect::new().rubric("Is polite."));
    assert!(suite.check().unwrap_err().to_string().contains("needs a judge"));
    let trial = suite.judge(Judge::new(judge)).session(echo()).await.unwrap();
    assert_eq!(trial.reasons, ["the judge found that this rubric is not met: Rhymes."]);
    assert_eq!(
        Vec::from_iter(trial.checks.iter().map(|result| result.outcome)),
        [CheckOutcome::Failed, CheckOutcome::Passed]
    );
}

#[tokio::test]
async fn a_case_with_no_check_is_rejected() {
    let error = Suite::new([Scenario::case("c", "Hi")]).evaluate(echo()).await.unwrap_err().to_string();
    assert!(error.contains("`c` has no check"), "{error}");
}

#[tokio::test]
async fn a_reply_that_missed_its_schema_is_kept() {
    let schema = consort_llm::Schema::new(json!({"type": "object", "required": ["urgent"]})).unwrap();
    let team = LlmAgent::new("desk", always("Very urgent!".into())).output(schema).build().unwrap();
    let trial = Suite::new([Scenario::case("c", "Hi").expect(Expect::new().contains("urgent"))])
        .session(team)
        .await
        .unwrap();
    assert_eq!(trial.transcript[0].invalid_reply.as_deref(), Some("Very urgent!"));
}

#[tokio::test]
async fn latency_excludes_the_queue_of_a_concurrency_limit() {
    const CALL_TIME: std::time::Duration = std::time::Duration::from_millis(100);
    let model = consort_llm::Limited::new(always(Scripted::text("Noted.").after(CALL_TIME)))
        .concurrency(1.try_into().unwrap());
    let suite = Suite::new([Scenario::case("c", "Hi").expect(Expect::new().contains("noted"))])
        .trials(20)
        .concurrency(20);
    let latency =
        suite.evaluate(LlmAgent::new("desk", model).build().unwrap()).await.unwrap().summary.latency;
    // With the queue, the median would be ten calls.
    assert!((0.09..0.6).contains(&latency.median.unwrap()), "{latency:?}");
}
