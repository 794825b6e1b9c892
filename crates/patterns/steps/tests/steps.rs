//! The Rust API. Team files test the rest of the pattern's behaviour.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use consort_agent::{Input, Runner, from_fn};
use consort_steps::{END, Step, StepGraph};
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn items_keep_their_order_within_the_concurrency() {
    let (running_count, peak_count) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let peak = peak_count.clone();
    let worker = from_fn("worker", move |input: Input, _| {
        let running_count = running_count.clone();
        peak.fetch_max(running_count.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        async move {
            tokio::time::sleep(Duration::from_secs(input.task().parse()?)).await;
            running_count.fetch_sub(1, Ordering::SeqCst);
            Ok(input.task())
        }
    });
    let step =
        Step::agent(worker).for_each(|_| Ok([9, 1, 5, 2].map(|item| json!(item)).into())).concurrency(2);
    let team = StepGraph::new("team")
        .step("each", step.input(|scope| Ok(json!(scope.item).to_string())))
        .build()
        .unwrap();
    assert_eq!(Runner::new(team).run("Go").await.unwrap().output.unwrap(), "9\n\n1\n\n5\n\n2");
    assert_eq!(peak_count.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn the_first_step_gets_the_output_of_the_stage_before_its_team() {
    let reader =
        from_fn("reader", async |input: Input, _| Ok(input.transcript.previous_output().unwrap_or_default()));
    let graph = StepGraph::new("graph").step("read", Step::agent(reader)).build().unwrap();
    let team = (from_fn("writer", async |_, _| Ok("A draft")) >> graph).build().unwrap();
    assert_eq!(Runner::new(team).run("Go").await.unwrap().output.unwrap(), "A draft");
}

#[test]
fn settings_that_would_be_ignored_are_errors() {
    let step = Step::wait(Duration::ZERO).input(|_| Ok(String::new())).next(END).otherwise(END);
    assert_eq!(StepGraph::new("team").step("a", step).build().unwrap_err().problems().len(), 2);
}
