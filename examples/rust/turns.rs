//! `cargo run --release -p consort-examples --bin turns`
//!
//! How do I let agents argue until one concedes, and have a third sum up?

use consort::prelude::*;
use consort_examples::{Agents, show, task_or};

#[tokio::main]
async fn main() -> Result<()> {
    let agents = Agents::from_env()?;
    let advocate = agents.plain("advocate", "Argue for the proposal, in one sentence.")?;
    let critic =
        agents.plain("critic", "Argue against the proposal, in one sentence. If you cannot, say AGREED.")?;
    let chair = agents.plain("chair", "Give a decision on the proposal, in one sentence.")?;

    let stop = StopWhen::mentions("AGREED") | StopWhen::max_messages(2);
    let debate = RoundRobin::new("debate", [advocate, critic]).stop_when(stop).build()?;
    let meeting = (debate >> chair).build()?;
    show(Runner::new(meeting).run(task_or("Proposal: our team works four days a week.")).await?)
}
