//! `cargo run --release -p consort-examples --bin fanout`
//!
//! How do I run a pipeline beside another agent, and get each one's result?

use consort::prelude::*;
use consort_examples::{Agents, show, task_or};

#[tokio::main]
async fn main() -> Result<()> {
    let agents = Agents::from_env()?;
    let researcher =
        agents.plain("researcher", "Name the likeliest customers for the business idea, in one sentence.")?;
    let writer = agents.plain(
        "writer",
        "Write a slogan for the business that speaks to those customers. Reply with only the slogan.",
    )?;
    let risk = agents.plain("risk", "Name the biggest risk of the business idea, in one sentence.")?;

    let pitch = (researcher >> writer).named("pitch").build()?;
    let report = Runner::new(Parallel::new("analysis", [pitch, risk]).build()?)
        .run(task_or("A bicycle repair van."))
        .await?;
    // `report.part("risk")` is one member's result.
    show(report)
}
