//! The `Agent` trait, what an agent is given and returns, and the handle that calls one.

mod function;
mod handle;
mod input;
mod interface;
mod reply;
pub(crate) mod target;

pub use function::{from_fn, record_turn};
pub use handle::AgentHandle;
pub use input::{FollowUp, Input, ReplyMode};
pub use interface::Agent;
pub use reply::{Failure, MemberOutput, Reply};
pub use target::{Assignment, HandoffTarget};
