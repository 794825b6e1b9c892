//! Random graphs over random nested teams. The store fails at each write in turn, and every resume
//! has another iteration order and an edited program.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use consort_agent::AgentHandle;
use consort_agent::pattern::Session;
use consort_core::store::MemoryStore;
use consort_core::testing::{FailingStore, Fault};
use consort_core::{Context, END, Graph, Outcome, Result, RunError, Runner, START, State, Status};
use fastrand::Rng;

use crate::environment::{Environment, create_answer};
use crate::teams::{PATTERN_COUNT, TeamGenerator};

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Replies {
    #[state(append)]
    by_task: BTreeMap<String, String>,
}

/// How a resume finds a call to a team.
#[derive(Clone, Copy)]
enum Identity {
    Content,
    Ordinal,
}

/// Stands for a loop over a `HashMap`, whose order differs in each process.
async fn call_for_each_task(
    team: AgentHandle,
    tasks: Vec<String>,
    identity: Identity,
    mut cx: Context,
) -> Result<RepliesUpdate> {
    let mut replies = BTreeMap::new();
    for task in tasks {
        let reply = match identity {
            Identity::Content => team.call(&*task, &mut cx).await?,
            Identity::Ordinal => Session::dispatch(&team, &*task, &mut cx).await?,
        };
        replies.insert(task, reply.text);
    }
    Ok(Replies::update().by_task(replies))
}

/// A later `revision` has other prompts, more members, and more nodes and routes, which are never taken.
fn build_graph(
    environment: &Arc<Environment>,
    seed: u64,
    revision: usize,
    identity: Identity,
) -> Graph<Replies> {
    let (mut random, mut teams) =
        (Rng::with_seed(seed), TeamGenerator::new(environment, seed, Some(revision)));
    let mut graph = Graph::builder();
    for name in (0..revision).map(|index| format!("added{index}")) {
        graph = graph.node(&name, async |_, _| Ok(())).edge(&name, END).routes("n0", [name]);
    }
    for index in 0..random.usize(2..4) {
        let (name, depth) = (format!("n{index}"), if index == 0 { 2 } else { random.usize(..2) });
        let team = teams.build_team((seed as usize + index) % PATTERN_COUNT, depth);
        let predecessor =
            random.usize(..=index).checked_sub(1).map_or(START.to_owned(), |index| format!("n{index}"));
        graph =
            graph.edge(&predecessor, &name).edge(&name, END).node(&name, move |state: Arc<Replies>, cx| {
                let mut tasks: Vec<_> =
                    ["x", "y"].map(|key| format!("{key}{index} after {}", state.by_task.len())).into();
                tasks.rotate_left(revision % 2);
                call_for_each_task(team.clone(), tasks, identity, cx)
            });
    }
    graph.build().unwrap()
}

struct Trial {
    replies: Replies,
    /// The number of payments for each task.
    payment_counts: BTreeMap<String, usize>,
    has_failed: bool,
}

async fn run_trial(seed: u64, fault: Fault, identity: Identity) -> Trial {
    let (environment, store) = (Arc::new(Environment::default()), MemoryStore::default());
    let failing_store = FailingStore::new(store.clone(), fault);
    for revision in 0..200 {
        environment.attempt_count.fetch_add(1, Ordering::SeqCst);
        let runner = Runner::new(build_graph(&environment, seed, revision, identity)).thread("t");
        let runner = if failing_store.has_failed() {
            runner.store(store.clone())
        } else {
            runner.store(failing_store.clone())
        };
        let result = match runner.history().await {
            Err(RunError::NoSuchThread(_)) => runner.run(Replies::update()).await,
            history => {
                let run = history.unwrap().runs()[0].clone();
                let questions =
                    if run.status() == Status::Waiting { run.questions().unwrap() } else { Vec::new() };
                runner.answer(questions.iter().map(create_answer)).await
            }
        };
        let error = match result {
            Ok(Outcome::Done(replies)) => {
                let mut payment_counts = BTreeMap::new();
                for (_, task) in environment.payments.lock().unwrap().drain(..) {
                    *payment_counts.entry(task).or_default() += 1;
                }
                return Trial { replies, payment_counts, has_failed: failing_store.has_failed() };
            }
            Ok(Outcome::Waiting(_)) => continue,
            Ok(outcome) => outcome.reason().message,
            Err(error) => error.to_string(),
        };
        assert!(error.contains("made to fail"), "seed {seed}, {fault:?}: {error}");
    }
    unreachable!("seed {seed}, {fault:?}: the run made no progress")
}

#[tokio::test(start_paused = true)]
async fn a_failure_at_any_write_changes_no_result_and_repeats_no_action() {
    check_failure_at_each_write(Identity::Content).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "seed ")]
async fn the_property_does_not_hold_for_ordinal_identity() {
    check_failure_at_each_write(Identity::Ordinal).await;
}

async fn check_failure_at_each_write(identity: Identity) {
    let (mut failure_count, mut payment_count) = (0, 0);
    for seed in (1..PATTERN_COUNT as u64).step_by(2) {
        let unbroken = run_trial(seed, Fault::Before(usize::MAX), identity).await;
        payment_count += unbroken.payment_counts.len();
        for write_index in 0.. {
            let fault = [Fault::Before, Fault::After][(write_index + seed as usize) % 2](write_index);
            let resumed = run_trial(seed, fault, identity).await;
            assert_eq!(resumed.replies, unbroken.replies, "seed {seed}, {fault:?}");
            for (task, count) in &resumed.payment_counts {
                assert!(
                    Some(count) <= unbroken.payment_counts.get(task),
                    "seed {seed}, {fault:?}: paid again for `{task}`"
                );
            }
            if !resumed.has_failed {
                break;
            }
            failure_count += 1;
        }
    }
    assert!(
        failure_count > 150 && payment_count > 5,
        "too little was tried: {failure_count}, {payment_count}"
    );
}
