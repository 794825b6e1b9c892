//! `consort batch`: its scaling, its overhead beside a slow model, and a rerun.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::desk::{Desk, Timed};
use crate::table;

const COMMAND: &str = "batch team.yaml --input rows.jsonl --output results.jsonl --concurrency 100";
const CONCURRENCY: u32 = 100;
const MODEL_DELAY: Duration = Duration::from_millis(50);

pub(crate) async fn measure_batches() -> Result<()> {
    for row_count in [1_000, 10_000, 100_000] {
        let (desk, first) = run_batch(row_count, Duration::ZERO).await?;
        let rerun = desk.timed(COMMAND).await?;
        ensure!(desk.mock.calls() == u64::from(row_count), "the rerun called the model");
        let (first_time, rerun_time) = (table::time(first.seconds), table::time(rerun.seconds));
        table::row(
            format!("`batch`: {row_count} rows, with an instant model"),
            format!(
                "{first_time} and {:.0} MB; again, unchanged: {rerun_time} and {:.0} MB",
                first.megabytes, rerun.megabytes
            ),
            "",
        );
    }
    let row_count = 10_000;
    let (seconds, ideal) = (
        run_batch(row_count, MODEL_DELAY).await?.1.seconds,
        (MODEL_DELAY * row_count / CONCURRENCY).as_secs_f64(),
    );
    table::row(
        format!("`batch`: {row_count} rows, {CONCURRENCY} at once, with a 50 ms model"),
        format!("{}, or {:.2}x the ideal", table::time(seconds), seconds / ideal),
        format!("the ideal: {}", table::time(ideal)),
    );
    Ok(())
}

async fn run_batch(row_count: u32, model_delay: Duration) -> Result<(Desk, Timed)> {
    let desk = Desk::new(model_delay)?;
    desk.write(
        "team.yaml",
        "agents: {clerk: {model: openai/agent, instructions: Say what became of the order.}}",
    )?;
    let format_row = |index| {
        let input = format!(
            "I ordered a kettle, order {index}, and was charged twice. When will I get my money back?"
        );
        format!("{}\n", json!({"id": format!("r{index}"), "input": input, "shop": index % 50}))
    };
    desk.write("rows.jsonl", (0..row_count).map(format_row).collect::<String>())?;
    let timed = desk.timed(COMMAND).await?;
    let done_count =
        std::fs::read_to_string(desk.path("results.jsonl"))?.matches(r#""status":"done""#).count();
    ensure!(done_count == row_count as usize, "only {done_count} of {row_count} rows are done");
    Ok((desk, timed))
}
