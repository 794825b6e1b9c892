//! `cargo run --release -p consort-examples --bin customer_service`
//!
//! How do I limit who can hand a conversation to whom?

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use consort::prelude::*;

#[tokio::main]
async fn main() -> Result<()> {
    let model =
        std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?;
    let build_agent =
        |name, instructions| LlmAgent::new(name, model.clone()).instructions(instructions).build();
    let sales = build_agent("sales", "Answer questions about products.")?;
    let support = build_agent("support", "Diagnose technical faults.")?;
    let billing = build_agent("billing", "Resolve problems with invoices and payments.")?;
    let team = Handoff::new("service", [sales, support, billing])
        .connect("sales", ["support", "billing"])
        .connect("support", ["billing"])
        .max_turns(5)
        .build()?;

    let answer = Runner::new(team).run("My invoice is wrong.").await?.into_result()?;
    println!("[{}]\n{answer}", answer.speakers().join(" → "));
    Ok(())
}
