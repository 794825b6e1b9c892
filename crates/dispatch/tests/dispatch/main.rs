//! Several dispatchers on one store in memory, with tokio's clock paused.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod cluster;
mod faulty_store;
mod recovery;
mod simulation;
mod support;
