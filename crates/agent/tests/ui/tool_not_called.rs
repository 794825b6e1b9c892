use consort_agent::*;

/// Refund an order.
#[tool]
fn refund() -> Result<()> {
    Ok(())
}

fn add_tool(agent: LlmAgent) -> LlmAgent {
    agent.tool(refund)
}

fn main() {}
