//! What `eval` leaves in `--out`, and its exit codes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use wiremock::ResponseTemplate;

use crate::support::*;

const EVAL: &str = "eval suite.yaml --out out";
const BOTH_TEAMS: &str = "eval suite.yaml --out out --team flaky.yaml --team team.yaml";
const SUITE: &str = "team: team.yaml\ntrials: 1\ncases: cases.csv\n";

/// Both teams repeat the message, but `flaky` is unavailable for the case that it would fail.
fn create_desk() -> Desk {
    let team =
        "models: {openai/steady: {price: {input: 0.4, output: 0.2}}}\nagents: {desk: {model: openai/steady}}";
    let desk = Desk::new(team, |body| {
        match (body["model"].as_str().unwrap(), body["messages"][0]["content"].as_str().unwrap()) {
            ("flaky", "no") => ResponseTemplate::new(401),
            ("slow", _) => hangs(),
            (_, text) => says(text),
        }
    });
    desk.write("flaky.yaml", team.replace("steady", "flaky"));
    desk.write("slow.yaml", team.replace("steady", "slow"));
    desk.write("suite.yaml", SUITE);
    desk.write("cases.csv", "id,input,contains\ngood,yes,yes\nbad,no,yes\n");
    desk
}

fn read_file(desk: &Desk, name: &str) -> String {
    fs::read_to_string(desk.path(name)).unwrap()
}

#[test]
fn a_team_with_errors_is_ranked_last_and_only_its_errors_are_run_again() {
    let desk = create_desk();
    let table = desk.cli(BOTH_TEAMS, 0).out;
    assert_has(
        &table,
        &["1  team.yaml   50.0%", "2  flaky.yaml  100%", "or 50.0% if the 1 not scored had failed"],
    );
    desk.take_requests();
    desk.cli(BOTH_TEAMS, 0);
    assert_eq!(desk.order(), "flaky");
    assert_has(
        &desk.cli("compare out/team out/flaky --margin 0.9 --out both", 1).err,
        &["not shown to be within"],
    );
    assert_has(&read_file(&desk, "both/report.html"), &["A: out/team", "B: out/flaky"]);
}

#[test]
fn no_report_outlives_its_evaluation() {
    let desk = create_desk();
    assert_has(&desk.cli(EVAL, 0).out, &["usd 0.000042", "total      usd 0.000084"]);
    assert_has(
        &read_file(&desk, "out/report.html"),
        &["suite.yaml", "team.yaml", "openai/steady", " UTC", "First run"],
    );
    desk.cli(BOTH_TEAMS, 0);
    assert_has(&read_file(&desk, "out/report.html"), &["flaky.yaml"]);
    assert_has(&desk.cli("score out", 2).err, &["several teams"]);

    desk.take_requests();
    drop(desk.start_and_wait_until(&format!("{EVAL} --team slow.yaml"), |desk| !desk.requests().is_empty()));
    assert_eq!(
        ["out/report.html", "out/junit.xml", "out/results.jsonl", "out/flaky/junit.xml"]
            .map(|name| desk.path(name).exists()),
        [false; 4]
    );
    assert_has(&desk.cli("score out", 2).err, &["has not finished"]);
}

#[test]
fn results_are_as_private_as_the_store() {
    let desk = create_desk();
    desk.cli(EVAL, 0);
    for name in ["", "report.html", "junit.xml", "results.jsonl", "evaluation.json", "progress", "trials"] {
        assert_eq!(desk.path("out").join(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn junit_has_the_reasons_first_the_gate_and_a_bounded_size() {
    let desk = create_desk();
    desk.write("suite.yaml", format!("{SUITE}gate: {{pass_rate: 0.8}}"));
    desk.write("cases.csv", format!("input,contains\n{},yes", "no ".repeat(100_000)));
    desk.cli(&format!("{EVAL} --db trials.db"), 1);
    let xml = read_file(&desk, "out/junit.xml");
    assert_has(
        &xml,
        &[
            r#"name="gate" classname="suite.team""#,
            ">the pass rate is 0%, below 80.0%<",
            ">no reply contains",
            "/trials.db\n",
        ],
    );
    assert!(xml.len() < 10_000, "{}", xml.len());
}

#[test]
fn a_required_scenario_needs_no_gate_and_only_selects_by_name() {
    let desk = create_desk();
    desk.write("cases.csv", "id,input,contains,required\ngood,yes,yes,\nbad,no,yes,TRUE\n");
    assert_has(&desk.cli(EVAL, 1).err, &["required scenarios did not pass every trial: [bad]"]);
    for _ in 0..2 {
        assert_eq!(desk.json(&format!("{EVAL} --only good"), 0)["trials"], 1);
    }
    assert_eq!(desk.json("score out/progress/previous", 0)["trials"], 2);
    assert_has(&desk.cli("compare out/progress/previous out --out out", 2).err, &["holds an evaluation"]);
    assert_has(&desk.cli(&format!("{EVAL} --only godo"), 2).err, &["no scenario `godo`"]);
}

#[test]
fn several_teams_share_one_budget() {
    let desk = create_desk();
    desk.write("flaky.yaml", read_file(&desk, "team.yaml"));
    desk.write("suite.yaml", format!("{SUITE}budget: {{calls: 3}}"));
    assert_has(&desk.cli(BOTH_TEAMS, 4).err, &["the budget of 3 calls is spent"]);
    assert_eq!(desk.json(BOTH_TEAMS, 4)["status"], "limit");
    desk.write("suite.yaml", format!("{SUITE}budget: {{calls: 4}}"));
    desk.cli(BOTH_TEAMS, 0);
    assert_eq!(desk.requests().len(), 4);
}

#[test]
fn the_results_of_tau2_bench_are_read_and_other_json_gets_one_error() {
    let desk = create_desk();
    let simulations = [json!({"reward": 1.0}), json!({"reward": 0.0}), json!(null)]
        .map(|info| json!({"task_id": "1", "reward_info": info}));
    desk.write("results.json", format!("{:#}", json!({"info": {}, "simulations": simulations})));
    let summary = desk.json("score results.json", 0);
    assert_eq!([&summary["passed"], &summary["failed"], &summary["unscored"]], [1, 1, 1]);
    desk.write("results.json", format!("{:#}", json!({"runs": simulations})));
    assert_eq!(desk.cli("score results.json", 2).err.lines().count(), 1);
}
