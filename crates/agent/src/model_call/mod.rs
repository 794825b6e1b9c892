//! One model call as an effect: budgeted, streamed, validated and recorded.

mod caller;
mod live_call;
pub(crate) mod request_log;
mod streaming;
mod validation;

pub(crate) use caller::ModelCaller;
pub use caller::{call_model, call_model_checked};
pub(crate) use live_call::RecordedReply;
pub(crate) use streaming::StreamMode;
pub(crate) use validation::{Defect, Validator, find_written_call};
