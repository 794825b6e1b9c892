//! Timeouts, and the order of calls around an approval.

use consort_agent::{ToolPolicy, tool};
use consort_core::store::MemoryStore;
use consort_core::threads;

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_rust_tool_that_hangs_times_out() {
    let report = runner(agent(&ScriptedModel::new([refund("slow")])).tool(Refunds::default().tool()))
        .run("Go")
        .await
        .unwrap();
    assert_eq!(report.waiting[0].question.kind, "in_doubt");
    assert!(report.waiting[0].question.prompt.contains("timed out after 30s"));

    let model = ScriptedModel::new([refund("slow"), "Sorry.".into()]);
    let policy = ToolPolicy::default().idempotent(true).timeout(Duration::from_secs(120));
    output(
        runner(agent(&model).tool(Refunds::default().tool().with_policy(policy))).run("Go").await.unwrap(),
    );
    assert_eq!(results(&model), ["Error: it timed out after 120s"]);
}

/// Blocks its thread.
#[tool(idempotent, timeout = "50ms")]
fn block_thread() -> Result<()> {
    std::thread::sleep(Duration::from_secs(2));
    Ok(())
}

#[tokio::test]
async fn a_blocking_tool_times_out() {
    let model = ScriptedModel::new([Scripted::call("block_thread", json!({})), "Sorry.".into()]);
    output(runner(agent(&model).tool(block_thread())).run("Go").await.unwrap());
    assert_eq!(results(&model), ["Error: it timed out after 50ms"]);
}

fn create_write_then_read() -> Scripted {
    refund("early read")
        .and_call("refund", json!({"order": "write"}))
        .and_call("refund", json!({"order": "late read"}))
}

#[tokio::test(start_paused = true)]
async fn a_call_after_one_that_needs_approval_starts_when_that_has_ended() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let tool_log = log.clone();
    let tool = FnTool::new("refund", "", move |Refund { order }, _| {
        let log = tool_log.clone();
        async move {
            tokio::time::sleep(Duration::from_secs(if order == "write" { 5 } else { 0 })).await;
            log.lock().unwrap().push(order);
            Result::<_>::Ok(())
        }
    });
    let model = ScriptedModel::new([create_write_then_read(), "Done.".into()]);
    let runner = runner(agent(&model).tool(tool.approval_if(|call| call["order"] == "write")));
    assert_eq!(runner.run("Go").await.unwrap().status, Status::Waiting);
    assert_eq!(*log.lock().unwrap(), ["early read"]);
    output(answer(&runner, "approve").await);
    assert_eq!(*log.lock().unwrap(), ["early read", "write", "late read"]);
}

#[tokio::test(start_paused = true)]
async fn after_an_abandoned_run_a_call_is_not_run_only_if_it_never_started() {
    const NOT_RUN: &str = "Error: not run: the run ended while it waited for approval";
    const UNKNOWN: &str = "Error: outcome unknown: the run was interrupted before this call ended";
    for (is_approved, expected) in [(false, [NOT_RUN, NOT_RUN]), (true, [UNKNOWN, NOT_RUN])] {
        let model =
            ScriptedModel::new([refund("slow").and_call("refund", json!({"order": "read"})), "No.".into()]);
        let (store, tool) =
            (MemoryStore::default(), Refunds::default().tool().approval_if(|call| call["order"] == "slow"));
        let runner = runner(agent(&model).tool(tool)).store(store.clone()).thread("t");
        assert_eq!(runner.run("Go").await.unwrap().status, Status::Waiting);
        if is_approved {
            assert_eq!(answer(&runner, "approve").await.waiting[0].question.kind, "in_doubt");
        }
        threads::abandon(&store, "t").await.unwrap();
        output(runner.run("Any news?").await.unwrap());
        assert_eq!(results(&model), expected);
    }
}
