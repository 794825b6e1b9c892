//! Plain agents, on the scripted model.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod attachments;
mod budgets;
#[cfg(unix)]
mod commands;
mod hooks;
mod policies;
mod replies;
mod tools;
mod views;
mod windows;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use consort_agent::{AgentHandle, Context, FnTool, LlmAgent, Report, Result, Runner};
use consort_core::{Answer, Status};
use consort_llm::testing::{Scripted, ScriptedModel};
use serde_json::{Value, json};

fn agent(model: &ScriptedModel) -> LlmAgent {
    LlmAgent::new("solo", model.clone())
}

fn runner(agent: LlmAgent) -> Runner<AgentHandle> {
    Runner::new(agent.build().unwrap())
}

fn output(report: Report) -> String {
    assert_eq!(report.status, Status::Done, "{report:?}");
    report.output.unwrap()
}

/// The tool results in the model's latest request.
fn results(model: &ScriptedModel) -> Vec<String> {
    let request = model.requests().pop().unwrap();
    request.messages.iter().flat_map(|message| message.tool_results()).map(|result| result.text()).collect()
}

fn refund(order: &str) -> Scripted {
    Scripted::call("refund", json!({"order": order}))
}

/// The order and the idempotency key of each attempt at a refund. The first for the order `slow` hangs.
#[derive(Clone, Default)]
struct Refunds(Arc<Mutex<Vec<(String, String)>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: String,
}

impl Refunds {
    fn tool(&self) -> FnTool {
        let refunds = self.clone();
        FnTool::new("refund", "Refunds an order.", move |Refund { order }, cx: Context| {
            let hangs = order == "slow" && !refunds.orders().contains(&order);
            refunds.0.lock().unwrap().push((order.clone(), cx.idempotency_key()));
            async move {
                if hangs {
                    std::future::pending::<()>().await;
                }
                Result::<_>::Ok(format!("refunded {order}"))
            }
        })
    }

    fn orders(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|(order, _)| order.clone()).collect()
    }
}

/// Drops the run after a second, as a crash would.
async fn crash(runner: &Runner<AgentHandle>) {
    tokio::time::timeout(Duration::from_secs(1), runner.run("Help")).await.unwrap_err();
}

async fn answer(runner: &Runner<AgentHandle>, value: impl Into<Value>) -> Report {
    runner.answer([Answer::new(value)]).await.unwrap()
}

#[test]
fn common_mistakes_get_designed_compiler_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
