//! `consort-bench WORKLOAD N [DB]` times one workload, checks its result, and prints one JSON line.
//! `docs/performance.md` defines the workloads.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use consort_bench::graphs::{self, Chat, Count, Gathered};
use consort_bench::measure::{Spent, timed};
use consort_bench::messages::message;
use consort_bench::workflows::{self, Tasks, Tick};
use consort_checkpoint::Sqlite;
use consort_core::{Runner, State};
use consort_workflow::{Event, Workflow};
use tokio::task::JoinSet;

const USAGE: &str = "usage: consort-bench w1|w1b|w2a|w2b|w2load|w3|w4|e1|e3 N [DB]";

#[tokio::main]
#[expect(clippy::print_stdout, reason = "the line is the program's output")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let workload = arguments.next().context(USAGE)?;
    let n: usize = arguments.next().context(USAGE)?.parse().context(USAGE)?;
    let db = arguments.next().map(PathBuf::from);
    let path = || db.as_deref().context(USAGE);
    let spent = match &*workload {
        "w1" => count(n, None).await?,
        "w1b" => count(n, Some(Sqlite::open(path()?).await?)).await?,
        "w2a" => chat(n, None).await?,
        "w2b" => chat(n, Some(Sqlite::open(path()?).await?)).await?,
        "w2load" => load(n, path()?).await?,
        "w3" => fan_out(n).await?,
        "w4" => threads(n, Sqlite::open(path()?).await?).await?,
        "e1" => events(workflows::counter(n)?, Tick(0), n).await?,
        "e3" => events(workflows::fan_out(n)?, Tasks(n), n).await?,
        _ => bail!(USAGE),
    };
    println!("{}", spent.to_json(db.as_deref()));
    Ok(())
}

async fn count(n: usize, store: Option<Sqlite>) -> Result<Spent> {
    let runner = store.into_iter().fold(Runner::new(graphs::counter(n)?), Runner::store);
    let (outcome, spent) = timed(runner.run(Count::update())).await;
    ensure!(outcome?.done()?.count == n);
    Ok(spent)
}

async fn chat(n: usize, store: Option<Sqlite>) -> Result<Spent> {
    message(0);
    let runner = store.into_iter().fold(Runner::new(graphs::chat(n, None)?).thread("t"), Runner::store);
    let (outcome, spent) = timed(runner.run(Chat::update())).await;
    check_chat(&outcome?.done()?, n).map(|()| spent)
}

async fn load(n: usize, path: &Path) -> Result<Spent> {
    let runner = Runner::new(graphs::chat(n, None)?).thread("t");
    let (loaded, spent) = timed(async {
        let runner = runner.store(Sqlite::open(path).await?);
        anyhow::Ok((runner.state().await?, runner))
    })
    .await;
    check_chat(&loaded?.0, n).map(|()| spent)
}

async fn fan_out(n: usize) -> Result<Spent> {
    let runner = Runner::new(graphs::fan_out(n)?);
    let (outcome, spent) = timed(runner.run(Gathered::update())).await;
    let state = outcome?.done()?;
    ensure!(state.joined == n && state.results.into_iter().eq(0..n));
    Ok(spent)
}

async fn threads(n: usize, store: Sqlite) -> Result<Spent> {
    const STEPS: usize = 10;
    message(0);
    let runner = Runner::new(graphs::chat(STEPS, Some(Duration::from_millis(50)))?).store(store);
    let runs = (0..n).map(|index| {
        let runner = runner.clone().thread(format!("t{index}"));
        async move { check_chat(&runner.run(Chat::update()).await?.done()?, STEPS) }
    });
    let (results, spent) = timed(async { runs.collect::<JoinSet<_>>().join_all().await }).await;
    results.into_iter().collect::<Result<()>>().map(|()| spent)
}

async fn events<S: Event>(workflow: Workflow<S, usize>, start: S, n: usize) -> Result<Spent> {
    let runner = Runner::new(workflow);
    let (outcome, spent) = timed(runner.run(start)).await;
    ensure!(outcome?.done()? == n);
    Ok(spent)
}

fn check_chat(chat: &Chat, n: usize) -> Result<()> {
    ensure!(chat.messages.iter().eq((0..n).map(message)), "the messages are not those that were written");
    Ok(())
}
