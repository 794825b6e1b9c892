//! `threads calls`, the filters, `usage`, `replay` and `check --threads`.

use serde_json::{Value, json};

use crate::support::*;

fn list_field(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// `waiting`, of the team `team`, waits for an approval. `done`, of the team `sales`, is done.
fn store_two_threads() -> Desk {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    desk.cli(
        r#"run team.yaml 'Rückerstattung für A1' --thread waiting --context '{"customer": {"id": 42}}'"#,
        3,
    );
    desk.write("sales.yaml", "agents: {seller: {model: openai/billing}}");
    desk.cli(r#"run sales.yaml '100% off?' --thread done --context '{"tags": ["vip", "new"]}'"#, 0);
    desk
}

#[test]
fn calls_shows_each_request_and_reply_without_the_team_file() {
    let desk = store_two_threads();
    std::fs::remove_file(desk.path("team.yaml")).unwrap();
    let calls = desk.json("threads calls waiting", 0);
    assert_eq!(list_field(&calls, "agent"), json!(["triage", "billing"]));
    assert_eq!(list_field(&calls, "model"), json!(["openai/triage", "openai/billing"]));
    assert_has(&calls[1]["request"].to_string(), &["Be kind.", "Rückerstattung", "refund"]);
    assert_has(&calls[1]["reply"].to_string(), &["A1"]);
    assert_has(&desk.cli("threads calls waiting", 0).out, &["team/billing", "(calls refund)"]);
}

#[test]
fn a_team_file_can_turn_the_recording_of_requests_off() {
    let desk = Desk::support([]);
    desk.edit_team("agents:\n", "record_requests: false\nagents:\n");
    desk.cli("run team.yaml Hi --thread t", 0);
    assert_eq!(list_field(&desk.json("threads calls t", 0), "request"), json!([null, null, null]));
}

#[test]
fn filters_select_threads_and_reject_bad_values() {
    let desk = store_two_threads();
    for (filter, expected) in [
        ("--status waiting", &["waiting"][..]),
        ("--team sales", &["done"]),
        ("--context customer.id=42", &["waiting"]),
        ("--context tags=vip --context tags=new", &["done"]),
        ("--search RÜCK", &["waiting"]),
        ("--search %", &["done"]),
        ("--search WAITING", &["waiting"]),
        ("--since 1h", &["done", "waiting"]),
        ("--since 2999-01-01", &[]),
        ("--team sales --status waiting", &[]),
    ] {
        assert_eq!(
            list_field(&desk.json(&format!("threads list {filter}"), 0), "thread"),
            json!(expected),
            "{filter}"
        );
    }
    for option in ["--status", "--context", "--since"] {
        assert_has(&desk.cli(&format!("threads list {option} bad"), 2).err, &[option]);
    }
}

#[test]
fn usage_totals_the_calls_of_the_selected_threads() {
    let desk = store_two_threads();
    desk.cli("resume waiting --answer approve", 0);
    // What a fork has copied is not counted again.
    desk.cli("threads fork waiting --at 4", 0);
    for (options, keys, call_counts) in [
        ("--group-by agent", json!(["billing", "seller", "triage"]), json!([2, 1, 1])),
        ("--group-by model", json!(["openai/billing", "openai/triage"]), json!([3, 1])),
        ("--group-by team --search off", json!(["sales"]), json!([1])),
        ("--group-by tool", json!(["refund"]), json!([1])),
    ] {
        let rows = desk.json(&format!("usage {options}"), 0);
        assert_eq!((list_field(&rows, "key"), list_field(&rows, "calls")), (keys, call_counts), "{options}");
    }
    let row = &desk.json("usage --group-by team --team team", 0)[0];
    assert_eq!(json!([row["input_tokens"], row["output_tokens"], row["usd"]]), json!([300, 30, null]));
}

#[test]
fn show_has_the_answer_and_the_arguments_before_an_edit() {
    let desk = store_two_threads();
    desk.cli(r#"resume waiting --answer '{"order": "B2"}'"#, 0);
    let expected = [
        r#"calls refund {"order":"B2"}"#,
        r#"changed from {"order":"A1"}"#,
        "(question: approval)",
        "answered at 20",
    ];
    assert_has(&desk.cli("threads show waiting", 0).out, &expected);
}

#[test]
fn an_export_replays_without_a_store_and_shows_a_diff() {
    let desk = store_two_threads();
    desk.cli("threads export waiting waiting.thread", 0);
    desk.cli("replay waiting.thread --team team.yaml --db absent.db", 0);
    desk.edit_team("instructions: Be kind.", "description: Be kind., instructions: Be terse.");
    let output = desk.cli("replay done waiting.thread", 1).out;
    assert_has(&output, &["done: every request is the same", "-  | Be kind.", "+  | Be terse."]);
}

#[test]
fn check_lists_only_the_threads_that_a_deploy_would_strand() {
    let desk = store_two_threads();
    desk.edit_team(
        "team: {agents: [triage, ",
        "  returns: {model: openai/billing}\nteam: {agents: [triage, returns, ",
    );
    assert_has(&desk.cli("check team.yaml --threads", 0).out, &["can resume 1 of 1"]);
    desk.write("next.yaml", SUPPORT.replace("billing", "payments"));
    assert_has(
        &desk.cli("check next.yaml --threads --team team", 1).out,
        &["waiting: ", "`team/billing` is gone"],
    );
    assert_eq!(
        (desk.json("resume waiting --answer approve", 0)["output"].as_str(), desk.tool_calls().len()),
        (Some("Done."), 1)
    );
}

#[test]
fn a_migrated_store_can_be_filtered_and_totalled() {
    let desk = Desk::support([]);
    desk.write("threads.db", include_bytes!("../fixtures/format-1/conversation.db"));
    assert_eq!(
        list_field(&desk.json("threads list --context customer=c42 --status waiting", 0), "thread"),
        json!(["t"])
    );
    assert_eq!(list_field(&desk.json("usage", 0), "key"), json!(["billing", "triage"]));
    assert_eq!(desk.json("threads calls t", 0)[0]["request"], Value::Null);
}
