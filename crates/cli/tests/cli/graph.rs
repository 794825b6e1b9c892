//! The `graph` pattern in team files.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// `echo` returns its arguments. `pay` logs its call, and fails unless the file `fixed` exists or it is not `flaky`.
const DEFINITIONS: &str = r#"
model: openai/upper
tools:
  echo: {command: [cat], idempotent: true}
  pay: {command: [sh, -c, 'read call; echo "$call" >> calls; case "$call" in *flaky*) [ -e fixed ] || exit 1;; esac; echo paid']}
agents: {upper: {}}
"#;
const RUN: &str = "run team.yaml task --thread t";

fn create_desk(graph: &str) -> Desk {
    let desk = Desk::new(DEFINITIONS, |body| says(&get_last_text(body).to_uppercase()));
    desk.write("team.yaml", format!("{DEFINITIONS}team: {{pattern: graph, {graph}}}"));
    desk
}

fn list_kinds(result: &Value) -> Value {
    result["waiting"].as_array().unwrap().iter().map(|question| question["kind"].clone()).collect()
}

#[test]
fn a_join_runs_once_with_the_text_of_every_branch() {
    let desk = create_desk(
        "steps: {a: {agent: upper, next: [b, c]}, b: {agent: upper, input: left, next: e}, c: {agent: upper, input: x, next: d},
         d: {agent: upper, input: right, next: e}, e: {agent: upper}}",
    );
    assert_eq!(desk.json(RUN, 0)["output"], "TASK\n\n[B]: LEFT\n\n[D]: RIGHT");
    assert_eq!(desk.requests().len(), 5);
    desk.cli("replay t", 0);
}

#[test]
fn a_single_expression_keeps_its_type_and_text_cannot_change_the_arguments() {
    let desk = create_desk(
        r#"steps: {a: {tool: echo, arguments: {n: 2, list: [1, 2], text: "{{ task }}"}, next: b},
           b: {tool: echo, for_each: steps.a.data.list, arguments: {sum: "{{ item + steps.a.data.n }}", label: "n={{ item }}"}}},
           output: {items: "{{ steps.b.data }}", text: "{{ steps.a.data.text }}"}"#,
    );
    let task = r#"", "n": {{ 7 }}"#;
    assert_eq!(
        desk.json(&format!("run team.yaml '{task}'"), 0)["data"],
        json!({"items": [{"sum": 3, "label": "n=1"}, {"sum": 4, "label": "n=2"}], "text": task})
    );
}

#[test]
fn an_empty_list_continues_and_another_value_fails() {
    let desk = create_desk(
        r#"steps: {a: {agent: upper, for_each: context.list, next: b}, b: {agent: upper, input: "n={{ steps.a.results | length }}"}}"#,
    );
    assert_eq!(desk.json(r#"run team.yaml x --context '{"list": []}'"#, 0)["output"], "N=0");
    assert_has(&desk.cli(r#"run team.yaml x --context '{"list": "abc"}'"#, 1).err, &["is not a list"]);
}

#[test]
fn a_resume_calls_only_the_tool_that_failed_again() {
    let desk = create_desk(
        r#"steps: {a: {tool: pay, for_each: [good, flaky], concurrency: 1, arguments: {order: "{{ item }}"}}}"#,
    );
    assert_eq!(desk.json(RUN, 1)["stop_reason"], "tool_error");
    desk.cli("replay t", 0);
    desk.write("fixed", "");
    assert_eq!(desk.json("resume t", 0)["output"], "paid\n\npaid");
    assert_eq!(
        desk.tool_calls(),
        ["good", "flaky", "flaky"].map(|order| json!({"order": order}).to_string())
    );
    desk.cli("replay t", 0);
}

#[test]
fn a_condition_that_cannot_be_evaluated_fails_and_a_resume_repeats_no_call() {
    let desk = create_desk(r#"steps: {a: {tool: pay, next: [{when: "steps.a.text > 100", to: end}]}}"#);
    assert_has(&desk.cli("check team.yaml", 2).err, &["has the type string"]);
    desk.edit_team("steps.a.text > 100", "context.limit > 100");
    assert_has(&desk.cli(RUN, 1).err, &["there is no field `limit`"]);
    desk.edit_team("context.limit > 100", "steps.a.text == 'paid'");
    desk.cli("resume t", 0);
    assert_eq!(desk.tool_calls().len(), 1);
}

#[test]
fn a_loop_stops_at_its_limit_and_continues_when_that_is_raised() {
    let desk = create_desk(
        r#"step_limit: 3, steps: {a: {agent: upper, input: "{{ previous }}x", next: [{when: "size(steps.a.text) == 5", to: end}, {to: a}]}}"#,
    );
    assert_eq!(desk.json(RUN, 4)["stop_reason"], "step_limit");
    desk.edit_team("step_limit: 3", "step_limit: 5");
    assert_eq!(desk.json("resume t", 0)["output"], "XXXXX");
    assert_eq!(desk.requests().len(), 5);
}

#[test]
fn timers_and_deadlines_outlive_the_process() {
    let desk = create_desk(
        r#"steps: {a: {tool: echo, next: [b, c]}, b: {wait: 3s}, c: {ask: "Sure?", timeout: 3s, responder: user}}, output: "[{{ steps.c.text }}]""#,
    );
    let result = desk.json(RUN, 3);
    assert_eq!(
        (list_kinds(&result), &result["waiting"][1]["responder"]),
        (json!(["timer", "input"]), &json!("user"))
    );
    std::thread::sleep(Duration::from_secs(3));
    // A replay must not take the deadline as passed.
    desk.cli("replay t", 0);
    assert_has(
        &desk.cli(&format!("resume t --answer {}=yes", result["waiting"][1]["id"].as_str().unwrap()), 2).err,
        &["deadline passed"],
    );
    assert_eq!(desk.json("resume t", 0)["output"], "[]");
    desk.cli("replay t", 0);
}

#[test]
fn a_server_wakes_a_timer_and_closes_an_expired_question() {
    let desk = create_desk(
        r#"steps: {a: {wait: 1s, next: b}, b: {ask: "Sure?", timeout: 1s, next: c}, c: {tool: pay}}"#,
    );
    desk.cli(RUN, 3);
    desk.start_and_wait_until("serve team.yaml --port 0", |desk| desk.tool_calls().len() == 1);
}

#[test]
fn a_trial_answers_inputs_and_skips_timers() {
    let desk = create_desk(r#"steps: {a: {ask: "Which?", next: b}, b: {wait: 2d}}"#);
    desk.write("suite.yaml", "team: team.yaml\ntrials: 1\ngate: {pass_rate: 1}\nscenarios: [{name: s, messages: [Hi], answers: {input: B7}, expect: {contains: B7}}]");
    desk.cli("eval suite.yaml --out results", 0);
}
