//! Each feature through the command line or HTTP, at three sizes that are each ten times the last.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use consort_agent::{LlmAgent, Runner};
use consort_bench::messages::message;
use consort_checkpoint::Sqlite;
use consort_llm::providers::{OpenAi, Settings};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use crate::desk::{Desk, Timed, time};
use crate::serve::Served;
use crate::table;

/// A workload, what is counted, and its largest size.
const WORKLOADS: &[(&str, &str, usize)] = &[
    ("round_robin", "turns", 1000),
    ("random", "turns", 1000),
    ("blackboard", "turns", 1000),
    ("swarm", "turns", 1000),
    ("sequence", "members", 500),
    ("parallel", "members", 500),
    ("ensemble", "members", 500),
    ("handoff-wide", "members", 500),
    ("router", "members", 500),
    ("hierarchy", "members", 500),
    ("supervisor", "members", 500),
    ("map_reduce", "pieces", 10_000),
    ("nested", "levels", 10),
    ("stream", "chunks", 100_000),
    ("conversation", "turns", 2000),
    ("store", "threads", 100_000),
    ("eval", "cases", 10_000),
    ("transcripts", "transcripts", 10_000),
    ("score", "rows", 1_000_000),
];

/// What was timed in one workload at one size.
type Steps = Vec<(&'static str, Timed)>;

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    ["scale"].into_iter().chain(WORKLOADS.iter().map(|workload| workload.0))
}

pub(crate) async fn run(is_wanted: &dyn Fn(&str) -> bool) -> Result<()> {
    let wanted: Vec<_> =
        WORKLOADS.iter().filter(|workload| is_wanted(workload.0) || is_wanted("scale")).collect();
    for &&(workload, unit, largest) in &wanted {
        let (sizes, mut runs) = ([largest.div_ceil(100), largest.div_ceil(10).max(3), largest], Vec::new());
        for size in sizes {
            runs.push(measure(&Desk::new(Duration::ZERO)?, workload, size).await?);
        }
        for (index, (step, last)) in runs[2].iter().enumerate() {
            let times: Vec<_> = runs.iter().map(|steps| table::time(steps[index].1.seconds)).collect();
            let [small, middle, _] = sizes;
            table::row(
                format!("`{workload}`, {step}: {small}, {middle} and {largest} {unit}"),
                times.join(", "),
                format!("{:.0} MB at the largest", last.megabytes),
            );
        }
    }
    Ok(())
}

async fn measure(desk: &Desk, workload: &str, size: usize) -> Result<Steps> {
    match workload {
        "stream" => chunks(desk, size).await,
        "conversation" => {
            store_threads(desk, 1, size).await?;
            let last_step = format!("threads fork t0 --at {size}");
            steps(
                desk,
                &[
                    ("replay", "replay t0 --team team.yaml"),
                    ("show", "threads show t0"),
                    ("calls", "threads calls t0"),
                    ("one more", "run team.yaml Hello --thread t0"),
                    ("fork", &last_step),
                ],
            )
            .await
        }
        "store" => {
            store_threads(desk, size, 1).await?;
            steps(
                desk,
                &[
                    ("list", "threads list"),
                    ("list as JSON", "threads list --json"),
                    ("by status", "threads list --status waiting"),
                    ("by team", "threads list --team returns"),
                    ("by context", "threads list --context customer=c7"),
                    ("by date", "threads list --since 2999-01-01"),
                    ("by a team that has all", "threads list --team clerk"),
                    ("by text", "threads list --search absent"),
                    ("usage", "usage --group-by day"),
                    ("show", "threads show t0"),
                    ("resume", "resume t0 --team team.yaml"),
                    ("run", "run team.yaml Hello"),
                    ("prune", "threads prune --all"),
                ],
            )
            .await
        }
        "eval" => {
            let first = crate::eval::cases(desk, size).await?;
            Ok(vec![("with reports", first), ("score", desk.timed("score out").await?)])
        }
        "transcripts" => Ok(vec![("with reports", crate::eval::check_transcripts(desk, size).await?)]),
        "score" => {
            let mut rows = String::from("task_id,trial,reward\n");
            (0..size)
                .try_for_each(|row| writeln!(rows, "task{},{},{}", row / 8, row % 8, (row % 3).min(1)))?;
            desk.write("rows.csv", rows)?;
            steps(desk, &[("score", "score rows.csv"), ("compare", "compare rows.csv rows.csv")]).await
        }
        pattern => {
            desk.write("team.yaml", team(pattern, size)?)?;
            let pieces = if pattern == "map_reduce" { size } else { 1 };
            desk.write("task", (0..pieces).map(message).collect::<Vec<_>>().join("\n"))?;
            let mut run = desk.command("run team.yaml - --json")?;
            let mut timed = vec![("run", time(run.stdin(std::fs::File::open(desk.path("task"))?)).await?)];
            if pattern == "handoff-wide" {
                timed.extend(steps(desk, &[("check", "check team.yaml")]).await?);
            }
            Ok(timed)
        }
    }
}

