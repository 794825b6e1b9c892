//! Graphs: nodes that update a typed state, in steps.

mod builder;
mod command;
mod edit;
mod engine;
mod fold;
mod invoke;
mod program;
mod retry;
mod state;

pub use builder::GraphBuilder;
pub use command::Command;
pub use edit::GraphProgress;
pub use invoke::Graph;
pub use retry::Retry;
pub use state::{Change, State};
