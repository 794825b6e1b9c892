//! Compiles a graph's definition, and executes its steps.

pub(super) mod compile;
pub(super) mod compiled;
pub(super) mod definition;
pub(super) mod edges;
mod joins;
mod node;
mod parallel;
pub(super) mod position;
mod routing;
mod steps;
mod task;
