//! Random patterns, nested three deep and interrupted at random writes and times.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use consort_agent::{Report, Runner};
use consort_core::store::MemoryStore;
use consort_core::testing::{FailingStore, Fault};
use consort_core::{RunError, Status, replay};
use fastrand::Rng;
use serde_json::json;

use crate::environment::{Environment, create_answer};
use crate::teams::{PATTERN_COUNT, TeamGenerator};

/// Two runs of one conversation. With `faults`, each attempt fails at a random write or time.
async fn run_conversation(seed: u64, mut faults: Option<Rng>) -> (Vec<Report>, Arc<Environment>) {
    let environment = Arc::new(Environment::default());
    let team = TeamGenerator::new(&environment, seed, None).build_team(seed as usize % PATTERN_COUNT, 3);
    let store = MemoryStore::default();
    let healthy_runner = Runner::new(team).store(store.clone()).thread("t");
    let mut reports = Vec::new();
    while let Some(task) = ["Begin", "Once again"].get(reports.len()) {
        environment.attempt_count.fetch_add(1, Ordering::SeqCst);
        let history = match healthy_runner.history().await {
            Err(RunError::NoSuchThread(_)) => None,
            history => Some(history.unwrap()).filter(|history| history.runs().len() > reports.len()),
        };
        let latest_report = history.map(|history| Report::of(&history).unwrap());
        if let Some(report) = latest_report.clone().filter(|report| report.status == Status::Done) {
            reports.push(report);
            continue;
        }
        let (write_index, timeout_ms) = faults
            .as_mut()
            .map_or((usize::MAX, u32::MAX.into()), |faults| (faults.usize(..24), faults.u64(1..12_000)));
        let fault = if write_index % 2 == 0 { Fault::Before(write_index) } else { Fault::After(write_index) };
        let runner = healthy_runner.clone().store(FailingStore::new(store.clone(), fault));
        let attempt = async {
            match &latest_report {
                None => runner.run(*task).await,
                Some(report) => {
                    let question = report.waiting.last().filter(|_| report.status == Status::Waiting);
                    runner.answer(question.map(|open| create_answer(&open.question))).await
                }
            }
        };
        match tokio::time::timeout(Duration::from_millis(timeout_ms), attempt).await {
            Ok(Ok(report)) => assert!(
                report.error.as_ref().is_none_or(|error| error.contains("made to fail")),
                "{report:?}"
            ),
            Ok(Err(error)) => assert!(error.to_string().contains("made to fail"), "{error}"),
            Err(_) => tokio::task::yield_now().await,
        }
    }
    assert_eq!(replay(&healthy_runner, &healthy_runner.history().await.unwrap()).await.unwrap(), None);
    (reports, environment)
}

#[tokio::test(start_paused = true)]
async fn any_nesting_survives_any_interruption() {
    let (mut payment_count, mut secret_count, mut attempt_count) = (0, 0, 0);
    for seed in 0..8 * PATTERN_COUNT as u64 {
        let (unbroken, _) = run_conversation(seed, None).await;
        let (resumed, environment) = run_conversation(seed, Some(Rng::with_seed(seed))).await;
        assert_eq!(json!(resumed), json!(unbroken), "seed {seed}");

        let payments = environment.payments.lock().unwrap();
        let keys: BTreeSet<_> = payments.iter().map(|(key, _)| key).collect();
        assert_eq!(keys.len(), payments.len(), "seed {seed} paid twice");
        payment_count += payments.len();
        secret_count += environment.secret_count.load(Ordering::SeqCst);
        attempt_count += environment.attempt_count.load(Ordering::SeqCst);
    }
    assert!(
        payment_count > 100 && secret_count > 5 && attempt_count > 500,
        "too little was tried: {payment_count}, {secret_count}, {attempt_count}"
    );
}
