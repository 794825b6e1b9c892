//! For testing stores, and programs whose store fails.

pub mod conformance;
mod failing;
mod inbox_conformance;
mod query_conformance;

pub use failing::{FailingStore, Fault};
