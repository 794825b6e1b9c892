#![deny(unused_must_use)]

use consort_agent::*;

pub async fn send_message(runner: Runner<AgentHandle>) -> Result<()> {
    runner.run("Hi").await?;
    Ok(())
}

fn main() {}
