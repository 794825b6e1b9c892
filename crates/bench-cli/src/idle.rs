//! The processor time of a server that has nothing to do, over a large store.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use consort_agent::{Question, Runner, Status, from_fn};
use consort_checkpoint::Sqlite;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::desk::Desk;
use crate::serve::Served;
use crate::table;

const THREAD_COUNT: usize = 100_000;
const MEASUREMENT_TIME: Duration = Duration::from_secs(20);

pub(crate) async fn measure_idle_server() -> Result<()> {
    let desk = Desk::new(Duration::ZERO)?;
    desk.write("team.yaml", "agents: {clerk: {model: openai/agent}}")?;
    store_threads(&desk).await?;
    let server = Served::start(&desk).await?;
    let start_seconds = read_cpu_seconds(server.get_process_id()?)?;
    tokio::time::sleep(MEASUREMENT_TIME).await;
    let share =
        (read_cpu_seconds(server.get_process_id()?)? - start_seconds) / MEASUREMENT_TIME.as_secs_f64();
    table::row(
        "`idle`: a server over 100,000 threads, of which 10,000 wait",
        format!("{:.2}% of a core", share * 100.0),
        "",
    );
    Ok(())
}

async fn store_threads(desk: &Desk) -> Result<()> {
    let clerk = from_fn("clerk", async |input, mut cx| match &*input.task() {
        "ask" => cx.ask(Question::new::<String>("text", "Which order?")).await,
        _ => Ok("Done.".to_owned()),
    });
    let runner =
        Runner::new(clerk).label("served_team", "team").store(Sqlite::open(desk.path("threads.db")).await?);
    let store_thread = async |index: usize| {
        let (task, expected) =
            if index.is_multiple_of(10) { ("ask", Status::Waiting) } else { ("Hello", Status::Done) };
        ensure!(
            runner.clone().thread(format!("t{index}")).run(task).await?.status == expected,
            "thread t{index} is not {expected}"
        );
        Ok(())
    };
    stream::iter(0..THREAD_COUNT).map(store_thread).buffer_unordered(200).try_collect().await
}

/// The sum over the process's threads, from Linux's scheduler statistics.
fn read_cpu_seconds(process_id: u32) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for task in std::fs::read_dir(format!("/proc/{process_id}/task"))? {
        let statistics = std::fs::read_to_string(task?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().context("schedstat is empty")?.parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}
