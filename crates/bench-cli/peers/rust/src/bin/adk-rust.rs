//! The three-agent handoff on adk-rust.

use std::sync::Arc;

use adk_rust::prelude::*;
use adk_session::{CreateRequest, SessionService, SqliteSessionService};
use anyhow::ensure;
use futures::{StreamExt, TryStreamExt};
use peers::{Job, measure::timed};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let job = Job::from_arguments()?;
    let model = Arc::new(OpenAIClient::new(OpenAIConfig::compatible(
        "none",
        std::env::var("OPENAI_BASE_URL")?,
        "desk",
    ))?);
    let agent = |name: &str, about: &str| {
        LlmAgentBuilder::new(name).description(about).instruction(about).model(model.clone())
    };
    let refund = FunctionTool::new("refund", "Refund an order.", |_, _| async { Ok("Refunded.".into()) });
    let billing = agent("billing", "Handle billing.").tool(Arc::new(refund)).build()?;
    let triage = agent("triage", "Find out what the customer needs.")
        .sub_agent(Arc::new(billing))
        .sub_agent(Arc::new(agent("technical", "Handle faults.").build()?));
    let sessions = Arc::new(SqliteSessionService::from_pool(job.pool().await?));
    sessions.migrate().await?;
    let runner = Runner::builder()
        .app_name("desk")
        .agent(Arc::new(triage.build()?))
        .session_service(sessions.clone())
        .build()?;

    let converse = async |number: usize| {
        let thread = number.to_string();
        sessions
            .create(CreateRequest {
                app_name: "desk".into(),
                user_id: "user".into(),
                session_id: Some(thread.clone()),
                state: Default::default(),
            })
            .await?;
        let events: Vec<_> = runner
            .run_str("user", &thread, Content::new("user").with_text("Refund order A1."))
            .await?
            .try_collect()
            .await?;
        let parts = events.iter().filter_map(Event::content).flat_map(|content| &content.parts);
        ensure!(parts.filter_map(Part::text).any(|text| text.contains("five days")));
        anyhow::Ok(())
    };
    converse(job.n).await?;
    let (ran, spent) =
        timed(futures::stream::iter(0..job.n).map(converse).buffer_unordered(10).try_collect::<()>()).await;
    ran.map(|()| job.report(spent))
}
