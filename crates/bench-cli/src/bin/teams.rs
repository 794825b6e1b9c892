//! `consort-bench-teams handoff|swarm|supervisor N DB`: a three-agent team with one tool call, on the model `desk`
//! at `OPENAI_BASE_URL`. One conversation warms up, and then N are timed, ten at a time.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use consort_agent::{LlmAgent, Runner, tool};
use consort_bench::measure::timed;
use consort_checkpoint::Sqlite;
use consort_handoff::{Handoff, Swarm};
use consort_llm::Retrying;
use consort_llm::providers::{OpenAi, Settings};
use consort_turns::Supervisor;
use futures_util::{StreamExt, TryStreamExt, stream};

/// Refund an order.
#[tool]
async fn refund(order: String) -> consort_agent::Result<&'static str> {
    drop(order);
    Ok("Refunded.")
}

#[tokio::main]
#[expect(clippy::print_stdout, reason = "the line is the program's output")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [pattern, n, db] = &arguments[..] else { bail!("expected PATTERN N DB") };
    let n: usize = n.parse()?;
    let url = std::env::var("OPENAI_BASE_URL").context("OPENAI_BASE_URL")?;
    let model = Arc::new(Retrying::new(OpenAi::with("desk", Settings::default().base_url(url))));
    let agent = |name, about| LlmAgent::new(name, model.clone()).instructions(about);
    let triage = agent("triage", "Find out what the customer needs.").build()?;
    let (billing, technical) = (
        agent("billing", "Handle billing.").tool(refund()).build()?,
        agent("technical", "Handle faults.").build()?,
    );
    let team = match &**pattern {
        "handoff" => Handoff::new("desk", [triage, billing, technical])
            .connect("triage", ["billing", "technical"])
            .build()?,
        "swarm" => Swarm::new("desk", [triage, billing, technical])
            .connect("triage", ["billing", "technical"])
            .build()?,
        _ => Supervisor::new("desk", triage, [billing, technical]).build()?,
    };
    let runner = Runner::new(team).store(Sqlite::open(db).await?);
    let converse = async |number: usize| {
        let report = runner.clone().thread(number.to_string()).run("Refund order A1.").await?;
        ensure!(report.output.as_ref().is_some_and(|text| text.contains("five days")), "{report:?}");
        Ok(())
    };
    converse(n).await?;
    let (ran, spent) = timed(stream::iter(0..n).map(converse).buffer_unordered(10).try_collect::<()>()).await;
    ran.map(|()| println!("{}", spent.to_json(Some(db.as_ref()))))
}
