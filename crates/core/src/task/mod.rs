//! Concurrent work inside a run.

mod group;
mod panics;
mod race;

pub use group::TaskGroup;
pub use panics::Work;
pub(crate) use panics::{PanicSafeWork, catch_panic, catch_panic_async, flatten_panic};
pub use race::Race;
