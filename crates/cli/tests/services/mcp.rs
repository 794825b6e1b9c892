//! A server and a client built on the official Python SDK.

use serde_json::{Value, json};

use crate::process::{Service, free_port, installed, python, script, succeed};
use crate::support::{Desk, KEY, assert_has, calls, finish, says};

/// The model calls the tool that its task names, and then says the result.
fn desk(server: Value) -> Desk {
    let team =
        json!({"mcp": {"shop": server}, "agents": {"clerk": {"model": "openai/m", "tools": ["shop"]}}});
    Desk::new(&team.to_string(), |body| match body["messages"].as_array().unwrap().last().unwrap() {
        last if last["role"] == "tool" => says(last["content"].as_str().unwrap()),
        last => calls(last["content"].as_str().unwrap(), json!({})),
    })
}

fn stdio() -> Value {
    json!({"command": [installed("python"), "-B", script("mcp_server.py")], "approval": ["refund"], "timeout": "20s"})
}

#[test]
fn paged_tools_approval_and_a_death_in_mid_call() {
    let desk = desk(stdio());
    let seen = desk.cli(r#"run team.yaml shop_whoami --context '{"customer": "c42"}' --thread t"#, 0).out;
    assert!(seen.contains("c42") && !seen.contains(KEY), "{seen}");
    assert_eq!(desk.requests()[0]["tools"].as_array().unwrap().len(), 5);
    assert_has(&desk.cli("run team.yaml fail", 0).out, &["Error: no such order"]);

    assert_eq!(desk.json("run team.yaml refund --thread r", 3)["waiting"][0]["kind"], "approval");
    assert_eq!(desk.json("resume r --answer approve", 0)["output"], "refunded");

    let question = desk.json("run team.yaml die --thread d", 3)["waiting"][0].take();
    assert_has(&question.to_string(), &["in_doubt", "out of memory"]);
    assert_eq!(desk.json("resume d --answer retry", 0)["output"], "survived");

    desk.edit_team(r#"["refund"]"#, r#"["refnud"]"#);
    assert_has(&desk.cli("run team.yaml refund", 1).err, &["has no tool `refnud`"]);
    desk.edit_team("mcp_server.py", "gone.py");
    desk.cli("replay t", 0);
    assert_has(
        &desk.cli("run team.yaml refund", 1).err,
        &["the MCP server `shop` cannot be reached", "gone.py"],
    );
}

#[test]
fn each_trial_has_a_server_of_its_own() {
    let desk = desk(stdio());
    desk.write("cases.csv", "input,contains\ncount,call 1 in eval-");
    desk.write("suite.yaml", "team: team.yaml\ncases: cases.csv\ntrials: 2\nconcurrency: 1");
    assert_eq!(desk.json("eval suite.yaml --out out", 0)["passed"], 2);
}

#[test]
fn streamable_http_with_a_token() {
    let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
    let server = Service::start(python("mcp_server.py").arg(port.to_string()).current_dir(&folder), port);
    let desk = desk(json!({"url": server.url("/mcp"), "token_env": "SHOP_TOKEN"}));
    let run = |task: &str, code| {
        finish(desk.command(&format!("run team.yaml {task}")).env("SHOP_TOKEN", "letmein-123"), "", code)
    };
    assert_has(&desk.cli("run team.yaml count", 1).err, &["set SHOP_TOKEN"]);
    assert_has(&run("shop_whoami", 0).out, &["authorised"]);
    assert_has(&run("die", 3).err, &["It may have taken effect"]);
    assert!(!desk.stored().contains("letmein-123"));

    desk.edit_team(r#""token_env":"SHOP_TOKEN""#, r#""headers":{"Authorization":"Bearer ${SHOP_TOKEN}"}"#);
    let _restarted_server =
        Service::start(python("mcp_server.py").arg(port.to_string()).current_dir(&folder), port);
    assert_has(&run("shop_whoami", 0).out, &["authorised"]);
}

#[test]
fn an_elicitation_is_a_question_that_outlives_the_process() {
    let desk = desk(json!({"command": [installed("python"), "-B", script("mcp_elicitation_server.py")]}));
    for tool in ["ask_before_call", "ask_during_call"] {
        let question = desk.json(&format!("run team.yaml {tool} --thread {tool}"), 3)["waiting"][0].take();
        assert_eq!(json!([question["kind"], question["prompt"]]), json!(["input", "How much?"]));
        desk.cli(&format!(r#"resume {tool} --answer '{{"cents": "many"}}'"#), 2);
        assert_eq!(
            desk.json(&format!(r#"resume {tool} --answer '{{"cents": 250}}'"#), 0)["output"],
            "refunded 250"
        );
        desk.cli(&format!("replay {tool}"), 0);
    }
    desk.cli("run team.yaml ask_during_call --thread declined", 3);
    assert_eq!(desk.json("resume declined --answer decline", 0)["output"], "decline");
    assert_eq!(desk.tool_calls(), ["250", "250"]);
    assert_has(desk.requests()[0]["messages"][0]["content"].as_str().unwrap(), &["Amounts are in cents."]);
}

#[test]
fn the_official_client_calls_a_team() {
    let desk = Desk::support([]);
    let mut client = desk.command_of(&installed("python"), "-B");
    assert_eq!(
        succeed(client.arg(script("mcp_client.py")).arg(env!("CARGO_BIN_EXE_consort"))),
        "team: Done.\n"
    );
}
