//! Team files. Each top-level key has a module of its own.

mod agents;
pub(crate) mod budget;
mod file;
mod guard;
mod instructions;
pub(crate) mod keys;
mod mcp;
pub(crate) mod models;
mod openapi;
mod policy;
mod remote;
mod team;
mod tools;

pub(crate) use file::LoadOptions;
pub use file::TeamFile;
