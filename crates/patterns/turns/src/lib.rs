#![doc = include_str!("../README.md")]

mod blackboard;
mod manual;
mod random;
mod round_robin;
mod supervisor;
mod table;

pub use blackboard::Blackboard;
pub use manual::Manual;
pub use random::Random;
pub use round_robin::RoundRobin;
pub use supervisor::Supervisor;
