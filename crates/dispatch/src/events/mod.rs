//! Events: kept in memory, read by subscribers, and relayed to the processes that ask for them.

mod buffer;
pub(crate) mod relay;
mod subscription;
mod user_view;

pub use buffer::NumberedEvent;
pub(crate) use buffer::{EventBuffer, EventSource};
pub use subscription::Subscription;
pub use user_view::TextChunk;
pub(crate) use user_view::{ShownText, is_visible_to_user};
