use std::fs;

use serde_json::{Value, json};

use crate::support::{Desk, SUPPORT, assert_has, calls, says};

const SUITE: &str = "
team: team.yaml
user_model: openai/user
judge_model: openai/judge
trials: 2
setup: [sh, setup.sh]
scenarios:
  - name: kettle
    goals: [Get a refund]
    initial_message: It broke.
    context: {customer: c42}
    expect:
      handoffs: [triage, billing]
      tools: [{name: refund, arguments: {order: A1}}]
      check: [sh, -c, 'test \"$(cat $CONSORT_TRIAL_DIR/db)\" = fresh']
";
const EVAL: &str = "eval suite.yaml --out out";

fn desk(answer: &'static str) -> Desk {
    let verdict = json!({"verdict_summary": answer, "goal_completion": 1, "helpfulness": 4, "accuracy": 4, "empathy": 4, "efficiency": 4});
    let desk = Desk::new(SUPPORT, move |body| match body["model"].as_str().unwrap() {
        "user" => says(r#"{"message": "", "done": true}"#),
        "judge" => says(&verdict.to_string()),
        "triage" => calls("transfer_to_billing", json!({"reason": "money"})),
        "billing" if !body.to_string().contains("refunded") => calls("refund", json!({"order": "A1"})),
        _ => says(answer),
    });
    desk.write("suite.yaml", SUITE);
    desk.write("setup.sh", "echo fresh >> $CONSORT_TRIAL_DIR/db");
    desk
}

fn first_trial(desk: &Desk) -> Value {
    serde_json::from_str(fs::read_to_string(desk.path("out/results.jsonl")).unwrap().lines().next().unwrap())
        .unwrap()
}

#[test]
fn a_trial_is_a_thread_and_a_finished_evaluation_runs_again() {
    let desk = desk("Done.");
    assert_eq!(desk.json(EVAL, 0)["passed"], 2);
    assert_has(&desk.tool_calls()[0], &["c42"]);
    let thread = first_trial(&desk)["thread"].as_str().unwrap().to_owned();
    assert_has(
        &desk.cli(&format!("threads show {thread}"), 0).out,
        &["user: It broke.", "billing calls refund"],
    );
    desk.cli(&format!("replay {thread}"), 0);
    desk.cli(&format!("threads fork {thread} --at 1"), 0);

    assert_has(&desk.cli(EVAL, 0).out, &["100% (95%: 2.5% to 100%)", "unclear since the last run"]);
    assert_eq!(desk.tool_calls().len(), 4);
    desk.take_requests();
    assert_eq!((desk.order(), &desk.json("score out", 0)["passed"]), (String::new(), &json!(2)));
    desk.cli(&format!("{EVAL} --rejudge"), 0);
    assert_eq!(desk.order(), "judge judge");
    desk.write("setup.sh", "echo stale >> $CONSORT_TRIAL_DIR/db");
    assert_has(&desk.cli(&format!("{EVAL} --rejudge"), 2).err, &["`setup` has changed"]);
    assert_eq!(desk.json(EVAL, 0)["failed"], 2);
    desk.write("setup.sh", "exit 3");
    assert_has(&desk.cli(EVAL, 0).err, &["2 errored", "`setup`: exit code 3"]);
    desk.write("suite.yaml", format!("{SUITE}gate: {{}}"));
    desk.cli(EVAL, 1);
}

#[test]
fn several_teams_are_ranked_and_can_be_compared() {
    let desk = desk("Done.");
    desk.write("solo.yaml", "agents: {solo: {model: openai/solo}}");
    let table = desk.cli(&format!("{EVAL} --team solo.yaml --team team.yaml"), 0).out;
    assert!(table.lines().nth(1).unwrap().starts_with("1  team.yaml  100%"), "{table}");
    assert_has(
        &desk.cli("eval suite.yaml --out out/team --team solo.yaml --rejudge", 2).err,
        &["those of team.yaml"],
    );
    let comparison = desk.json("compare out/solo out/team", 0);
    assert_eq!(
        [&comparison["difference"]["mean"], &comparison["a"]["tokens"], &comparison["b"]["tokens"]],
        [1.0, 110.0, 330.0]
    );
    desk.cli("compare out/solo out/team --margin 0.1", 1);
    desk.write("suite.yaml", SUITE.replace("openai/judge", "openai/judge\njudge_every: 1"));
    desk.cli("eval suite.yaml --out other", 0);
    assert_has(&desk.cli("compare out/team other", 2).err, &["different examiners"]);
}

#[test]
fn an_endpoint_is_evaluated_and_its_text_stays_text() {
    let desk = desk("<script>alert(1)</script>\u{7}\u{1b}[2J\u{ffff}]]>");
    let scenario =
        json!({"name": "<b>😀", "goals": ["x"], "initial_message": "Hi", "expect": {"contains": "voucher"}});
    desk.write(
        "scenarios.jsonl",
        format!("\u{feff}{}\r\n\r\n", scenario.to_string().replace('😀', r"\ud83d\ude00")),
    );
    desk.write(
        "suite.yaml",
        "target: openai/app\nuser_model: openai/user\njudge_model: openai/judge\nscenarios: scenarios.jsonl",
    );
    assert_has(&desk.cli(EVAL, 0).out, &["<b>😀", "0/3", "no reply contains"]);
    let [html, xml] =
        ["out/report.html", "out/junit.xml"].map(|name| fs::read_to_string(desk.path(name)).unwrap());
    assert_has(&html, &[r"\u003cscript>alert(1)"]);
    assert!(!html.contains("<script>") && !html.contains("<b>😀"));
    assert!(xml.contains("&lt;script") && !xml.contains(['\u{7}', '\u{1b}', '\u{ffff}']), "{xml}");
    assert_eq!(desk.json("eval suite.yaml --calibrate", 1)["agreement"], 0.5);
}

#[test]
fn cases_as_people_save_them_give_the_same_result() {
    let desk = desk("Zürich, 007");
    desk.write("suite.yaml", "target: openai/app\ntrials: 1\ncases: cases");
    for cases in [
        "input,contains\n\"A city, please\",Zürich\nA code,007\nOther,7.0\n",
        "\u{feff}My cases;;\r\n\r\nNotes; INPUT ;Contains\r\nx;A city, please;Zürich\r\n;;\r\n;A code;007\r\n;Other;7.0",
        "Cases, input, and their checks\nInput\ninput,contains\n\"A city, please\",Zürich\nA code,007\nOther,7.0\n",
        "input\tcontains\nA city, please\tZürich\nA code\t007\nOther\t7.0\n\n",
        "{\"Input\": \"A city, please\", \"contains\": [\"Zürich\"]}\n\n{\"contains\": \"007\", \"input\": \"A code\"}\n{\"input\": \"Other\", \"contains\": 7.0}",
    ] {
        desk.write("cases", cases);
        let summary = desk.json(EVAL, 0);
        assert_eq!([&summary["passed"], &summary["failed"]], [2, 1], "{cases}");
        let messages =
            desk.take_requests().into_iter().map(|body| body["messages"][0]["content"].to_string());
        assert_eq!(
            std::collections::BTreeSet::from_iter(messages),
            ["A city, please", "A code", "Other"].map(|text| json!(text).to_string()).into()
        );
    }
    desk.write("suite.yaml", "target: openai/app\ntrials: 1\ncases: cases\nexpect: {max_turns: 1}");
    desk.write("cases", "input\nOne, with a comma\n\"Two, quoted\"");
    assert_eq!(
        (&desk.json(EVAL, 0)["passed"], &first_trial(&desk)["scenario"]),
        (&json!(2), &json!("One, with a comma"))
    );
    for (cases, problem) in [
        ("input,contain\na,b", "did you mean `contains`"),
        ("input,must_contain\na,b", "did you mean `contains`"),
        ("input,must_not_contain\na,b", "did you mean `not_contains`"),
        ("input,max_tokens\na,9", "`max_tokens` would be ignored"),
        ("input,matches\na,(", "regular expression"),
        ("question\na", "no column `input`"),
        ("input,contains\n\na,b,c", "cases:3:1: it has 3 cells"),
        ("input,contains\n\"a,b\nc,d\n", "never closed"),
        ("input,id\na,1\nb,1", "the id `1`"),
        ("input,agent\na,billing", "cannot be checked on a `target`"),
        ("input,contains\n", "no rows"),
        ("input,expected\na,b", "`expected` would be ignored"),
    ] {
        desk.write("cases", cases);
        assert_has(&desk.cli(EVAL, 2).err, &[problem]);
    }
}

#[test]
fn each_check_in_a_table_can_fail_a_case() {
    let desk = desk("Done.");
    desk.write("suite.yaml", "team: team.yaml\ntrials: 1\ncases: cases");
    let rows = "a;triage, billing;refund;^Done\nb;billing, triage;;\nc;;refund refund;\nd;;;^one";
    desk.write("cases", format!("input;handoffs;tools_in_order;matches\n{rows}"));
    let summary = desk.json(EVAL, 0);
    assert_eq!([&summary["passed"], &summary["failed"]], [1, 3]);
    assert_eq!(first_trial(&desk)["status"], "passed");
}

#[test]
fn codes_and_versions_stay_text_in_a_schema_and_in_a_context() {
    let desk = desk("Done.");
    desk.edit_team(
        "{type: string}",
        "{type: string, enum: [A1, 007, 1.10, no, true], description: 2.0}, n: {enum: [1.10]}",
    );
    desk.write("suite.yaml", SUITE.replace("{customer: c42}", "{customer: 007, visits: 10, credit: 0.5}"));
    desk.cli(EVAL, 0);
    let request = desk.requests().into_iter().find(|body| body["model"] == "billing").unwrap();
    assert_eq!(
        request["tools"][0]["function"]["parameters"]["properties"],
        json!({"order": {"type": "string", "enum": ["A1", "007", "1.10", "no", "true"], "description": "2.0"}, "n": {"enum": [1.1]}})
    );
    assert_has(&desk.tool_calls()[0], &[r#"{"customer":"007","visits":10,"credit":0.5}"#]);
}

#[test]
fn every_mistake_in_a_suite_is_located() {
    let desk = desk("");
    desk.write(
        "suite.yaml",
        SUITE
            .replace("trials: 2", "trails: 2")
            .replace("handoffs:", "handofs:")
            .replace("team.yaml", "gone.yaml"),
    );
    let problems = [
        "suite.yaml:2:7: gone.yaml: there is no such file",
        "suite.yaml:5:1: unknown key `trails`",
        "did you mean `handoffs`",
    ];
    assert_has(&desk.cli("check suite.yaml", 2).err, &problems);
    desk.write("slip.yaml", SUITE.replace("name: refund", "name: refnud").replace("[triage,", "[Triage,"));
    assert_has(&desk.cli("check slip.yaml", 2).err, &["did you mean `refund`", "did you mean `triage`"]);
    assert!(!desk.path("out").exists() && desk.cli(EVAL, 2).out.is_empty());
}
