//! Lines, branches, loops, fan-outs and joins.

use consort::agent::data;
use consort::workflow::{
    BuildError, Collected, Context, Dep, Either, Event, Result, RunValues, Start, Stop, UserMessage, Workflow,
};

#[data]
#[derive(Event)]
struct Text(String);
#[data]
#[derive(Event)]
struct Heads;
#[data]
#[derive(Event)]
struct Tails;
#[data]
#[derive(Event)]
struct Round;
#[data]
#[derive(Event)]
struct Worked;
#[data]
#[derive(Event)]
struct Number(usize);
#[data]
#[derive(Event)]
struct Square(usize);

/// One step's event is the next one's parameter.
pub fn linear() -> Result<Workflow, BuildError> {
    async fn trim(UserMessage(message): UserMessage) -> Result<Text> {
        Ok(Text(message.trim().into()))
    }
    async fn shout(Text(text): Text) -> Result<Stop<String>> {
        Ok(Stop(text.to_uppercase()))
    }
    Workflow::builder("linear").step(trim).step(shout).build()
}

/// A step returns one of two events, and another takes either.
pub fn branching() -> Result<Workflow<Start, bool>, BuildError> {
    async fn toss(_: Start, mut cx: Context) -> Result<Either<Heads, Tails>> {
        Ok(
            if cx.remember("coin", || {
                std::time::UNIX_EPOCH.elapsed().is_ok_and(|time| time.as_micros() % 2 == 0)
            })? {
                Either::Left(Heads)
            } else {
                Either::Right(Tails)
            },
        )
    }
    async fn call(side: Either<Heads, Tails>) -> Result<Stop<bool>> {
        Ok(Stop(matches!(side, Either::Left(Heads))))
    }
    Workflow::builder("branching").step(toss).step(call).build()
}

/// A step sends the flow back, and `max_runs` is the safety net.
pub fn looping(rounds: u32) -> Result<Workflow<Start, u32>, BuildError> {
    async fn work(_: Either<Start, Round>) -> Result<Worked> {
        Ok(Worked)
    }
    async fn decide(_: Worked, rounds: Dep<u32>, mut run: RunValues) -> Result<Either<Round, Stop<u32>>> {
        let done = run.update("rounds", |done: u32| done + 1)?;
        Ok(if done < *rounds { Either::Left(Round) } else { Either::Right(Stop(done)) })
    }
    Workflow::builder("looping").provide(rounds).step(work).max_runs(10).step(decide).build()
}

async fn count_to(_: Start, count: Dep<usize>) -> Result<Vec<Number>> {
    Ok((1..=*count).map(Number).collect())
}

async fn square(Number(number): Number) -> Result<Square> {
    Ok(Square(number * number))
}

/// A list fans out, and an array gathers a fixed number.
pub fn fixed_join() -> Result<Workflow<Start, [usize; 5]>, BuildError> {
    async fn gather(squares: [Square; 5]) -> Result<Stop<[usize; 5]>> {
        Ok(Stop(squares.map(|square| square.0)))
    }
    Workflow::builder("fixed_join").provide(5usize).step(count_to).step(square).step(gather).build()
}

/// A join waits until its precondition holds.
pub fn precondition(count: usize) -> Result<Workflow<Start, usize>, BuildError> {
    async fn sum(Collected(squares): Collected<Square>) -> Result<Stop<usize>> {
        Ok(Stop(squares.iter().map(|square| square.0).sum()))
    }
    let enough = move |squares: &[Square]| squares.len() == count;
    Workflow::builder("precondition")
        .provide(count)
        .step(count_to)
        .step(square)
        .step(sum)
        .until(enough)
        .build()
}
