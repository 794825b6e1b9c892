#![doc = include_str!("../README.md")]

mod builder;
mod document;
mod encoding;
mod operation;
mod request;
mod schema;
mod tool;

pub use builder::{OpenApi, OpenApiTools};
pub use document::InvalidDocument;
pub use tool::OpenApiTool;
