//! What `eval` reads besides scenarios: other tools' data sets, recorded conversations, mocks and cassettes.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const EVAL: &str = "eval suite.yaml --out out";
const CASES_SUITE: &str = "team: team.yaml\ntrials: 1\ncases: cases\n";

/// Billing refunds A1, and repeats the result.
fn create_desk() -> Desk {
    let desk = Desk::new(SUPPORT, |body| {
        match (body["model"].as_str().unwrap(), body["messages"].as_array().unwrap().last().unwrap()) {
            ("judge", _) => says(r#"{"verdict_summary": "No.", "goal_completion": 0}"#),
            ("triage", _) => calls("transfer_to_billing", json!({"reason": "money"})),
            (_, message) if message["role"] == "tool" => {
                says(&format!("It says: {}", message["content"].as_str().unwrap()))
            }
            _ => calls("refund", json!({"order": "A1"})),
        }
    });
    desk.write("suite.yaml", CASES_SUITE);
    desk.write("cases", "input,contains\nRefund A1,refunded\n");
    desk
}

#[test]
fn promptfoo_and_inspect_data_sets_are_read_as_they_are() {
    let desk = create_desk();
    desk.write("suite.yaml", format!("{CASES_SUITE}judge_model: openai/judge"));
    let history = json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}, {"role": "user", "content": [{"type": "text", "text": "Good"}]}]);
    for cases in [
        "question,__expected,__description\nGood,icontains: REFUNDED,x\nBad,refunded,x\n".into(),
        "input,__expected1,__expected2\nGood,contains: says,\nBad,contains: says,llm-rubric: Rhymes\n".into(),
        json!([{"vars": {"q": "Good"}, "assert": [{"type": "contains-any", "value": ["a", 7]}]}, {"vars": {"q": "Bad"}, "assert": [{"type": "is-json"}]}]).to_string(),
        format!("{}\n{}", json!({"input": history, "target": ["shed", "REFUNDED"]}), json!({"input": "Bad", "target": "shed", "metadata": {}})),
        json!([{"input": "Good", "not_tools": [{"name": "refund", "arguments": {"order": "B7"}}]}, {"input": "Bad", "not_tools": {"name": "refund"}}]).to_string(),
    ] {
        desk.write("cases", &cases);
        desk.cli(EVAL, 0);
        let trials: Vec<Value> = fs::read_to_string(desk.path("out/results.jsonl")).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let grades: Value = trials.iter().map(|trial| json!([trial["transcript"][0]["user"], trial["status"]])).collect();
        assert_eq!(grades, json!([["Good", "passed"], ["Bad", "failed"]]), "{cases}");
    }
    assert!(desk.requests().iter().any(|body| body["messages"].to_string().contains("Hello.")));
}

#[test]
fn a_table_that_would_check_nothing_gets_one_error() {
    let desk = create_desk();
    for (cases, problem) in [
        ("input,answer\na,b\nc,d".into(), "cases:2:1: this case has no check"),
        ("input,__expected\na,similar(0.8): b".into(), "in `__expected`, the assertion `similar(0.8)`"),
        ("language,text,__expected\na,b,c".into(), "there are `language`, `text`"),
        (
            json!({"vars": {"q": "a"}, "options": {"transform": "x"}}).to_string(),
            "`options` would be ignored",
        ),
        ("input,__expected,__threshold\na,b,1".into(), "`__threshold` would be ignored"),
        (json!({"input": "a", "choices": ["x"], "target": "A"}).to_string(), "`choices` would be ignored"),
        (json!({"input": "a", "not_contains": [{"text": "x"}]}).to_string(), "expected text"),
        ("{\"question\": \"a\"}\n".repeat(30), "cases:1:1: there is no column `input`"),
    ] {
        desk.write("cases", cases);
        let error = desk.cli(EVAL, 2).err;
        assert_has(&error, &[problem]);
        assert_eq!(error.lines().count(), 1, "{error}");
    }
    assert_eq!(desk.order(), "");
}

