//! Workers on a real Temporal server, sharing PostgreSQL.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::postgres::Database;
use crate::process::{Service, free_port, installed};
use crate::support::{Desk, assert_has, finish, get_last_text, hangs, says};

const SLOTS: usize = 4;

pub(crate) struct Cluster {
    pub(crate) database: Database,
    pub(crate) temporal: Service,
    _home: tempfile::TempDir,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let (port, home, mut command) =
            (free_port(), tempfile::tempdir().unwrap(), Command::new(installed("temporal")));
        command
            .args(format!("server start-dev --headless --ip 127.0.0.1 --port {port}").split(' '))
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
            .env("HOME", home.path());
        let mut temporal = Service::start(&mut command, port);
        temporal.until(|output| output.contains("Metrics:"));
        Self { database: Database::start(), temporal, _home: home }
    }

    pub(crate) fn with(&self, line: &str) -> String {
        format!("{line} --db {} --temporal 127.0.0.1:{}", self.database.url(), self.temporal.port)
    }

    pub(crate) fn worker(&self, desk: &Desk, files: &str) -> Service {
        let mut worker = Service::start(
            &mut desk.command(&self.with(&format!("worker {files} --concurrency {SLOTS}"))),
            self.temporal.port,
        );
        worker.until(|output| output.contains("working on"));
        worker
    }
}

/// What must not depend on where a trial ran.
fn results(desk: &Desk, folder: &str) -> Vec<Value> {
    let lines = std::fs::read_to_string(desk.path(folder).join("results.jsonl")).unwrap();
    let essence = |trial: Value| {
        json!(
            ["scenario", "status", "reasons", "transcript", "verdicts", "usage", "fingerprints"]
                .map(|key| &trial[key])
        )
    };
    lines.lines().map(|line| essence(serde_json::from_str(line).unwrap())).collect()
}

#[test]
fn a_batch_runs_on_workers_and_a_rerun_repeats_no_call() {
    let desk =
        Desk::new("agents: {clerk: {model: openai/clerk}}", |body| says(&get_last_text(body).to_uppercase()));
    desk.write("rows.csv", "input\na\nb\nc");
    let cluster = Cluster::start();
    let _worker = cluster.worker(&desk, "team.yaml");
    for _ in 0..2 {
        // Without a key, only a worker can call the model.
        finish(
            desk.command(&cluster.with("batch team.yaml --input rows.csv --output results.jsonl"))
                .env_remove("OPENAI_API_KEY"),
            "",
            0,
        );
        let outputs: Vec<_> =
            desk.read_json_lines("results.jsonl").iter().map(|result| result["output"].clone()).collect();
        assert_eq!((json!(outputs), desk.requests().len()), (json!(["A", "B", "C"]), 3));
        std::fs::remove_file(desk.path("results.jsonl")).unwrap();
    }
}

#[test]
fn an_evaluation_survives_a_kill_a_freeze_and_a_restart_of_the_database() {
    // How many of the next replies are slow.
    let slow = Arc::new(AtomicUsize::new(0));
    let left = slow.clone();
    // Every request of the evaluation differs, and its reply depends on nothing else.
    let desk = Desk::new("agents: {clerk: {model: openai/clerk}}", move |body| {
        let (size, turn) = (
            body.to_string().bytes().map(usize::from).sum::<usize>(),
            body["messages"].as_array().unwrap().len(),
        );
        let text = match body["model"].as_str().unwrap() {
            "user" => json!({"message": format!("And {size}?"), "done": turn > 4}).to_string(),
            "judge" => json!({"verdict_summary": "So.", "goal_completion": size % 2, "helpfulness": 3, "accuracy": 3, "empathy": 3, "efficiency": 3}).to_string(),
            _ => format!("Reply {size}."),
        };
        let is_slow =
            left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok();
        says(&text).set_delay(Duration::from_millis(if is_slow { 6000 } else { 60 }))
    });
    let scenarios: Vec<_> = (0..200)
        .map(
            |number| json!({"name": number, "goals": ["Help"], "initial_message": format!("Case {number}.")}),
        )
        .collect();
    let suite = json!({"team": "team.yaml", "user_model": "openai/user", "judge_model": "openai/judge", "trials": 1, "concurrency": 50, "scenarios": scenarios});
    desk.write("suite.yaml", suite.to_string());
    desk.cli("eval suite.yaml --out local", 0);
    let needed = desk.take_requests().len();

    let mut cluster = Cluster::start();
    let [killed, mut frozen, mut steady] = [(); 3].map(|()| cluster.worker(&desk, "suite.yaml"));
    let mut command = desk.command(&cluster.with("eval suite.yaml --out shared"));
    let evaluation = std::thread::spawn(move || finish(&mut command, "", 0));
    steady.until(|_| desk.requests().len() > needed / 6);
    killed.signal(Signal::KILL);
    steady.until(|_| desk.requests().len() > needed / 3);
    cluster.database.restart();
    steady.until(|_| desk.requests().len() > needed / 2);
    // Once both workers wait for the model in every slot, the frozen one is sure to have something to write.
    slow.store(2 * SLOTS, Ordering::SeqCst);
    steady.until(|_| slow.load(Ordering::SeqCst) == 0);
    frozen.signal(Signal::STOP);
    evaluation.join().unwrap();
    frozen.signal(Signal::CONT);
    frozen.until(|output| output.contains("was taken over by another owner"));

    assert!(results(&desk, "shared") == results(&desk, "local") && results(&desk, "local").len() == 200);
    let mut counts = HashMap::new();
    desk.requests().iter().for_each(|request| *counts.entry(request.to_string()).or_insert(0) += 1);
    // The results count each recorded call once. Beyond those, only what the two lost workers had in flight was sent.
    assert!(
        counts.len() == needed && counts.values().sum::<usize>() <= needed + 2 * SLOTS,
        "{} of {needed}",
        desk.requests().len()
    );
    let stored = desk.json(&format!("threads list --db {}", cluster.database.url()), 0);
    assert!(stored.as_array().unwrap().iter().all(|thread| thread["status"] == "done"));
}

