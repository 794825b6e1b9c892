//! Executing the tool calls of a model's reply.

mod approval;
mod batch;
mod direct;
mod events;
mod execution;
mod questions;
mod timeout;

pub(crate) use batch::{CallTarget, execute_batch};
pub use direct::call_tool;
pub(crate) use events::{create_text_result, read_tool_output};
pub use questions::{ToolQuestion, create_in_doubt_question};
pub use timeout::{CallTimer, TimerPause, call_with_timeout};
