use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use consort_agent::{AgentHandle, Guard, Input, LlmAgent, from_fn};
use consort_core::store::MemoryStore;
use consort_core::testing::{FailingStore, Fault};
use consort_core::{Answer, Question, Status, replay};
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_llm::{ChatModel, ErrorKind, Request};
use consort_workflow::{
    Accepted, Context, Dep, Displayer, Either, Rejected, Result, RunValues, Runner, Start, Stop, UserMessage,
    Workflow,
};

use crate::{A, B, C, sleep};

#[derive(Default)]
struct World {
    /// Differs for each process, and so does the order in which branches finish.
    process: AtomicU64,
    acted: Mutex<Vec<u64>>,
}

/// Three rounds of a fan-out whose branches each act once, and add to a shared value.
fn rounds(world: &Arc<World>) -> Workflow<A, (Vec<u64>, u64)> {
    async fn fan(A(round): A) -> Result<Vec<B>> {
        Ok((0..4).map(|branch| B(round * 10 + branch)).collect())
    }
    async fn act(B(number): B, world: Dep<Arc<World>>, mut run: RunValues, mut cx: Context) -> Result<C> {
        sleep(fastrand::Rng::with_seed(number + 100 * world.process.load(Ordering::SeqCst)).u64(..3)).await;
        let work = async || {
            world.acted.lock().unwrap().push(number);
            Ok(())
        };
        let _ = cx.action("act", &number, work).await?;
        run.update("sum", |sum: u64| sum + number).map(|_| C(number))
    }
    async fn join(all: Vec<C>, A(round): A, mut run: RunValues) -> Result<Either<A, Stop<(Vec<u64>, u64)>>> {
        let result = (all.iter().map(|c| c.0).collect(), run.get("sum")?.unwrap());
        Ok(if round < 3 { Either::Left(A(round + 1)) } else { Either::Right(Stop(result)) })
    }
    Workflow::builder("rounds")
        .provide(world.clone())
        .step(fan)
        .step(act)
        .concurrency(3)
        .step(join)
        .build()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn crashes_at_any_write_or_time_change_no_result_and_repeat_no_action() {
    let mut crashes = 0;
    for seed in 0..200 {
        let (mut random, world, store) =
            (fastrand::Rng::with_seed(seed), Arc::default(), MemoryStore::default());
        let healthy = Runner::new(rounds(&world)).store(store.clone()).thread("t");
        while healthy.history().await.map_or(true, |history| history.runs()[0].status() != Status::Done) {
            world.process.fetch_add(1, Ordering::SeqCst);
            let write = random.usize(..20);
            let fault = if random.bool() { Fault::Before(write) } else { Fault::After(write) };
            let runner = healthy.clone().store(FailingStore::new(store.clone(), fault));
            let attempt = async {
                if healthy.history().await.is_ok() { runner.resume().await } else { runner.run(A(1)).await }
            };
            drop(tokio::time::timeout(Duration::from_millis(random.u64(1..6000)), attempt).await);
            tokio::task::yield_now().await;
            crashes += 1;
        }
        assert_eq!(
            healthy.resume().await.unwrap().done().unwrap(),
            (vec![30, 31, 32, 33], 258),
            "seed {seed}"
        );
        let mut acted = world.acted.lock().unwrap().clone();
        acted.sort_unstable();
        assert!(acted.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}: {acted:?}");
    }
    assert!(crashes > 600, "{crashes}");
}

#[tokio::test(start_paused = true)]
async fn a_run_in_format_1_goes_on_from_the_middle_of_its_second_round() {
    let (world, store) = (Arc::default(), MemoryStore::default());
    consort_core::threads::import(&store, include_bytes!("../fixtures/format-1.thread"), "t").await.unwrap();
    let outcome = Runner::new(rounds(&world)).store(store).thread("t").resume().await.unwrap();
    assert_eq!(outcome.done().unwrap(), (vec![30, 31, 32, 33], 258));
    let mut acted = world.acted.lock().unwrap().clone();
    acted.sort_unstable();
    assert_eq!(acted, [21, 22, 30, 31, 32, 33]);
}

async fn ask(_: Start, mut cx: Context) -> Result<Stop<u64>> {
    cx.ask(Question::new::<u64>("number", "How many?")).await.map(Stop)
}

async fn give_up(_: Start) -> Result<Stop<u64>> {
    sleep(60).await;
    Ok(Stop(0))
}

#[tokio::test(start_paused = true)]
async fn a_step_asks_a_person_unless_another_stops_first() {
    let builder = || Workflow::<Start, u64>::builder("w").step(ask);
    let runner = Runner::new(builder().build().unwrap()).store(MemoryStore::default());
    assert_eq!(runner.run(Start).await.unwrap().questions()[0].prompt, "How many?");
    assert_eq!(runner.answer([Answer::new(3)]).await.unwrap().done().unwrap(), 3);
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);

    let runner = Runner::new(builder().step(give_up).build().unwrap()).store(MemoryStore::default());
    assert_eq!(runner.run(Start).await.unwrap().done().unwrap(), 0);
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_resumes() {
    let runner = Runner::new(Workflow::<Start, u64>::builder("w").step(give_up).build().unwrap())
        .store(MemoryStore::default());
    let mut handle = runner.start(Start).await.unwrap();
    sleep(1).await;
    handle.cancel();
    assert_eq!(handle.outcome().await.unwrap().status(), Status::Cancelled);
    assert_eq!(runner.resume().await.unwrap().done().unwrap(), 0);
}

#[tokio::test]
async fn a_workflow_is_a_member_and_calls_agents() {
    async fn delegate(
        UserMessage(task): UserMessage,
        agent: Dep<AgentHandle>,
        mut cx: Context,
    ) -> Result<Stop<String>> {
        Ok(Stop(agent.call(task, &mut cx).await?.text))
    }
    let echo =
        |name| from_fn(name, move |input: Input, _| async move { Ok(format!("{name}: {}", input.task())) });
    let workflow =
        Workflow::<UserMessage>::builder("w").provide(echo("inner")).step(delegate).build().unwrap();
    let report =
        Runner::new((echo("first") >> workflow.into_agent()).build().unwrap()).run("hi").await.unwrap();
    assert_eq!(report.output.as_deref(), Some("inner: hi"));
}

#[tokio::test]
async fn a_failed_stream_still_reports_what_it_used() {
    async fn answer(
        UserMessage(task): UserMessage,
        model: Dep<Arc<dyn ChatModel>>,
        mut display: Displayer,
    ) -> Result<Stop<String>> {
        display.stream(&model, Request::new([task])).await.map(Stop)
    }
    let model: Arc<dyn ChatModel> =
        Arc::new(ScriptedModel::new([Scripted::error(ErrorKind::Refusal).billed()]));
    let workflow = Workflow::<UserMessage>::builder("w").provide(model).step(answer).build().unwrap();
    let report = Runner::new(workflow.into_agent()).run("hi").await.unwrap();
    assert_eq!((report.status, report.usage.tokens()), (Status::Failed, Some(110)));
}

#[tokio::test]
async fn the_same_guard_serves_a_plain_agent_and_what_it_rejects_reaches_no_later_model() {
    let model = ScriptedModel::new([
        r#"{"accept": false, "reason": "Only cooking."}"#,
        r#"{"accept": true, "reason": "Fine."}"#,
        "Flour.",
    ]);
    let agent = LlmAgent::new("cook", model.clone()).guard(Guard::new("Only cooking.")).build().unwrap();
    let runner = Runner::new(agent).store(MemoryStore::default());
    let refused = runner.run("Taxes?").await.unwrap();
    assert_eq!((&*refused.stop_reason, refused.output.as_deref()), ("rejected", Some("Only cooking.")));
    assert_eq!(runner.run("Roux?").await.unwrap().output.as_deref(), Some("Flour."));
    assert!(!format!("{:?}", model.requests()[2]).contains("Taxes"));
}

#[tokio::test]
async fn a_workflows_guard_has_no_way_round_and_stops_its_team() {
    async fn answer(verdict: Either<Accepted, Rejected>) -> Result<Stop<String>> {
        Ok(Stop(if matches!(verdict, Either::Left(_)) { "Yes." } else { "Sorry." }.into()))
    }
    async fn eager(_: UserMessage) -> Result<Stop<String>> {
        Ok(Stop(String::new()))
    }
    let model = Arc::new(ScriptedModel::new([r#"{"accept": false, "reason": "No."}"#]));
    let builder =
        || Workflow::<UserMessage>::builder("w").guard(Guard::new("Cooking."), model.clone()).step(answer);
    assert!(
        builder()
            .step(eager)
            .build()
            .unwrap_err()
            .to_string()
            .contains("`eager` can answer without the guard")
    );
    let next = from_fn("next", async |input: Input, _| Ok(input.task()));
    let report = Runner::new((builder().build().unwrap().into_agent() >> next).build().unwrap())
        .run("Taxes?")
        .await
        .unwrap();
    assert_eq!((&*report.stop_reason, report.output.as_deref()), ("rejected", Some("Sorry.")));
}
