//! Seeded property tests: however a run is interrupted, it ends as an unbroken run does.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod environment;
mod graphs;
mod nesting;
mod teams;
