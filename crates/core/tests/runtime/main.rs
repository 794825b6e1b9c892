//! The graph runtime, through its public API.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod building;
mod crashes;
mod drawing;
mod edits;
mod effects;
mod identity;
mod joins;
mod nesting;
mod questions;
mod schema_changes;
mod state;
mod stopping;
mod stored_values;
mod support;
mod threads;
mod timers;
