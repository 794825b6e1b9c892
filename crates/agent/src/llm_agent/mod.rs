//! The plain agent: a model, its instructions and its tools.

mod available_tools;
mod builder;
mod config;
mod instructions;
mod request_builder;
mod summary;
mod transfer_phrases;
mod turn;

pub use builder::LlmAgent;
pub use instructions::PromptScope;
