//! Runs each workflow example. The first argument is the message for those that call a model.

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use consort::workflow::{Runner, Start};
use consort_examples::workflows::{flow, memory, models};
use consort_examples::{Agents, task_or};

#[tokio::main]
async fn main() -> consort::Result<()> {
    println!("{:?}", Runner::new(flow::linear()?).run(" hello ").await?.done()?);
    println!("{:?}", Runner::new(flow::branching()?).run(Start).await?.done()?);
    println!("{:?}", Runner::new(flow::looping(3)?).run(Start).await?.done()?);
    println!("{:?}", Runner::new(flow::fixed_join()?).run(Start).await?.done()?);
    println!("{:?}", Runner::new(flow::precondition(3)?).run(Start).await?.done()?);
    println!("{:?}", Runner::new(memory::remembering()?).run(memory::Visits(1)).await?.done()?);
    println!("{:?}", Runner::new(memory::configured()?).run(Start).await?.done()?);
    Runner::new(memory::displaying()?).run(Start).await?.done()?;

    let (model, message) = (Agents::from_env()?.model(), task_or("In a few words, what is a roux?"));
    for workflow in [models::streaming, models::wrapping] {
        println!("{}", Runner::new(workflow(model.clone())?).run(&*message).await?.done()?);
    }
    Ok(())
}
