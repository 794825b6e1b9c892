//! An agent as the program of a thread: its input, the notes that it writes, its result and its spans.

mod activity;
mod history;
pub(crate) mod notes;
mod program;
mod report;
mod result;
pub(crate) mod spans;
mod task;

pub(crate) use activity::list_measured_calls;
pub use activity::{Activity, ToolUse};
pub use report::{HandoffRecord, OpenQuestion, Report, Turn};
pub use result::{Completion, RunFailure};
pub use task::Task;
