//! Random graphs whose store fails at every write in turn must end as an unbroken run does.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use consort_core::store::{ALL, Checkpointer, MemoryStore};
use consort_core::testing::{FailingStore, Fault};
use consort_core::{
    Answer, Command, Context, END, Error, Graph, Outcome, Result, RunError, Runner, State, Status, replay,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

#[derive(Clone, Debug)]
struct NodePlan {
    work: Work,
    /// Further edges forwards, by distance.
    also_to: Vec<usize>,
    /// Goes back this far, the first time.
    loops_back: Option<usize>,
    background: bool,
}

#[derive(Clone, Debug)]
enum Work {
    Effects(usize),
    FailsAndFallsBack,
    Asks,
    Sends(usize),
    Subgraph(Vec<NodePlan>),
}

fn plan() -> impl Strategy<Value = Vec<NodePlan>> {
    fn graph(work: impl Strategy<Value = Work>) -> impl Strategy<Value = Vec<NodePlan>> {
        let node =
            (work, vec(2..4usize, 0..3), prop::option::weighted(0.2, 0..3usize), prop::bool::weighted(0.15));
        vec(
            node.prop_map(|(work, also_to, loops_back, background)| NodePlan {
                work,
                also_to,
                loops_back,
                background,
            }),
            1..6,
        )
    }
    let leaf = prop_oneof![
        3 => (0..3usize).prop_map(Work::Effects),
        1 => Just(Work::FailsAndFallsBack),
        1 => Just(Work::Asks),
        1 => (0..4usize).prop_map(Work::Sends),
    ];
    graph(leaf.prop_recursive(2, 6, 3, |work| graph(work).prop_map(Work::Subgraph)))
}

/// The outside world. Each effect's value is a mark that can be searched for in the journal.
struct World {
    /// The journal as the current process found it, and what that process has done since.
    recorded: Mutex<String>,
    /// Differs for each process, and so do the delays.
    process: Calls,
    performed: Mutex<HashSet<String>>,
}

impl World {
    async fn perform(&self, mark: String) -> Result<String> {
        assert!(!self.recorded.lock().unwrap().contains(&mark), "{mark} ran again though it was recorded");
        self.recorded.lock().unwrap().push_str(&mark);
        sleep(hash((&mark, self.process.count())) % 3).await;
        self.performed.lock().unwrap().insert(mark.clone());
        Ok(mark)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What a task does depends on all of the state that it sees, so any difference in that shows.
async fn work(work: Work, name: String, log: Arc<Log>, mut cx: Context) -> Result<LogUpdate> {
    let (world, place) = (cx.extension::<Arc<World>>().unwrap(), format!("{cx:?}"));
    let mark = |index: usize| format!("<{:x}>", hash((&place, &log.lines, &log.note, index)));
    let mut lines = vec![name];
    match work {
        Work::Effects(count) => {
            for index in 0..count {
                lines.push(cx.effect("call", &index, || world.perform(mark(index))).await?);
            }
        }
        Work::FailsAndFallsBack => {
            cx.effect("try", &(), async || Err::<(), _>(Error::msg("down"))).await.unwrap_err();
            lines.push(cx.effect("fallback", &(), || world.perform(mark(0))).await?);
        }
        Work::Asks => {
            lines.push(cx.effect("before", &(), || world.perform(mark(0))).await?);
            lines.push(ask(&mut cx, &mark(1)).await?);
        }
        Work::Sends(_) | Work::Subgraph(_) => {}
    }
    Ok(Log::update().lines(lines))
}

fn build(plan: &[NodePlan]) -> Graph<Log> {
    let name = |index: usize| if index < plan.len() { format!("n{index}") } else { END.to_owned() };
    let mut graph = Graph::builder().start_at("n0");
    for (index, node) in plan.iter().cloned().enumerate() {
        let (own, mut from) = (name(index), name(index));
        let label = own.clone();
        graph = match node.work {
            Work::Subgraph(inner) => {
                let enter = |log: &Log| Log { lines: Vec::new(), note: hash(&log.lines).to_string() };
                graph.subgraph(&own, build(&inner), enter, move |log| {
                    Log::update().lines(vec![label.clone(), log.lines.concat()])
                })
            }
            Work::Sends(count) => {
                from = format!("w{index}");
                let worker = from.clone();
                graph
                    .node(&own, move |_, _| {
                        std::future::ready(Ok(Command::send(worker.clone(), 0..count).update(line(&label))))
                    })
                    .routes(&own, [&from])
                    .worker(&from, |item: usize, log, cx| {
                        work(Work::Effects(1), format!("item{item}"), log, cx)
                    })
            }
            plain => graph.node(&own, move |log, cx| work(plain.clone(), label.clone(), log, cx)),
        };
        if node.background {
            graph = graph.background(&from);
        }
        let onwards = [1].iter().chain(&node.also_to).map(|distance| (false, name(index + distance)));
        let back = node.loops_back.map(|distance| (true, name(index.saturating_sub(distance))));
        graph = graph.branch(
            &from,
            move |log| node.loops_back.is_some() && log.count(&own) < 2,
            onwards.chain(back),
        );
    }
    graph.build().unwrap()
}

/// Runs to the end as an operator would, answering one question at a time. Returns the final state,
/// the effects, and whether the fault was reached.
async fn finish(graph: &Graph<Log>, fault: Fault) -> (Log, HashSet<String>, bool) {
    let store = MemoryStore::default();
    let world =
        Arc::new(World { recorded: Mutex::default(), process: Calls::new(), performed: Mutex::default() });
    let healthy = Runner::new(graph.clone()).thread("t").provide(world.clone()).store(store.clone());
    let failing = FailingStore::new(store.clone(), fault);
    loop {
        world.process.next();
        *world.recorded.lock().unwrap() =
            String::from_utf8_lossy(&store.read("t", ALL).await.unwrap().concat()).into();
        let had_failed = failing.has_failed();
        let runner = if had_failed { healthy.clone() } else { healthy.clone().store(failing.clone()) };
        let result = match runner.history().await {
            Err(RunError::NoSuchThread(_)) => runner.run(Log::update()).await,
            history => {
                let run = history.unwrap().runs()[0].clone();
                let open = run.questions().unwrap().pop().filter(|_| run.status() == Status::Waiting);
                runner
                    .answer(open.map(|question| Answer::to(question.id, hash(&question.prompt).to_string())))
                    .await
            }
        };
        match result {
            Ok(Outcome::Done(state)) => {
                assert_eq!(healthy.state().await.unwrap(), state);
                assert_eq!(replay(&healthy, &healthy.history().await.unwrap()).await.unwrap(), None);
                return (state, world.performed.lock().unwrap().clone(), failing.has_failed());
            }
            Ok(Outcome::Waiting(_)) => {}
            other => assert!(
                failing.has_failed() && !had_failed && format!("{other:?}").contains("made to fail"),
                "{other:?}"
            ),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(3), max_shrink_time: 20_000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_crash_at_any_write_changes_nothing(plan in plan()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let graph = build(&plan);
        let (state, effects, _) = runtime.block_on(finish(&graph, Fault::Before(usize::MAX)));
        // Every write is tried, so the time is quadratic.
        prop_assume!(effects.len() <= 20 && state.lines.concat().len() <= 600);
        for fault in (0..).flat_map(|write| [Fault::Before(write), Fault::After(write)]) {
            let (resumed, performed, reached) = runtime.block_on(finish(&graph, fault));
            prop_assert_eq!((&resumed, &performed), (&state, &effects), "{:?}", fault);
            if !reached {
                break;
            }
        }
    }
}
