//! Each protocol, as an adapter over the dispatcher.

pub(crate) mod a2a;
pub(crate) mod ag_ui;
pub(crate) mod caller;
mod ending;
mod messages;
pub(crate) mod monitoring;
pub(crate) mod openai;
pub(crate) mod operator;
mod run_stream;
