//! What passes from one pattern to another, and from one run to the next.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use consort_agent::{AgentHandle, Context, FnTool, LlmAgent, Result, Runner, StopWhen};
use consort_core::store::MemoryStore;
use consort_core::{Answer, Status};
use consort_fanout::{Ensemble, MapReduce, Parallel, Split};
use consort_handoff::{Handoff, Router, Swarm};
use consort_llm::ErrorKind;
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_turns::Manual;
use serde_json::{Map, Value, json};

fn agent(name: &str, model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new(name, model.clone()).build().unwrap()
}

fn saying(name: &str, text: &'static str) -> AgentHandle {
    agent(name, &ScriptedModel::from_fn(move |_| text))
}

fn runner(team: AgentHandle) -> Runner<AgentHandle> {
    Runner::new(team).store(MemoryStore::default())
}

fn last_request(model: &ScriptedModel) -> String {
    json!(model.requests().last().unwrap()).to_string()
}

#[tokio::test]
async fn a_member_that_failed_remembers_the_tools_that_it_ran() {
    let model = ScriptedModel::new([
        Scripted::call("pay", json!({})),
        Scripted::error(ErrorKind::Refusal),
        "Paid.".into(),
    ]);
    let pay = FnTool::new("pay", "", async |_: Map<String, Value>, _: Context| Result::<_>::Ok("receipt 7"));
    let payer = LlmAgent::new("a", model.clone()).tool(pay).build().unwrap();
    let runner = runner(Ensemble::new("team", [payer, saying("b", "B")]).build().unwrap());
    assert_eq!(runner.run("Pay").await.unwrap().failures.len(), 1);
    runner.run("Again").await.unwrap().into_result().unwrap();
    assert!(last_request(&model).contains("receipt 7"));
}

#[tokio::test]
async fn a_map_reduce_in_a_sequence_cuts_the_previous_output() {
    let echo = ScriptedModel::from_fn(|request| request.messages[0].text().to_uppercase());
    let each = MapReduce::new("each", Split::Lines, [agent("b", &echo)]).build().unwrap();
    let report = runner((saying("a", "x\ny") >> each).build().unwrap()).run("List them").await.unwrap();
    assert_eq!(report.output.as_deref(), Some("X\n\nY"));
}

#[tokio::test]
async fn a_map_reduce_with_no_result_fails_whatever_it_tolerates() {
    let failing = agent("a", &ScriptedModel::from_fn(|_| Scripted::error(ErrorKind::Refusal)));
    let team = MapReduce::new("each", Split::Lines, [failing]).max_failures(5).build().unwrap();
    assert_eq!(runner(team).run("x\ny").await.unwrap().status, Status::Failed);
}

#[tokio::test]
async fn a_nested_swarms_private_answer_reaches_no_peer_later() {
    let a = ScriptedModel::new([
        r#"{"contribution": "SECRET", "next": "finish", "share": false}"#,
        r#"{"contribution": "Over to you", "next": "b", "share": true}"#,
    ]);
    let b = ScriptedModel::new(["B"]);
    let swarm = Swarm::new("s", [agent("a", &a), agent("b", &b)]).connect("a", ["b"]).build().unwrap();
    let runner = runner(Parallel::new("team", [swarm, saying("c", "C")]).build().unwrap());
    assert!(runner.run("One").await.unwrap().parts[0].private);
    runner.run("Two").await.unwrap().into_result().unwrap();
    assert!(!last_request(&b).contains("SECRET"));
}

#[tokio::test]
async fn a_transfer_that_meets_a_stop_condition_still_holds() {
    let a = agent("a", &ScriptedModel::new([Scripted::call("transfer_to_b", json!({"reason": "yours"}))]));
    let runner = runner(
        Handoff::new("team", [a, saying("b", "B")]).stop_when(StopWhen::max_messages(1)).build().unwrap(),
    );
    assert_eq!(runner.run("One").await.unwrap().handoffs.len(), 1);
    assert_eq!(runner.run("Two").await.unwrap().speakers(), ["b"]);
}

#[tokio::test]
async fn a_stage_with_no_output_passes_on_the_one_before() {
    let (last, review) =
        (ScriptedModel::new(["C"]), Manual::new("review", [saying("b", "B")]).build().unwrap());
    let runner = runner((saying("a", "The draft") >> review >> agent("c", &last)).build().unwrap());
    assert_eq!(runner.run("Write").await.unwrap().waiting.len(), 1);
    runner.answer([Answer::new("finish")]).await.unwrap().into_result().unwrap();
    assert!(last_request(&last).contains("The draft"));
}

#[tokio::test]
async fn a_router_that_cannot_choose_is_a_failure_beside_the_default() {
    let team =
        Router::new("team", [saying("a", "A")]).by_agent(saying("r", "Hm.")).default("a").build().unwrap();
    let report = runner(team).run("Hi").await.unwrap();
    assert_eq!((report.output.as_deref(), &*report.failures[0].agent), (Some("A"), "r"));
}
