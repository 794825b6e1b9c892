//! What running code can do: effects, questions, values, timers, events and concurrent children.

mod action;
mod ask;
mod effect;
mod extensions;
mod handle;
mod identity;
mod replay_state;
mod reporter;
mod run_state;
mod scope;
mod timers;
mod values;

pub use action::Attempt;
pub(crate) use extensions::{Extensions, Singletons};
pub use handle::Context;
pub use replay_state::Divergence;
pub(crate) use replay_state::Replay;
pub use reporter::Reporter;
pub(crate) use run_state::Run;
pub(crate) use scope::{Frame, Scope, TaskId};
pub use timers::Selected;
