//! The counter and the fan-out of [`graphs`](crate::graphs), as typed-event workflows.

use consort_workflow::{BuildError, Dep, Either, Event, Result, Stop, Workflow};
use serde::{Deserialize, Serialize};

/// How far a counter has come, or which task of a fan-out this is.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
pub struct Tick(pub usize);

/// How many tasks to fan out to.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
pub struct Tasks(pub usize);

#[derive(Event, Clone, Serialize, Deserialize)]
struct Done(usize);

/// One step counts from its start event to `steps`.
pub fn counter(steps: usize) -> Result<Workflow<Tick, usize>, BuildError> {
    async fn count(Tick(count): Tick, steps: Dep<usize>) -> Result<Either<Tick, Stop<usize>>> {
        Ok(if count + 1 < *steps { Either::Left(Tick(count + 1)) } else { Either::Right(Stop(count + 1)) })
    }
    Workflow::builder("counter").provide(steps).step(count).max_runs(steps as u64).build()
}

/// One step fans out to `tasks` executions of another, and a join counts the results that are in order.
pub fn fan_out(tasks: usize) -> Result<Workflow<Tasks, usize>, BuildError> {
    async fn fan(Tasks(tasks): Tasks) -> Result<Vec<Tick>> {
        Ok((0..tasks).map(Tick).collect())
    }
    async fn work(Tick(task): Tick) -> Result<Done> {
        Ok(Done(task))
    }
    async fn join(results: Vec<Done>) -> Result<Stop<usize>> {
        Ok(Stop(results.iter().zip(0..).filter(|(Done(task), place)| task == place).count()))
    }
    Workflow::builder("fan_out").step(fan).step(work).max_runs(tasks.max(1) as u64).step(join).build()
}
