//! The append-only journal of a thread. `docs/format.md` describes what is stored.

mod digest;
mod encoding_error;
mod history;
mod index;
mod metrics;
mod msgpack;
pub(crate) mod path;
mod payload;
mod pending;
mod read;
mod record;
mod run_log;
mod slots;
mod texts;
mod values;
mod writer;

pub(crate) use digest::Digest;
pub(crate) use history::create_missing_error;
pub use history::{History, Step};
pub use index::IndexUpdate;
pub(crate) use index::format_context_term;
pub use metrics::{CallKind, CallMetrics};
pub(crate) use payload::ItemType;
pub use payload::Payload;
pub(crate) use read::scan;
pub(crate) use record::{Body, FORMAT, Head, Labels, MapBody, Record};
pub use record::{ForkOrigin, Lifetime};
pub use run_log::{AnsweredQuestion, Note, Past, RunLog};
pub(crate) use slots::{Slot, Slots};
pub(crate) use values::Values;
pub(crate) use writer::Journal;

/// Milliseconds since the Unix epoch.
pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
