//! What subscribers see of a run while it executes.

mod data;
mod stream;

pub use data::{Event, EventData, MessageId, NodeUpdate, TurnId};
pub use stream::Events;
pub(crate) use stream::{EventSender, Subscription};
