//! Each protocol's official client against `consort serve`, directly and behind nginx with its default settings.
//!
//! A client's script has three phases. `converse` streams, answers a question and cancels. `crash` expects its
//! server to be killed. `retry` sends that message again.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::process::{Service, free_port, installed, python, succeed};
use crate::support::{Desk, calls, ends_with_tool_result, get_last_text, hangs, says, streams};

const TEAM: &str = r#"
tools:
  lookup: {command: [sh, -c, 'echo "lookup $CONSORT_THREAD" >> calls; echo found']}
  refund:
    parameters: {type: object, properties: {order: {type: string}}}
    command: [sh, -c, 'echo refund >> calls; echo refunded']
    approval: {responder: user}
agents:
  triage: {model: openai/triage}
  billing: {model: openai/billing, tools: [lookup, refund]}
team: {agents: [triage, billing]}
"#;

/// The user's first message chooses the scenario.
fn respond(body: &Value, has_crashed: &AtomicBool) -> ResponseTemplate {
    let task = body["messages"].as_array().unwrap().iter().find(|message| message["role"] == "user").unwrap()
        ["content"]
        .to_string();
    let call_tool = |tool: &str, arguments: Value| {
        let call = json!({"index": 0, "id": format!("{tool}-1"), "function": {"name": tool, "arguments": arguments.to_string()}});
        streams(json!({"content": "One moment.", "tool_calls": [call]}))
    };
    match ends_with_tool_result(body) {
        _ if body["model"] == "triage" => calls("transfer_to_billing", json!({"reason": "money"})),
        false if task.contains("Refund") => call_tool("refund", json!({"order": "A1"})),
        false if task.contains("Clock") => call_tool("clock", json!({})),
        false => call_tool("lookup", json!({})),
        true if task.contains("Clock") => says(&format!("It is {}.", get_last_text(body))),
        true if task.contains("Hang")
            || task.contains("Crash") && !has_crashed.swap(true, Ordering::SeqCst) =>
        {
            hangs()
        }
        true => says("It is settled."),
    }
}

fn start_server(desk: &Desk, port: u16) -> Service {
    Service::start(
        desk.command(&format!("serve team.yaml --port {port}")).env("CONSORT_TOKEN", "letmein"),
        port,
    )
}

fn start_nginx(desk: &Desk, upstream_port: u16) -> Service {
    let (port, directory) = (free_port(), desk.path("").display().to_string());
    let temporary_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path {directory}{name};"))
        .concat();
    let server = format!(
        "server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{upstream_port}; }} }}"
    );
    desk.write("nginx.conf", format!("daemon off; master_process off; user root; pid {directory}nginx.pid; events {{}} http {{ access_log off; {temporary_paths} {server} }}"));
    Service::start(
        Command::new(installed("nginx")).args(["-e", "stderr", "-c"]).arg(desk.path("nginx.conf")),
        port,
    )
}

fn create_node_command(script: &str) -> Command {
    let mut command = Command::new(installed("node"));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/services/node").join(script));
    command
}

fn check_client(create_command: impl Fn() -> Command + Sync) {
    for uses_nginx in [false, true] {
        let (has_crashed, port) = (AtomicBool::new(false), free_port());
        let desk = Desk::new(TEAM, move |body| respond(body, &has_crashed));
        let mut server = start_server(&desk, port);
        let nginx = uses_nginx.then(|| start_nginx(&desk, port));
        let origin = nginx.as_ref().unwrap_or(&server).url("");
        let run_phase = |phase| succeed(create_command().args([&*origin, phase]));

        run_phase("converse");
        assert_eq!(desk.tool_calls().iter().filter(|call| *call == "refund").count(), 1);
        server.until(|log| log.contains("status=cancelled"));

        desk.take_requests();
        std::thread::scope(|scope| {
            scope.spawn(|| run_phase("crash"));
            server.until(|_| desk.order() == "triage billing billing");
            server.signal(Signal::KILL);
        });
        let tool_calls = desk.tool_calls();
        drop(server);
        let _server = start_server(&desk, port);
        run_phase("retry");
        assert_eq!(desk.tool_calls(), tool_calls);
    }
}

#[test]
fn the_python_openai_client_streams_answers_cancels_and_retries() {
    check_client(|| python("openai_protocol.py"));
}

#[test]
fn the_node_openai_client_streams_answers_cancels_and_retries() {
    check_client(|| create_node_command("openai_protocol.ts"));
}

#[test]
fn the_ag_ui_client_streams_answers_cancels_and_retries() {
    check_client(|| create_node_command("ag_ui_protocol.ts"));
}

#[test]
fn the_a2a_client_streams_answers_cancels_and_retries() {
    check_client(|| python("a2a_protocol.py"));
}
