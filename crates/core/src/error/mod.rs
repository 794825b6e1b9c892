//! Errors: of work inside a run, of a request to start one, and of building a program.

mod build_error;
mod code;
mod run_error;
mod work_error;

pub use build_error::BuildError;
pub use code::ErrorCode;
pub use run_error::RunError;
pub use work_error::{Error, Halt, Reason, Result};
