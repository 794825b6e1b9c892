//! Templates, includes, tool policies and team guards.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

const RUN: &str = "run team.yaml Refund --thread t";

#[test]
fn a_template_is_rendered_once_and_replays_with_its_recorded_clock() {
    let desk = Desk::support([]);
    desk.write("policy.md", "\u{feff}No {{ dates }}.\r\nEver.");
    desk.edit_team(
        "Be kind.",
        r#"[{file: policy.md}, {template: "{{ context.name }} {{ context.tags }} at {{ now }}"}]"#,
    );
    desk.cli(
        &format!(r#"{RUN} --context '{{"name": "{{{{ 6 * 7 }}}}", "tags": [true, null], "pin": "PIN"}}'"#),
        0,
    );
    let prompt = desk.requests()[1]["messages"][0]["content"].as_str().unwrap().to_owned();
    assert!(prompt.starts_with("No {{ dates }}.\nEver.\n\n{{ 6 * 7 }} [true,null] at 20"), "{prompt}");
    std::thread::sleep(Duration::from_millis(1100));
    desk.cli("replay t", 0);
}

#[test]
fn an_undefined_variable_of_any_member_fails_before_the_first_call() {
    let desk = Desk::support([]);
    desk.edit_team("Be kind.", r#"{template: "For {{ context.name }}."}"#);
    assert_has(&desk.cli(RUN, 1).err, &["billing", "`context.name` is undefined"]);
    assert_eq!(desk.order(), "");
    desk.edit_team("context.name", "context.name | default('you')");
    desk.cli("resume t", 0);
}

#[test]
fn a_template_that_does_unbounded_work_fails() {
    let desk = Desk::support([]);
    desk.edit_team(
        "Be kind.",
        r#"{template: "{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}"}"#,
    );
    assert_has(&desk.cli(RUN, 1).err, &["exceeds its limit"]);
}

#[test]
fn an_included_file_has_its_own_directory_and_default_model() {
    let desk = Desk::support([]);
    std::fs::create_dir_all(desk.path("parts/payments")).unwrap();
    desk.write("parts/billing.yaml", "model: openai/billing\ntools: {refund: {command: [ls], cwd: payments}}\nagents: {billing: {tools: [refund]}}");
    desk.write("parts/payments/ledger", "");
    desk.write("team.yaml", "include: parts/billing.yaml\nmodel: openai/triage\nagents: {triage: {}}\nteam: {agents: [triage, billing]}");
    desk.cli(RUN, 0);
    assert_eq!((&*desk.order(), get_last_text(&desk.requests()[2])), ("triage billing billing", "ledger"));
}

#[test]
fn a_condition_on_arguments_and_context_decides_on_approval_and_fails_closed() {
    for (context, exit_code) in
        [(json!({"limit": 9}), 0), (json!({"limit": 1}), 3), (json!({"limit": "9"}), 3), (json!({}), 3)]
    {
        let desk = Desk::support([]);
        desk.edit_team("approval: false", "approval: {when: size(arguments.order) > context.limit}");
        desk.cli(&format!("{RUN} --context '{context}'"), exit_code);
        assert_eq!(desk.tool_calls().len(), usize::from(exit_code == 0));
    }
}

#[test]
fn an_approval_is_rejected_after_its_timeout() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: {timeout: 1s}");
    desk.cli(RUN, 3);
    std::thread::sleep(Duration::from_secs(1));
    desk.cli("resume t --answer approve", 2);
    desk.cli("resume t", 0);
    assert_has(get_last_text(&desk.requests()[2]), &["rejected", "timeout"]);
    assert_eq!(desk.tool_calls().len(), 0);
}

#[test]
fn ask_user_waits_for_the_reply_inside_an_agent_tool() {
    let team = "tools: {helper: {agent: inner}}\nagents: {outer: {model: openai/outer, tools: [helper]}, inner: {model: openai/inner, tools: [ask_user]}}\nteam: outer";
    let desk = Desk::new(team, |body| match body["model"].as_str().unwrap() {
        _ if ends_with_tool_result(body) => says(get_last_text(body)),
        "outer" => calls("helper", json!({"task": "Find the order"})),
        _ => calls("ask_user", json!({"question": "Which order?"})),
    });
    let question = desk.json(RUN, 3)["waiting"][0].take();
    assert_eq!(
        json!([question["kind"], question["responder"], question["prompt"]]),
        json!(["input", "user", "Which order?"])
    );
    assert_eq!(desk.json("resume t --answer 007", 0)["output"], "007");
}

#[test]
fn a_forced_tool_is_requested_again_and_only_in_the_first_call() {
    let team = format!(
        "{}\nteam: billing",
        SUPPORT
            .split("team:")
            .next()
            .unwrap()
            .replace("tools: [refund]", "tools: [refund], tool_choice: required")
    );
    let desk = Desk::scripted(
        &team,
        [("billing", vec![says("No."), calls("refund", json!({"order": "A1"})), says("Done.")])],
    );
    assert_eq!(desk.json(RUN, 0)["output"], "Done.");
    let choices: Vec<_> = desk.requests().iter().map(|body| body["tool_choice"].clone()).collect();
    assert_eq!(json!(choices), json!(["required", "required", null]));
    assert_eq!(desk.json("threads calls t", 0)[0]["request"]["tool_choice"], "required");
}

#[test]
fn a_direct_result_is_the_answer_without_the_note_of_an_edit() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true\n    return_direct: true");
    desk.cli(RUN, 3);
    assert_eq!(desk.json(r#"resume t --answer '{"order": "B7"}'"#, 0)["output"], "refunded");
    assert_eq!(desk.order(), "triage billing");
}

#[test]
fn the_guard_of_a_nested_team_ends_the_run_in_an_ensemble() {
    let team = "model: openai/a\nagents: {a: {}, b: {}}\nteam: {pattern: ensemble, agents: [a, {name: inner, agents: [b], guard: {rule: Orders., model: openai/gate}}]}";
    let desk = Desk::scripted(
        team,
        [("a", vec![says("Hi.")]), ("gate", vec![says(r#"{"accept": false, "reason": "No."}"#)])],
    );
    let result = desk.json(RUN, 0);
    assert_eq!((&result["stop_reason"], &result["output"]), (&json!("rejected"), &json!("No.")));
}
