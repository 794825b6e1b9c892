//! The ways to use typed-event workflows, one short function each.

pub mod flow;
pub mod memory;
pub mod models;
