#![doc = include_str!("../README.md")]

mod error;
#[cfg(feature = "http-client")]
pub mod http;
mod media;
mod message;
mod model;
#[cfg(feature = "http")]
pub mod providers;
mod redactor;
mod request;
mod schema;
#[cfg(feature = "testing")]
pub mod testing;
pub mod trace;
mod variables;
mod wrappers;

pub use error::{ErrorKind, ModelError};
pub use media::{AttachmentSupport, Media};
pub use message::{Message, Part, Role, ToolCall, ToolResult};
pub use model::{ChatModel, Finish, Observer, Progress, Response, Usage};
pub use redactor::Redactor;
pub use request::{Request, Sampling, ToolChoice, ToolSpec};
pub use schema::{InvalidSchema, Schema};
pub use variables::expand_variables;
#[cfg(feature = "cache")]
pub use wrappers::cache::Cached;
pub use wrappers::fallback::Fallback;
pub use wrappers::idle::{IdleTimeout, Patience};
pub use wrappers::limits::Limited;
pub use wrappers::price::{Price, Priced};
pub use wrappers::retry::Retrying;
pub use wrappers::think::ThinkTags;
