use consort_agent::{Error, FnTool, LlmAgent};
use consort_eval::{Expect, Grade, ToolPattern};
use consort_fanout::{Ensemble, Merge};
use consort_handoff::Handoff;
use consort_llm::Schema;
use serde_json::{Map, Value};

use super::*;

/// Triage hands off. Billing looks up two orders, asks to refund one, and answers.
async fn reasons(expect: Expect, approval: Option<&str>) -> Vec<String> {
    let tool = |name| FnTool::new(name, "", async |_: Map<String, Value>, _| Ok::<_, Error>("ok"));
    let billing = ScriptedModel::from_fn(|request| match request.messages.len() {
        1 => Scripted::call("look_up", json!({"order": "A1", "depth": 2}))
            .and_call("look_up", json!({"order": "B7"})),
        3 => Scripted::call("refund", json!({"order": "A1"})),
        _ => r#"{"said": "Refunded $25."}"#.into(),
    });
    let triage =
        LlmAgent::new("triage", always(Scripted::call("transfer_to_billing", json!({"reason": "money"}))));
    let billing = LlmAgent::new("billing", billing).tool(tool("look_up")).tool(tool("refund").approval());
    let team = Handoff::new("desk", [triage.build().unwrap(), billing.build().unwrap()]).build().unwrap();
    let case = approval.into_iter().fold(
        Scenario::case("c", "Refund A1.").expect(expect.max_turns(9)),
        |case, answer| {
            case.answer("approval", serde_json::from_str(answer).unwrap_or_else(|_| json!(answer)))
        },
    );
    let trial = Suite::new([case]).session(team).await.unwrap();
    assert_eq!(trial.status, if trial.reasons.is_empty() { Grade::Passed } else { Grade::Failed });
    trial.reasons
}

#[tokio::test]
async fn each_check_can_pass_and_fail() {
    let (new, order) = (Expect::new, |order| ToolPattern::with("look_up", json!({"order": order})));
    let schema = |field| Schema::new(json!({"required": [field]})).unwrap();
    let state = |is_good: bool| {
        FnTool::new("check", "", move |_: Map<String, Value>, _| async move {
            is_good.then_some(()).ok_or(Error::msg("no refund"))
        })
    };
    for (holds, fails, reason) in [
        (new().agent("billing"), new().agent("triage"), "is from [billing]"),
        (new().contains("REFUNDED"), new().contains("Refund A1"), "no reply contains"),
        (new().not_contains("sorry"), new().not_contains("$25"), "a reply contains"),
        (new().matches(r"\$\d+"), new().matches("^R"), "no reply matches"),
        (new().schema(schema("said")), new().schema(schema("other")), "misses its schema"),
        (new().tools(["refund", "look_up"]), new().tools(["refund", "refund"]), "but these ran"),
        (
            new().tools(["look_up".into(), order("A1")]),
            new().tools([order("A1"), order("A1")]),
            "but these ran",
        ),
        (
            new().tools([ToolPattern::with("look_up", json!({"depth": 2.0}))]),
            new().tools([order("C3")]),
            "C3",
        ),
        (
            new().tools_in_order([order("A1"), "refund".into()]),
            new().tools_in_order(["refund", "look_up"]),
            "in that order",
        ),
        (new().not_tools([order("C3")]), new().not_tools(["refund"]), "forbidden"),
        (new().handoffs(["triage", "billing"]), new().handoffs([""; 0]), "[triage, billing]"),
        (new().max_turns(1), new().max_turns(0), "1 turns"),
        (new().max_tokens(440), new().max_tokens(439), "440 tokens"),
        (new(), new().max_usd(9.0), "unknown"),
        (new().that("it is quick", |trial| trial.turns == 1), new().that("pigs fly", |_| false), "pigs fly"),
        (new().final_state(state(true)), new().final_state(state(false)), "no refund"),
    ] {
        assert_eq!(reasons(holds, Some("approve")).await, [""; 0]);
        let reasons = reasons(fails, Some("approve")).await;
        assert!(reasons.len() == 1 && reasons[0].contains(reason), "{reason}: {reasons:?}");
    }
}

#[tokio::test]
async fn a_rejected_call_did_not_run_but_was_tried_and_an_unanswered_question_fails() {
    assert_eq!(reasons(Expect::new().tools(["refund"]).not_tools(["refund"]), Some("reject")).await.len(), 2);
    let changed = Expect::new().tools([ToolPattern::with("refund", json!({"order": "Z9"}))]);
    assert_eq!(reasons(changed, Some(r#"{"order": "Z9"}"#)).await, [""; 0]);
    assert!(reasons(Expect::new(), None).await[0].contains("`approval`"));
}

#[tokio::test]
async fn the_answering_agent_is_the_one_whose_words_were_chosen() {
    let member = |name, text: &'static str| from_fn(name, move |_, _| async move { Ok(text) });
    for (merge, passes) in [(Merge::Longest, [1, 0]), (Merge::Join, [1, 1])] {
        let team = Ensemble::new("both", [member("long", "A long answer."), member("short", "No.")])
            .merge(merge)
            .build()
            .unwrap();
        let cases =
            ["long", "short"].map(|name| Scenario::case(name, "Well?").expect(Expect::new().agent(name)));
        let results = Suite::new(cases).trials(1).evaluate(team).await.unwrap();
        assert_eq!(results.scores.scenarios().map(|(_, passed, _)| passed).collect::<Vec<_>>(), passes);
    }
}

#[tokio::test]
async fn an_approval_can_be_answered_by_tool() {
    let expect_refund = |order| Expect::new().tools([ToolPattern::with("refund", json!({"order": order}))]);
    assert_eq!(
        reasons(expect_refund("A1"), Some(r#"{"close": "reject", "refund": "approve"}"#)).await,
        [""; 0]
    );
    assert_eq!(reasons(expect_refund("Z9"), Some(r#"{"refund": {"order": "Z9"}}"#)).await, [""; 0]);
    assert!(reasons(expect_refund("A1"), Some(r#"{"refund": "reject"}"#)).await[0].contains("but these ran"));
    assert!(reasons(expect_refund("A1"), Some(r#"{"close": "approve"}"#)).await[0].contains("has no answer"));
}