#[test]
fn a_run_that_waits_outlives_every_worker_and_other_teams_are_refused() {
    let (cluster, desk) = (Cluster::start(), Desk::support([says("Done."), hangs()]));
    desk.edit_team("approval: false", "approval: true");
    let first = cluster.worker(&desk, "team.yaml");
    assert_eq!(
        desk.json(&cluster.with("run team.yaml 'Private words' --thread t"), 3)["waiting"][0]["kind"],
        "approval"
    );
    drop(first);

    let mut second = cluster.worker(&desk, "team.yaml");
    assert_eq!(desk.json(&cluster.with("resume t --answer approve"), 0)["output"], "Done.");
    assert_eq!((&*desk.order(), desk.tool_calls().len()), ("triage billing billing", 1));
    let ask = |line: &str| {
        let line = format!("workflow {line} --address 127.0.0.1:{}", cluster.temporal.port);
        crate::process::succeed(Command::new(installed("temporal")).args(line.split(' ')))
    };
    let listed: Value = serde_json::from_str(&ask("list -o json")).unwrap();
    let workflows = listed.as_array().unwrap();
    assert!(
        workflows.iter().all(|workflow| workflow["status"] == "WORKFLOW_EXECUTION_STATUS_COMPLETED"),
        "{listed}"
    );
    let history: String = workflows
        .iter()
        .map(|workflow| {
            let [id, run_id] =
                ["workflowId", "runId"].map(|key| workflow["execution"][key].as_str().unwrap());
            ask(&format!("show --detailed -w {id} -r {run_id}"))
        })
        .collect();
    assert!(
        history.contains("waiting") && !history.contains("Private") && !history.contains("Done."),
        "{history}"
    );

    let mut client = Service::start(
        &mut desk.command(&cluster.with("run team.yaml Again --thread t")),
        cluster.temporal.port,
    );
    second.until(|_| desk.requests().len() == 4);
    client.signal(Signal::INT);
    assert_eq!(client.child.wait().unwrap().code(), Some(130));
    assert_eq!(
        desk.json(&format!("threads show t --db {}", cluster.database.url()), 0)["status"],
        "cancelled"
    );

    // The same id in another store is another thread.
    let elsewhere =
        format!("run team.yaml Hi --thread t --db other.db --temporal 127.0.0.1:{}", cluster.temporal.port);
    assert_has(&desk.cli(&elsewhere, 1).err, &["all must use one store"]);

    desk.edit_team("{agents: [triage, billing]}", "{pattern: sequence, agents: [triage, billing]}");
    assert_has(
        &desk.cli(&cluster.with("run team.yaml Hello"), 1).err,
        &["the worker refused it", "another shape"],
    );
    std::fs::copy(desk.path("team.yaml"), desk.path("other.yaml")).unwrap();
    assert_has(&desk.cli(&cluster.with("run other.yaml Hello"), 1).err, &["no team `other`"]);
    assert_has(
        &desk.cli(&format!("run team.yaml Hello --temporal 127.0.0.1:{}", free_port()), 1).err,
        &["cannot reach Temporal"],
    );
    second.signal(Signal::TERM);
    assert!(second.child.wait().unwrap().success());
}

#[test]
fn a_run_that_no_worker_took_can_be_sent_again() {
    let (cluster, desk) =
        (Cluster::start(), Desk::new("agents: {clerk: {model: openai/clerk}}", |_| says("Done.")));
    let mut clients = ["t --task-queue mistyped", "u"].map(|rest| {
        let mut client = Service::start(
            &mut desk.command(&cluster.with(&format!("run team.yaml Hi --thread {rest}"))),
            cluster.temporal.port,
        );
        client.until(|output| output.contains("sending it"));
        client.signal(Signal::INT);
        client
    });
    clients.iter_mut().for_each(|client| assert_eq!(client.child.wait().unwrap().code(), Some(130)));
    let _worker = cluster.worker(&desk, "team.yaml");
    for thread in ["t", "u"] {
        assert_eq!(desk.cli(&cluster.with(&format!("resume {thread}")), 0).out, "Done.\n");
    }
}
