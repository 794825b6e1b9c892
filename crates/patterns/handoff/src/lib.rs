#![doc = include_str!("../README.md")]

mod connections;
mod handoff;
mod hierarchy;
mod relay;
mod router;
mod swarm;

pub use handoff::Handoff;
pub use hierarchy::{Hierarchy, Tree};
pub use router::Router;
pub use swarm::Swarm;
