#![doc = include_str!("../README.md")]

// So that `derive(Event)` works here too.
extern crate self as consort_workflow;

mod builder;
mod dispatch;
mod events;
mod injected;
mod inputs;
mod outputs;
mod paths;
mod step;
mod wiring;
mod workflow;

pub use builder::WorkflowBuilder;
pub use consort_agent::Dep;
pub use consort_core::{BuildError, Context, Error, Result, Runner};
pub use consort_macros::Event;
pub use events::{Accepted, Either, Event, Rejected, Start, Stop, UserMessage};
pub use injected::{Conversation, Displayer, RunValues, ThreadValues, Values};
pub use inputs::{Collected, OneEvent, StepInput};
pub use outputs::StepOutput;
pub use step::Step;
pub use workflow::Workflow;
