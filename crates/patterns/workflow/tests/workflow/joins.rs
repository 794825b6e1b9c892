use consort_core::Status;
use consort_workflow::{Either, Result, Runner, Start, Stop, UserMessage, Workflow};
use tokio::time::Instant;

use crate::{A, B, C, D, E, sleep};

async fn fan(A(count): A) -> Result<Vec<B>> {
    Ok((0..count).map(B).collect())
}

/// Later branches finish first, and the second brings nothing.
async fn work(B(number): B) -> Result<Option<C>> {
    sleep(10 - number).await;
    Ok((number != 1).then_some(C(number)))
}

#[tokio::test(start_paused = true)]
async fn a_join_keeps_branch_order_and_fires_on_an_empty_list() {
    async fn join(all: Vec<C>) -> Result<Stop<Vec<u64>>> {
        Ok(Stop(all.iter().map(|c| c.0).collect()))
    }
    let workflow = Workflow::<A, Vec<u64>>::builder("w").step(fan).step(work).step(join).build().unwrap();
    for (count, expected) in [(4, vec![0, 2, 3]), (0, vec![])] {
        assert_eq!(Runner::new(workflow.clone()).run(A(count)).await.unwrap().done().unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_join_in_a_loop_gets_only_its_own_round() {
    async fn join(all: Vec<C>, A(count): A) -> Result<Either<A, Stop<usize>>> {
        Ok(if count < 5 { Either::Left(A(count + 1)) } else { Either::Right(Stop(all.len())) })
    }
    let workflow = Workflow::<A, usize>::builder("w").step(fan).step(work).step(join).build().unwrap();
    assert_eq!(Runner::new(workflow).run(A(0)).await.unwrap().done().unwrap(), 4);
}

#[tokio::test(start_paused = true)]
async fn fan_outs_nest_and_each_join_sees_its_own_branch() {
    async fn outer(_: Start) -> Result<Vec<A>> {
        Ok(vec![A(5), A(0), A(3)])
    }
    async fn inner_join(all: Vec<C>, A(count): A) -> Result<D> {
        Ok(D(count * 100 + all.iter().map(|c| c.0).sum::<u64>()))
    }
    async fn outer_join(all: Vec<D>) -> Result<Stop<Vec<u64>>> {
        Ok(Stop(all.iter().map(|d| d.0).collect()))
    }
    let workflow = Workflow::<Start, Vec<u64>>::builder("w")
        .step(outer)
        .step(fan)
        .step(work)
        .step(inner_join)
        .step(outer_join);
    assert_eq!(
        Runner::new(workflow.build().unwrap()).run(Start).await.unwrap().done().unwrap(),
        [509, 0, 302]
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_step_delays_only_what_depends_on_it() {
    async fn slow(_: UserMessage) -> Result<E> {
        sleep(100).await;
        Ok(E(0))
    }
    async fn quick(_: UserMessage) -> Result<B> {
        Ok(B(7))
    }
    async fn end(C(number): C, late: Option<E>, UserMessage(text): UserMessage) -> Result<Stop<String>> {
        Ok(Stop(format!("{number} {late:?} {text}")))
    }
    let workflow =
        Workflow::<UserMessage>::builder("w").step(slow).step(quick).step(work).step(end).build().unwrap();
    let began = Instant::now();
    assert_eq!(Runner::new(workflow).run("hi").await.unwrap().done().unwrap(), "7 None hi");
    assert_eq!(began.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_step_keeps_to_its_concurrency_and_its_cap() {
    async fn second(_: B) -> Result<C> {
        sleep(1).await;
        Ok(C(0))
    }
    async fn join(_: Vec<C>) -> Result<Stop> {
        Ok(Stop(()))
    }
    let workflow = Workflow::<A, ()>::builder("w")
        .step(fan)
        .step(second)
        .concurrency(2)
        .max_runs(6)
        .step(join)
        .build()
        .unwrap();
    let began = Instant::now();
    Runner::new(workflow.clone()).run(A(6)).await.unwrap().done().unwrap();
    assert_eq!(began.elapsed().as_secs(), 3);
    let capped = Runner::new(workflow).run(A(7)).await.unwrap();
    assert_eq!(capped.status(), Status::Limit);
    assert!(capped.reason().to_string().contains("step `second` has run 6 times"), "{capped:?}");
}

#[tokio::test(start_paused = true)]
async fn a_run_with_nothing_left_says_who_waits_for_what() {
    async fn join(_: [C; 3]) -> Result<D> {
        Ok(D(0))
    }
    async fn end(_: A, _: D) -> Result<Stop> {
        Ok(Stop(()))
    }
    let workflow = Workflow::<A, ()>::builder("w").step(fan).step(work).step(join).step(end).build().unwrap();
    let reason = Runner::new(workflow).run(A(3)).await.unwrap().reason();
    assert!(
        reason.to_string().ends_with("`end` waits for `D`; `join` waits for more `C` than its 2"),
        "{reason}"
    );
}

#[tokio::test(start_paused = true)]
async fn diamonds_in_a_loop_pair_the_events_of_one_round() {
    async fn quick(A(round): A) -> Result<B> {
        Ok(B(round))
    }
    async fn slow(A(round): A) -> Result<C> {
        sleep(5).await;
        Ok(C(round))
    }
    async fn inner(A(round): A, B(quick): B) -> Result<D> {
        assert_eq!(round, quick);
        sleep(round * 3).await;
        Ok(D(round))
    }
    async fn decide(C(slow): C, D(round): D) -> Result<Either<A, E>> {
        assert_eq!(slow, round);
        Ok(if round < 3 { Either::Left(A(round + 1)) } else { Either::Right(E(round)) })
    }
    async fn each(_: Start) -> Result<Vec<A>> {
        Ok(vec![A(0), A(2), A(7)])
    }
    async fn join(all: Vec<E>) -> Result<Stop<Vec<u64>>> {
        Ok(Stop(all.iter().map(|e| e.0).collect()))
    }
    let workflow = Workflow::<Start, Vec<u64>>::builder("w")
        .step(decide)
        .step(inner)
        .step(quick)
        .step(slow)
        .step(each)
        .step(join);
    assert_eq!(Runner::new(workflow.build().unwrap()).run(Start).await.unwrap().done().unwrap(), [3, 3, 7]);
}

#[tokio::test]
async fn fan_outs_that_would_lose_results_are_refused() {
    async fn one(_: Start) -> Result<Vec<A>> {
        Ok(vec![A(1)])
    }
    async fn other(_: Start) -> Result<Vec<B>> {
        Ok(vec![B(1)])
    }
    async fn cross(_: A, _: B) -> Result<C> {
        Ok(C(0))
    }
    async fn join(_: Vec<C>) -> Result<Stop> {
        Ok(Stop(()))
    }
    let builder = || Workflow::<Start, ()>::builder("w").step(one).step(join);
    let error = builder().step(fan).step(work).build().unwrap_err().to_string();
    assert!(error.contains("`join` gathers once for each `A`"), "{error}");
    let reason =
        Runner::new(builder().step(other).step(cross).build().unwrap()).run(Start).await.unwrap().reason();
    assert!(reason.to_string().contains("`cross` waits for `B`, which is in another fan-out"), "{reason}");
}
