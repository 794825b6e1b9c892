#![doc = include_str!("../README.md")]

mod chunks;
mod ensemble;
mod map_reduce;
mod parallel;
mod reduce;
mod split;

pub use ensemble::{Ensemble, Merge};
pub use map_reduce::MapReduce;
pub use parallel::Parallel;
pub use split::Split;