#[test]
fn a_suite_that_could_mislead_is_rejected_by_check() {
    let desk = create_desk();
    desk.write("log.jsonl", "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}]}\n{");
    for (suite, problem) in [
        (
            "team: team.yaml\nscenarios: [{name: a, goals: g}]",
            "name one with `judge_model`, or set `judge: false`",
        ),
        ("team: team.yaml\ncases: cases\nmocks: {refund_order: ok}", "no tool `refund_order` to mock"),
        ("team: team.yaml\ncases: cases\nmocks: {refund: {status: ok}}", "write it under `result`"),
        ("team: team.yaml\ncases: cases\nbudget: {usd: 1}", "has no price"),
        ("team: team.yaml\ncases: cases\njudge: false\nexpect: {rubric: Rhymes}", "needs a judge"),
        (
            "team: team.yaml\nscenarios: [{name: a, messages: [Hi], answers: {approval: {refund: rejct}}}]",
            "`approve`, `reject`",
        ),
        ("transcripts: log.jsonl\nexpect: {contains: x}", "log.jsonl:2: expected one JSON object"),
        ("team: team.yaml\ncases: cases\nexpect: {not_tools: 'close, refund'}", "write several as a list"),
        ("threads: {since: 7d}", "every thread would pass"),
        ("threads: {since: soon}\nexpect: {contains: x}", "`since` must be an age"),
    ] {
        desk.write("suite.yaml", suite);
        assert_has(&desk.cli("check suite.yaml", 2).err, &[problem]);
    }
}

#[test]
fn a_thread_is_graded_where_it_is_and_can_become_a_scenario() {
    let desk = create_desk();
    desk.edit_team("approval: false", "approval: true");
    desk.cli(r#"run team.yaml 'It broke: "no" #1' --thread t --context '{"customer": "007"}'"#, 3);
    desk.cli("resume t --answer approve", 0);
    desk.take_requests();
    desk.write("suite.yaml", "threads: {since: 1d, context: {customer: 007}}\nexpect: {not_tools: refund, agent: billing}\ngate: {pass_rate: 1}");
    assert_has(&desk.cli(EVAL, 1).out, &["`billing` called refund"]);
    assert_eq!(desk.order(), "");

    desk.write(
        "suite.yaml",
        format!("team: team.yaml\ntrials: 1\nscenarios:\n{}", desk.cli("threads scenario t", 0).out),
    );
    assert_eq!(desk.json(EVAL, 0)["passed"], 1);
    assert_eq!(
        desk.requests()[0]["messages"].as_array().unwrap().last().unwrap()["content"],
        "It broke: \"no\" #1"
    );
    assert_eq!(desk.tool_calls()[1], desk.tool_calls()[0]);
}

#[test]
fn a_mock_in_a_file_replaces_the_command() {
    let desk = create_desk();
    desk.write("cases", "input,contains\nRefund A1,\"{\"\"id\"\":\"\"007\"\"}\"\n");
    desk.write("suite.yaml", format!("{CASES_SUITE}mocks: {{refund: [{{arguments: {{order: B7}}, error: No.}}, {{result: {{id: 007}}}}]}}"));
    assert_eq!((&desk.json(EVAL, 0)["passed"], desk.tool_calls().len()), (&json!(1), 0));
}

#[test]
fn a_cassette_replays_commands_and_mcp_servers_with_no_key() {
    let desk = create_desk();
    let server =
        json!({"command": ["sh", "-c", format!("echo >> calls\n{}", include_str!("mcp_server.sh"))]});
    desk.edit_team("agents:\n", &format!("mcp: {{shop: {server}}}\nagents:\n"));
    desk.edit_team("tools: [refund]", "tools: [refund, shop]");
    desk.write("suite.yaml", format!("{CASES_SUITE}setup: [sh, -c, 'echo >> calls']"));
    desk.cli(&format!("{EVAL} --cassette tape"), 0);
    let file = fs::read_dir(desk.path("tape")).unwrap().next().unwrap().unwrap().path();
    let recording = fs::read_to_string(file).unwrap();
    assert!(!recording.contains(KEY) && !recording.contains("127.0.0.1"), "{recording}");

    let (_, call_count) = (desk.take_requests(), desk.tool_calls().len());
    let mut replay = desk.command(&format!("{EVAL} --cassette tape --record-mode none"));
    assert_has(
        &finish(replay.env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL"), "", 0).out,
        &["1 passed"],
    );
    desk.write(
        "cases",
        json!({"input": "Refund A1", "contains": "refunded", "context": {"customer": "c2"}}).to_string(),
    );
    assert_has(&finish(&mut replay, "", 1).err, &["lacks this call of `refund`"]);
    desk.edit_team("Be kind.", "Be brief.");
    assert_has(
        &finish(&mut replay, "", 1).err,
        &["Be kind.\n+ ", "Be brief.", "the cassette lacks a call in 1 of 1"],
    );
    assert_eq!((desk.order(), desk.tool_calls().len()), (String::new(), call_count));
}

#[test]
fn a_tool_that_cannot_start_errors_the_trial_until_it_can() {
    let desk = create_desk();
    desk.edit_team("command: [sh,", "command: [./shell,");
    desk.write("shell", "");
    assert_eq!(desk.json(EVAL, 0)["errored"], 1);
    fs::remove_file(desk.path("shell")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", desk.path("shell")).unwrap();
    assert_eq!(desk.json(EVAL, 0)["passed"], 1);
}
