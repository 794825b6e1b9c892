//! PostgreSQL's commits, and how evaluation scales with workers.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use consort_core::store::{Bytes, Checkpointer, Claim};
use consort_core::threads;
use consort_postgres::Postgres;
use futures_util::future::try_join_all;
use serde_json::json;

use crate::desk::Desk;
use crate::table;

pub(crate) async fn commits(url: &str) -> Result<()> {
    const SPAN: Duration = Duration::from_secs(3);
    let store = Postgres::connect(url).await?;
    let writer = async || {
        let (mut lease, started, mut commits) =
            (store.claim(&threads::new_id(), Claim::IfFree).await?.0, Instant::now(), 0);
        while started.elapsed() < SPAN {
            lease.append(vec![Bytes::from_static(&[7; 1024])], None).await?;
            commits += 1;
        }
        anyhow::Ok((commits, lease))
    };
    let mut rates = Vec::new();
    for count in [1, 100, 1000] {
        let (commits, leases): (Vec<u64>, Vec<_>) =
            try_join_all((0..count).map(|_| writer())).await?.into_iter().unzip();
        try_join_all(leases.into_iter().map(|lease| lease.remove())).await?;
        rates.push(format!("{} with {count}", commits.iter().sum::<u64>() / SPAN.as_secs()));
    }
    table::row("PostgreSQL: commits of 1 KiB a second, by threads at once", rates.join(", "), "");
    Ok(())
}

pub(crate) async fn scaling(postgres: &str, temporal: &str) -> Result<()> {
    let desk = Desk::new(Duration::from_millis(500))?;
    let scenario =
        |number| json!({"name": number, "goals": ["Get a refund"], "initial_message": "It broke."});
    desk.write("team.yaml", "agents: {clerk: {model: openai/agent}}")?;
    desk.write("suite.yaml", json!({"team": "team.yaml", "user_model": "openai/user", "judge_model": "openai/judge", "trials": 1, "max_turns": 2, "scenarios": (0..192).map(scenario).collect::<Vec<_>>()}))?;
    let mut seconds = Vec::new();
    for count in [1, 3] {
        let shared = format!("--db {postgres} --temporal {temporal} --task-queue {}", threads::new_id());
        let worker = |_| {
            Ok(desk
                .command(&format!("worker suite.yaml --concurrency 8 --trial-dir trials {shared}"))?
                .stderr(Stdio::null())
                .spawn()?)
        };
        let _workers = (0..count).map(worker).collect::<Result<Vec<_>>>()?;
        let ran = desk.timed(&format!("eval suite.yaml --out out{count} --json {shared}")).await?;
        ensure!(ran.json()?["passed"] == 192, "not every trial passed: {}", ran.output);
        seconds.push(ran.seconds);
    }
    let one = format!("one worker: {}, **{:.2}×**", table::time(seconds[0]), seconds[0] / seconds[1]);
    table::row("Temporal: 192 trials on three workers", table::time(seconds[1]), one);
    Ok(())
}
