//! An evaluation's `report.html`, in Chromium. With `CONSORT_SCREENSHOTS` set to a directory, pictures are saved there.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::process::{python, succeed};
use crate::support::{Desk, calls, says};

const MARKUP: &str = r#"</script><img src=x onerror="window.ran = true"><script>window.ran = true</script>"#;
const TEAM: &str = "
tools:
  dump: {command: [seq, '3000']}
  quiet: {command: ['true']}
  refund: {command: ['true'], approval: true}
agents: {desk: {model: openai/good, tools: [dump, quiet, refund]}}
";

fn respond(body: &Value) -> ResponseTemplate {
    let messages = body["messages"].as_array().unwrap();
    let text =
        messages.iter().find(|message| message["role"] == "user").unwrap()["content"].as_str().unwrap();
    match (body["model"].as_str().unwrap(), text) {
        ("judge", _) => {
            let scores = json!({"verdict_summary": "It was curt.", "goal_completion": 1, "helpfulness": 4, "accuracy": 4, "empathy": 2, "efficiency": 5, "tact": if text.contains("rude") { 2 } else { 5 }});
            says(&scores.to_string())
        }
        (_, "outage") | ("flaky", "3" | "4" | "5") => ResponseTemplate::new(401),
        (_, "dump" | "quiet" | "refund") if messages.last().unwrap()["role"] != "tool" => {
            calls(text, json!({"name": "O'Brien", "id": 9_007_199_254_740_993_u64}))
        }
        (_, "markup") => says(MARKUP),
        ("poor", _) if text.len() > 1 => says("No."),
        _ => says("Done."),
    }
}

fn check_report(desk: &Desk, test_name: &str) {
    assert_eq!(succeed(python("report.py").arg(test_name).arg(desk.path("out/report.html"))), "ok\n");
}

#[test]
fn a_report_with_errors_shows_the_gate_the_change_and_each_trial() {
    let desk = Desk::new(TEAM, respond);
    let create_scenario = |name| json!({"name": name, "messages": [name, "Thanks"], "persona": "A customer.", "answers": {"approval": "reject"}});
    let scenarios = ["outage", "dump", "quiet", "refund", "markup", "rude", "שלום (1)"].map(create_scenario);
    let suite = json!({
        "team": "team.yaml", "judge_model": "openai/judge", "trials": 2, "goals": ["Is helpful"], "expect": {"contains": "done"},
        "criteria": {"tact": {"description": "Blames nobody.", "min": 4}}, "gate": {"pass_rate": 0.8}, "scenarios": scenarios,
    });
    desk.write("suite.yaml", suite.to_string());
    desk.edit_team("openai/good", "openai/poor");
    desk.cli("eval suite.yaml --out out", 1);
    desk.edit_team("openai/poor", "openai/good");
    desk.cli("eval suite.yaml --out out --db trials.db", 1);
    check_report(&desk, "errors");
}

#[test]
fn a_report_of_three_teams_says_which_is_better_and_where() {
    let desk = Desk::new(TEAM, respond);
    for name in ["good", "poor", "flaky"] {
        desk.write(&format!("{name}.yaml"), TEAM.replace("good", name));
    }
    desk.write(
        "cases.csv",
        format!("input,contains\n{}", (0..30).map(|number| format!("{number},done\n")).collect::<String>()),
    );
    desk.write("suite.yaml", "cases: cases.csv\ntrials: 2\ngate: {pass_rate: 0.8}");
    desk.cli("eval suite.yaml --out out --team flaky.yaml --team poor.yaml --team good.yaml", 1);
    check_report(&desk, "teams");
}

#[test]
fn every_one_of_ten_thousand_trials_can_be_found() {
    let desk = Desk::new(TEAM, respond);
    let create_line = |number: usize| {
        let reply = format!(
            "{} Reference R{number}. {}",
            if number.is_multiple_of(50) { "No." } else { "Done." },
            "More text. ".repeat(40)
        );
        let messages = json!([{"role": "user", "content": "Where is my order?"}, {"role": "assistant", "content": reply}]);
        format!(
            "{}\n",
            json!({"id": format!("c{number}"), "messages": messages, "label": !number.is_multiple_of(100)})
        )
    };
    desk.write("log.jsonl", (0..10_000).map(create_line).collect::<String>());
    desk.write("suite.yaml", "transcripts: log.jsonl\nexpect: {contains: done}");
    desk.cli("eval suite.yaml --out out", 0);
    check_report(&desk, "large");
}
