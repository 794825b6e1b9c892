//! Threads that only the Rust API can write, such as those with hooks, resume from every stored format.

#![expect(clippy::unwrap_used, reason = "test helpers may panic")]

use std::path::Path;
use std::sync::{Arc, Mutex};

use consort_agent::{
    AgentHandle, Answer, Caller, Context, Error, FnTool, Hook, Input, LlmAgent, Question, Result, Runner,
    from_fn,
};
use consort_core::store::MemoryStore;
use consort_core::{Attempt, END, Graph, Lifetime, State, replay, threads};
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_llm::{Message, Part, Request, Role, ToolCall};
use serde_json::{Value, json};

/// The hooks, tools, effects and model calls that have executed.
#[derive(Clone, Default)]
struct ExecutionLog(Arc<Mutex<Vec<String>>>);

impl ExecutionLog {
    fn push(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().push(entry.into());
    }

    fn push_and_return<T>(&self, entry: &str, value: T) -> Result<T> {
        self.push(entry);
        Ok(value)
    }

    fn take_entries(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[async_trait::async_trait]
impl Hook for ExecutionLog {
    async fn before_model(&self, request: &mut Request, _: &Caller) -> Result<()> {
        request.instructions += " Be brief.";
        Ok(())
    }

    async fn after_model(&self, reply: &mut Message, _: &Caller) -> Result<()> {
        reply.parts.retain(|part| !matches!(part, Part::Reasoning(_)));
        Ok(())
    }

    async fn before_tool(&self, _: &str, arguments: &mut Value, _: &Caller) -> Result<()> {
        self.push("before_tool");
        match arguments["amount"].as_u64() {
            Some(0) => return Err(Error::msg("amount is 0")),
            amount => arguments["amount"] = json!(amount.min(Some(100))),
        }
        Ok(())
    }

    async fn after_tool(&self, _: &ToolCall, result: &mut Vec<Part>, _: &Caller) -> Result<()> {
        self.push("after_tool");
        result.push(Part::Text("Audited.".into()));
        Ok(())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    amount: u64,
}

fn create_model(log: &ExecutionLog) -> ScriptedModel {
    let log = log.clone();
    ScriptedModel::from_fn(move |request| {
        log.push("model");
        if request.tools.is_empty() || request.messages.last().unwrap().role == Role::Tool {
            return Scripted::text("Done.");
        }
        Scripted::call("refund", json!({"amount": 5}))
            .and_call("refund", json!({"amount": 0}))
            .and_call("refund", json!({"amount": 500}))
    })
}

/// One call runs, one is vetoed, and one is changed by the hook and waits for approval.
fn build_hooked_agent(log: &ExecutionLog) -> AgentHandle {
    let tool_log = log.clone();
    let refund = FnTool::new("refund", "Refunds an order.", move |Refund { amount }, _| {
        tool_log.push(format!("refund {amount}"));
        std::future::ready(Result::<_>::Ok("refunded"))
    });
    let refund = refund.approval_if(|arguments| arguments["amount"] == 100);
    LlmAgent::new("clerk", create_model(log)).tool(refund).hook(log.clone()).build().unwrap()
}

#[derive(State, Clone, Default)]
struct Order {
    #[state(append)]
    notes: Vec<String>,
}

async fn charge_order(log: ExecutionLog, mut cx: Context) -> Result<OrderUpdate> {
    let price = cx.effect("price", "A1", async || log.push_and_return("price", 25)).await?;
    let discount = cx.remember("discount", || 5)?;
    cx.set(Lifetime::Thread, "total", price - discount)?;
    let attempt =
        cx.action("charge", &(price - discount), async || log.push_and_return("charge", ())).await?;
    assert_eq!(attempt, Attempt::Finished(()));
    let answer: String = cx.ask(Question::new::<String>("shipping", "Ship it?")).await?;
    let total: Option<i32> = cx.get(Lifetime::Thread, "total")?;
    Ok(Order::update().notes(vec![format!("{answer} {total:?}")]))
}

/// A function that calls one agent twice, and then a graph with a finished and a waiting branch.
fn build_function_agent(log: &ExecutionLog) -> AgentHandle {
    let writer = LlmAgent::new("writer", create_model(log)).build().unwrap();
    let (charge_log, stock_log) = (log.clone(), log.clone());
    let graph = Graph::builder()
        .node("charge", move |_, cx| charge_order(charge_log.clone(), cx))
        .node("stock", move |_, mut cx: Context| {
            let log = stock_log.clone();
            async move {
                cx.effect("stock", "A1", async || log.push_and_return("stock", ())).await?;
                Ok(Order::update().notes(vec!["in stock".into()]))
            }
        })
        .start_at("charge")
        .start_at("stock")
        .edge("charge", END)
        .edge("stock", END)
        .build()
        .unwrap();
    from_fn("checkout", move |_: Input, mut cx: Context| {
        let (writer, graph) = (writer.clone(), graph.clone());
        async move {
            writer.call("First draft", &mut cx).await?;
            writer.call("Second draft", &mut cx).await?;
            Ok(graph.invoke(Order::default(), &mut cx).await?.notes.join(", "))
        }
    })
}

struct Scenario {
    file_name: &'static str,
    build_agent: fn(&ExecutionLog) -> AgentHandle,
    expected_output: &'static str,
    expected_log: &'static [&'static str],
}

const SCENARIOS: [Scenario; 2] = [
    Scenario {
        file_name: "hooks.thread",
        build_agent: build_hooked_agent,
        expected_output: "Done.",
        expected_log: &["refund 100", "after_tool", "model"],
    },
    Scenario {
        file_name: "function.thread",
        build_agent: build_function_agent,
        expected_output: "approve Some(20), in stock",
        expected_log: &[],
    },
];

async fn assert_export_resumes(scenario: &Scenario, export: &[u8]) {
    let (store, log) = (MemoryStore::default(), ExecutionLog::default());
    let history = threads::import(&store, export, "t").await.unwrap();
    let runner = Runner::new((scenario.build_agent)(&log)).store(store).thread("t");
    assert_eq!(replay(&runner, &history).await.unwrap(), None);
    let report = runner.answer([Answer::new("approve")]).await.unwrap();
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
    assert_eq!(report.output.as_deref(), Some(scenario.expected_output));
    assert_eq!(log.take_entries(), scenario.expected_log);
}

/// With `CONSORT_NEW_FIXTURE` set to a directory, this also saves the exports there.
#[tokio::test]
async fn threads_resume_from_what_this_build_stores() {
    for scenario in SCENARIOS {
        let store = MemoryStore::default();
        let runner =
            Runner::new((scenario.build_agent)(&ExecutionLog::default())).store(store.clone()).thread("t");
        assert_eq!(runner.run("Refund A1").await.unwrap().waiting.len(), 1);
        let export = threads::export(&store, "t").await.unwrap();
        if let Some(directory) = std::env::var_os("CONSORT_NEW_FIXTURE") {
            std::fs::write(Path::new(&directory).join(scenario.file_name), &export).unwrap();
        }
        assert_export_resumes(&scenario, &export).await;
    }
}

#[tokio::test]
async fn threads_resume_from_format_1() {
    for scenario in SCENARIOS {
        let export = std::fs::read(Path::new("tests/fixtures/format-1").join(scenario.file_name)).unwrap();
        assert_export_resumes(&scenario, &export).await;
    }
}
