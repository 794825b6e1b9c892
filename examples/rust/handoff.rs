//! `cargo run --release -p consort-examples --bin handoff`
//!
//! How do I give one member of a handoff team a tool?

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use consort::prelude::*;

/// Look up the balance of an account.
#[tool(idempotent)]
async fn check_balance(account_id: String) -> Result<String> {
    Ok(format!("Account {account_id} holds $5,432.10."))
}

#[tokio::main]
async fn main() -> Result<()> {
    let model =
        std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?;
    let create_agent = |name, instructions| LlmAgent::new(name, model.clone()).instructions(instructions);
    let triage = create_agent("triage", "Pass each request to the colleague who handles it.").build()?;
    let accounts = create_agent("accounts", "Look up balances.").tool(check_balance()).build()?;
    let technical = create_agent("technical", "Fix faults in the bank's app.").build()?;
    let team = Handoff::new("bank", [triage, accounts, technical])
        .connect("triage", ["accounts", "technical"])
        .build()?;

    println!("{}", Runner::new(team).run("What is the balance of account ACC-123?").await?.into_result()?);
    Ok(())
}
