//! `cargo run --release -p consort-examples --bin supervisor`
//!
//! How do I have one agent delegate to others, and combine their results?

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use consort::prelude::*;

#[tokio::main]
async fn main() -> Result<()> {
    let model =
        std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?;
    let build_agent =
        |name, instructions| LlmAgent::new(name, model.clone()).instructions(instructions).build();
    let planner = build_agent("planner", "Delegate each part of the task, then combine the results.")?;
    let workers = [build_agent("researcher", "Explain algorithms.")?, build_agent("coder", "Write code.")?];
    let team = Supervisor::new("lab", planner, workers).max_rounds(2).build()?;

    println!(
        "{}",
        Runner::new(team).run("Explain merge sort, then write it in Python.").await?.into_result()?
    );
    Ok(())
}