async fn steps(desk: &Desk, lines: &[(&'static str, &str)]) -> Result<Steps> {
    stream::iter(lines).then(async |&(step, line)| Ok((step, desk.timed(line).await?))).try_collect().await
}

fn team(pattern: &str, size: usize) -> Result<Value> {
    let takes_turns = ["round_robin", "random", "blackboard", "swarm", "map_reduce"].contains(&pattern);
    let names: Vec<_> = (0..if takes_turns { 2 } else { size }).map(|number| format!("a{number}")).collect();
    let mut agents: Map<_, _> = names
        .iter()
        .map(|name| (name.clone(), json!({"instructions": format!("You are {name}.")})))
        .collect();
    let rules: Vec<_> = names.iter().map(|name| json!({"match": format!("^{name}$"), "to": name})).collect();
    let team = match pattern {
        "round_robin" | "random" => json!({"pattern": pattern, "agents": names, "max_turns": size}),
        "blackboard" => json!({"pattern": pattern, "agents": names, "max_rounds": size / 2}),
        "swarm" => json!({
            "pattern": pattern, "agents": names, "max_turns": size + 1, "stop_when": {"max_messages": size},
            "triggers": [{"text": "Order", "to": "a0"}, {"text": "Order", "to": "a1"}],
        }),
        "sequence" | "parallel" | "ensemble" => json!({"pattern": pattern, "agents": names}),
        "handoff-wide" => json!({"pattern": "handoff", "agents": names}),
        "router" => json!({"pattern": pattern, "agents": names, "rules": rules, "default": "a0"}),
        "hierarchy" => {
            let children: Vec<_> =
                names[1..].iter().map(|name| json!({"agent": name, "tags": [name]})).collect();
            json!({"pattern": pattern, "root": {"agent": "a0", "children": children}})
        }
        "supervisor" => json!({"pattern": pattern, "supervisor": "a0", "agents": names[1..]}),
        "map_reduce" => json!({"pattern": pattern, "agents": names, "split": "lines", "concurrency": 32}),
        "nested" => {
            agents.insert("core".into(), json!({}));
            let wrap = |inner, name| json!({"name": format!("of_{name}"), "pattern": "sequence", "agents": [name, inner]});
            names.iter().fold(json!("core"), wrap)
        }
        _ => bail!("no team for {pattern}"),
    };
    Ok(json!({"model": "openai/agent", "budget": {"calls": 100_000}, "agents": agents, "team": team}))
}

async fn chunks(desk: &Desk, count: usize) -> Result<Steps> {
    desk.write("team.yaml", format!("agents: {{clerk: {{model: openai/chunks-{count}}}}}"))?;
    let mut timed =
        steps(desk, &[("run", "run team.yaml Hello"), ("events", "run team.yaml Hello --events")]).await?;
    let (server, started) = (Served::start(desk).await?, Instant::now());
    let output = server.send(&server.url, "t", "Hello").await?.text().await?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(output.matches("word").count() == count, "the answer did not come whole");
    timed.push(("HTTP", Timed { output, seconds, megabytes: server.peak_megabytes()? }));
    Ok(timed)
}

/// Through the library, which is far quicker than a process for each message.
pub(crate) async fn store_threads(desk: &Desk, threads: usize, turns: usize) -> Result<()> {
    desk.write("team.yaml", "agents: {clerk: {model: openai/agent}}")?;
    let clerk = LlmAgent::new("clerk", OpenAi::with("agent", Settings::default().base_url(&desk.mock.url)))
        .build()?;
    let runner = Runner::new(clerk).store(Sqlite::open(desk.path("threads.db")).await?);
    let converse = async |thread| {
        let runner = runner
            .clone()
            .thread(format!("t{thread}"))
            .context(json!({"customer": format!("c{}", thread % 100)}));
        for turn in 0..turns {
            ensure!(runner.run(&message(turn)[..100]).await?.output.is_some(), "a turn failed");
        }
        Ok(())
    };
    stream::iter(0..threads).map(converse).buffer_unordered(200).try_collect().await
}
