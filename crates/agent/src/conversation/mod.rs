//! A conversation, how it is rendered for one model, and how it is shortened to fit a context window.

pub(crate) mod compaction;
mod entry;
mod segment;
mod speakers;
pub(crate) mod transcript;
mod view;

pub use compaction::{Compaction, RejectOversizedTask, truncate_with_notice};
pub use entry::{Entry, Transfer};
pub use transcript::Transcript;
