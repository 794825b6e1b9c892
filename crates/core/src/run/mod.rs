//! Starting, resuming and replaying the runs of a thread.

mod execution;
mod handle;
mod prepare;
mod program;
mod replay;
mod runner;
mod thread_binding;

pub use handle::RunHandle;
pub use program::Program;
pub use replay::replay;
pub use runner::{Providable, Runner};

pub use crate::context::Divergence;
