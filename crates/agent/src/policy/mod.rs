//! What limits or inspects a run: budgets, guards and hooks.

pub(crate) mod budget;
mod guard;
pub(crate) mod hook;
mod interceptor;
mod runner;

pub use budget::{Budget, Meter, Reservation};
pub use guard::{Guard, GuardDecision};
pub use hook::{Caller, Hook, Hooks};
pub use interceptor::{Interceptor, find_interceptor};
pub use runner::{RunnerPolicy, UseHookInsteadOfProvide};
