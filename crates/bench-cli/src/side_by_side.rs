//! The library's workloads, each in a new process, in turn with the peers'. `docs/performance.md` defines them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::desk::{Desk, beside, time};
use crate::table::{self, median};

const ROUNDS: usize = 3;
const OURS: &str = "consort-bench";
const TEAMS: &str = "consort-bench-teams";
const WALL: &str = "wall_s";
const CPU: &str = "cpu_s";
const MEMORY: &str = "rss_mb";
const SIZE: &str = "db_bytes";

/// The workload, its size, what is compared, our driver, and the peers'. One with `_` in its name is in Python.
type Workload = (&'static str, usize, &'static [&'static str], &'static str, &'static [&'static str]);

const WORKLOADS: &[Workload] = &[
    ("w1", 10_000, &[WALL], OURS, &["graph-flow"]),
    ("w1b", 1000, &[WALL], OURS, &[]),
    ("w1b", 100_000, &[WALL], OURS, &[]),
    ("w2a", 2000, &[WALL], OURS, &["graph-flow"]),
    ("w3", 10_000, &[WALL], OURS, &["cognis-graph"]),
    ("w2b", 200, &[WALL], OURS, &["cognis-graph"]),
    ("w2b", 2000, &[WALL, SIZE], OURS, &["langgraph_graph"]),
    ("w2load", 2000, &[WALL], OURS, &["langgraph_graph"]),
    ("w4", 1000, &[WALL, MEMORY], OURS, &["adk-graph", "cognis-graph"]),
    ("e1", 2000, &[WALL], OURS, &["llama_index_workflows"]),
    ("e3", 500, &[WALL], OURS, &["llama_index_workflows"]),
    ("handoff", 200, &[CPU, MEMORY], TEAMS, &["adk-rust", "langgraph_swarm_desk", "openai_agents_desk"]),
    ("cases", 1000, &[WALL], "consort", &["inspect_cases"]),
    ("cassette", 1000, &[WALL], "consort", &["inspect_cases"]),
];
const PROMPTS: [(&str, &[&str]); 3] = [
    ("handoff", &["adk-rust", "langgraph_swarm_desk", "openai_agents_desk"]),
    ("swarm", &["langgraph_swarm_desk"]),
    ("supervisor", &["openai_agents_desk"]),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    WORKLOADS.iter().map(|workload| workload.0).chain(["prompts"])
}

pub(crate) async fn run(is_wanted: &dyn Fn(&str) -> bool, with_peers: bool) -> Result<()> {
    let chosen = |peers: &'static [&'static str]| if with_peers { peers } else { &[] };
    for &(workload, n, metrics, ours, peers) in WORKLOADS.iter().filter(|workload| is_wanted(workload.0)) {
        let (peers, mut rounds) = (chosen(peers), Vec::new());
        for _ in 0..ROUNDS {
            let mut round = Vec::new();
            for driver in [&ours].into_iter().chain(peers) {
                round.push(drive(&Desk::new(Duration::ZERO)?, driver, workload, n).await?);
            }
            rounds.push(round);
        }
        metrics.iter().for_each(|metric| compare(&format!("`{workload}` {n}"), metric, peers, &rounds));
    }
    for (pattern, peers) in PROMPTS.into_iter().filter(|_| is_wanted("prompts")) {
        let mut cells = Vec::new();
        for peer in chosen(peers) {
            cells.push(format!("{peer}: {}", prompts(peer, pattern).await?));
        }
        table::row(format!("`prompts` of a {pattern}"), prompts(TEAMS, pattern).await?, cells.join("; "));
    }
    Ok(())
}

fn compare(workload: &str, metric: &str, peers: &[&str], rounds: &[Vec<Value>]) {
    let figures =
        |driver: usize| rounds.iter().map(move |round| round[driver][metric].as_f64().unwrap_or(f64::NAN));
    let (label, show): (_, fn(f64) -> String) = match metric {
        WALL => ("time", table::time),
        CPU => ("processor time", table::time),
        MEMORY => ("memory", |megabytes| format!("{megabytes:.1} MB")),
        _ => ("store", |bytes| format!("{:.1} MB", bytes / 1e6)),
    };
    let cells = peers.iter().zip(1..).map(|(name, peer)| {
        let ratio = median(figures(peer).zip(figures(0)).map(|(theirs, ours)| theirs / ours));
        format!("{name}: {}, **{ratio:.2}×**", show(median(figures(peer))))
    });
    table::row(
        format!("{workload}, {label}"),
        show(median(figures(0))),
        cells.collect::<Vec<_>>().join("; "),
    );
}

async fn prompts(driver: &str, pattern: &str) -> Result<String> {
    let desk = Desk::new(Duration::ZERO)?;
    // That leaves only the conversation that warms up.
    drive(&desk, driver, pattern, 0).await?;
    let prompts = desk.mock.prompts();
    let note = if prompts.extend { "" } else { ", prefix broken" };
    Ok(format!("{} calls, {} bytes{note}", prompts.calls, prompts.bytes))
}

async fn drive(desk: &Desk, driver: &str, workload: &str, n: usize) -> Result<Value> {
    if driver == "consort" {
        let timed = if workload == "cassette" {
            crate::eval::replay_cases(desk, n).await?
        } else {
            crate::eval::cases(desk, n).await?
        };
        return Ok(json!({WALL: timed.seconds}));
    }
    let (program, script) = if driver.contains('_') {
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/python");
        (beside("../peers/python/bin/python")?, Some(scripts))
    } else {
        (
            beside(&format!("{}{driver}", if driver.starts_with(OURS) { "" } else { "../peers/release/" }))?,
            None,
        )
    };
    let once = async |workload| {
        let line = format!("{workload} {n} store.db");
        let mut command = match &script {
            Some(_) => desk.program(&program, &format!("-B -m {driver} {line}")),
            None => desk.program(&program, &line),
        };
        time(command.envs(script.iter().map(|folder| ("PYTHONPATH", folder))))
            .await
            .context(driver.to_owned())?
            .json()
    };
    if workload == "w2load" {
        once("w2b").await?;
    }
    once(workload).await
}
