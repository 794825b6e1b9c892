//! What a tool is: a function, a command or an agent.

mod agent;
mod ask_user;
mod client;
mod command;
mod dependency;
mod function;
mod interface;
mod policy;
mod process;
mod workspace;

pub use agent::AgentTool;
pub(crate) use agent::CallerTranscript;
pub use ask_user::{AskUser, create_input_question};
pub use client::ClientTool;
pub(crate) use client::{CallId, ClientTools};
pub use command::CommandTool;
pub use dependency::Dep;
pub use function::{FnTool, ToolReturn, run_blocking};
pub use interface::{Tool, ToolError, ToolInput, Toolset};
pub use policy::ToolPolicy;
pub use process::{CommandLine, Process};
pub use workspace::Workspace;
