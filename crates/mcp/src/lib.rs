#![doc = include_str!("../README.md")]

mod connection;
mod content;
mod diagnostics;
mod elicitation;
mod listing;
mod offer;
mod server;
mod startup;
mod tool;

pub use offer::offer;
pub use server::{McpServer, Selection};

const MAX_MESSAGE_BYTES: usize = 64 << 20;
