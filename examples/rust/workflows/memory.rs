//! Values, configuration and the displayer.

use consort::agent::data;
use consort::workflow::{
    BuildError, Dep, Displayer, Event, Result, RunValues, Start, Stop, ThreadValues, Workflow,
};

/// A start event of one's own: how many visits to count.
#[data]
#[derive(Event)]
pub struct Visits(pub u32);

#[data]
#[derive(Event)]
struct Opening(String);

struct Greeting(&'static str);

struct Shop {
    name: &'static str,
}

/// The thread's count grows with each run, and the run's starts again.
pub fn remembering() -> Result<Workflow<Visits, (u32, u32)>, BuildError> {
    async fn count(
        Visits(visits): Visits,
        mut thread: ThreadValues,
        mut run: RunValues,
    ) -> Result<Stop<(u32, u32)>> {
        let add = |count: u32| count + visits;
        Ok(Stop((thread.update("count", add)?, run.update("count", add)?)))
    }
    Workflow::builder("remembering").step(count).build()
}

/// One step has its own configuration, and the other the workflow's.
pub fn configured() -> Result<Workflow<Start>, BuildError> {
    async fn open(_: Start, greeting: Dep<Greeting>) -> Result<Opening> {
        Ok(Opening(greeting.0.0.into()))
    }
    async fn sign(Opening(opening): Opening, shop: Dep<Shop>) -> Result<Stop<String>> {
        Ok(Stop(format!("{opening} from {}", shop.name)))
    }
    Workflow::builder("configured")
        .provide(Shop { name: "Acme" })
        .step(open)
        .configure(Greeting("Hello"))
        .step(sign)
        .build()
}

/// What is displayed reaches observers, and steers nothing.
pub fn displaying() -> Result<Workflow<Start, ()>, BuildError> {
    async fn show(_: Start, display: Displayer) -> Result<Stop> {
        display.thought("Looking it up.");
        display.chunk("Here is the first part.");
        Ok(Stop(()))
    }
    Workflow::builder("displaying").step(show).build()
}
