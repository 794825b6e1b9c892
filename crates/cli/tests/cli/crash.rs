//! Kills the binary at random moments. `cargo xtask crash` sets `CONSORT_KILLS` to 1,000.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use consort_agent::{Activity, Report};
use consort_checkpoint::Sqlite;
use consort_core::store::{ALL, Bytes, Checkpointer};
use consort_core::{History, Status};
use serde_json::{Value, json};

use crate::support::*;

/// Each tool logs its call's number, and the process that made it.
const TEAM: &str = r#"
tools:
  pay: {env: [PROCESS], command: &log [sh, -c, 'read call; echo "$PROCESS $call" >> calls; echo ok']}
  echo: {command: [cat], idempotent: true}
  look: {env: [PROCESS], command: *log, idempotent: true}
agents:
  triage: {model: openai/triage}
  billing: {model: openai/billing, tools: [pay, look]}
team: {agents: [triage, billing]}
"#;
/// The same conversation, in a graph whose agents are given their tasks as they are.
const GRAPH_TEAM: &str = r#"
team:
  pattern: graph
  steps:
    name: {tool: echo, arguments: {task: "{{ task }}"}, next: [{when: "steps.name.data.task != ''", to: serve}]}
    serve: {agent: {agents: [triage, billing]}, for_each: ["{{ steps.name.data.task }}"], input: "{{ item }}"}
"#;
const TOOL_CALLS: usize = 6;

/// A request's place in its run: triage's is 0.
fn place(body: &Value) -> usize {
    let results = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    if body["model"] == "triage" { 0 } else { 1 + results.count() }
}

fn thread_of(body: &Value) -> &str {
    body["messages"][0]["content"].as_str().unwrap().lines().next().unwrap()
}

fn respond(body: &Value) -> wiremock::ResponseTemplate {
    match place(body) {
        0 => calls("transfer_to_billing", json!({"reason": "money"})),
        place if place <= TOOL_CALLS => {
            calls(["look", "pay"][place % 2], json!({"thread": thread_of(body), "place": place}))
        }
        _ => says("Done."),
    }
}

/// What the store holds of a thread, at the end of one process.
#[derive(Default)]
struct Stored {
    records: Vec<Bytes>,
    report: Option<Report>,
    tool_results: usize,
}

async fn inspect(desk: &Desk, thread: &str) -> Stored {
    // A copy is opened, so that recovering from the kill is left to the binary.
    let copy = tempfile::tempdir().unwrap();
    for name in ["threads.db", "threads.db-wal"].into_iter().filter(|name| desk.path(name).exists()) {
        std::fs::copy(desk.path(name), copy.path().join(name)).unwrap();
    }
    let path = copy.path().join("threads.db");
    let store = Sqlite::open(&path).await.unwrap();
    let verdict: String = rusqlite::Connection::open(&path)
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
    let records = store.read(thread, ALL).await.unwrap();
    if records.is_empty() {
        return Stored::default();
    }
    let history = History::load(&store, thread).await.unwrap();
    let is_result = |activity: &&Activity| matches!(activity, Activity::Tool(call) if call.tool != "echo" && call.result.is_some());
    let tool_results = Activity::of(&history.runs()[0]).unwrap().iter().filter(is_result).count();
    Stored { records, report: Some(Report::of(&history).unwrap()), tool_results }
}

#[test]
fn no_kill_loses_a_step_or_repeats_a_recorded_call() {
    kill_at_random(TEAM);
}

#[test]
fn no_kill_of_a_graph_loses_a_step_or_repeats_a_recorded_call() {
    kill_at_random(&TEAM.replace("team: {agents: [triage, billing]}", GRAPH_TEAM));
}

#[expect(clippy::print_stdout, reason = "`cargo xtask crash` shows the counts")]
fn kill_at_random(team: &str) {
    let wanted: usize = std::env::var("CONSORT_KILLS").map_or(40, |kills| kills.parse().unwrap());
    let (desk, mut random) = (Desk::new(team, respond), fastrand::Rng::with_seed(9));
    let started = Instant::now();
    finish(desk.command("run team.yaml timing --db timing.db").env("PROCESS", "0"), "", 0);
    let whole_run = started.elapsed();

    // For each process, how many of its thread's tool calls were recorded before it began.
    let mut recorded_before = vec![0];
    let (mut kills, mut threads, mut kills_by_progress) = (0, 0, [0; TOOL_CALLS + 3]);
    while kills < wanted {
        threads += 1;
        let (thread, mut before) = (format!("t{threads}"), Stored::default());
        while before.report.as_ref().is_none_or(|report| report.status != Status::Done) {
            let line = match before.report.as_ref().map(|report| report.waiting.len()) {
                None => format!("run team.yaml {thread} --thread {thread}"),
                Some(0) => format!("resume {thread}"),
                Some(_) => format!("resume {thread} --answer skip"),
            };
            let mut child =
                desk.command(&line).env("PROCESS", recorded_before.len().to_string()).spawn().unwrap();
            recorded_before.push(before.tool_results);
            if kills < wanted {
                std::thread::sleep(whole_run.mul_f64(random.f64()));
                child.kill().unwrap();
            }
            let ended = child.wait_with_output().unwrap();
            assert!(
                ended.status.signal() == Some(9) || matches!(ended.status.code(), Some(0 | 3)),
                "{ended:?}"
            );

            let after = desk.runtime.block_on(inspect(&desk, &thread));
            assert!(after.records.starts_with(&before.records), "{thread} lost a record");
            let answered =
                |stored: &Stored| stored.report.as_ref().map_or(0, |report| report.usage.calls as usize);
            // The server may not have seen a dying process's last request yet.
            std::thread::sleep(Duration::from_millis(5));
            for request in desk.take_requests().iter().filter(|request| thread_of(request) == thread) {
                assert!(place(request) >= answered(&before), "{thread} repeated a recorded model call");
                assert!(place(request) <= answered(&after), "{thread} went on from a step that was lost");
            }
            if ended.status.signal().is_some() {
                kills += 1;
                kills_by_progress[answered(&after)] += 1;
            }
            before = after;
        }
        let report = before.report.unwrap();
        assert_eq!((report.output.as_deref(), report.speakers()), (Some("Done."), vec!["triage", "billing"]));
        assert_eq!((report.usage.calls as usize, before.tool_results), (TOOL_CALLS + 2, TOOL_CALLS));
    }

    let mut attempts = HashMap::new();
    // A tool that outlived its process may have been given no input.
    for (process, call) in desk.tool_calls().iter().filter_map(|line| line.trim().split_once(' ')) {
        let place = serde_json::from_str::<Value>(call).unwrap()["place"].as_u64().unwrap() as usize;
        assert!(
            place > recorded_before[process.parse::<usize>().unwrap()],
            "{call} ran again though it was recorded"
        );
        let attempt = attempts.entry(call.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        assert!(place.is_multiple_of(2) || *attempt == 1, "{call} was paid twice");
    }
    assert!(
        kills_by_progress[1..=TOOL_CALLS].iter().sum::<usize>() >= wanted / 10,
        "too few kills fell inside a run"
    );
    println!(
        "{kills} kills in {threads} threads; by model calls recorded at the time: {kills_by_progress:?}"
    );
}
