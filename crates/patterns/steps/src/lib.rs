#![doc = include_str!("../README.md")]

mod action;
mod builder;
mod for_each;
mod node;
mod scope;
mod step;
mod team;

pub use builder::StepGraph;
pub use consort_core::END;
pub use scope::{Scope, StepResult};
pub use step::Step;
