#![doc = include_str!("../README.md")]

mod agent;
mod client;
mod exchange;
mod parts;

pub use agent::RemoteAgent;
pub use parts::convert_part;
