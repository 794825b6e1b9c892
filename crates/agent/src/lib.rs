#![doc = include_str!("../README.md")]

mod agent;
mod conversation;
pub mod inspect;
mod llm_agent;
mod model_call;
pub mod pattern;
mod policy;
mod run;
mod stored_names;
mod tool;
mod tool_call;

pub use agent::{
    Agent, AgentHandle, Assignment, Failure, FollowUp, HandoffTarget, Input, MemberOutput, Reply, ReplyMode,
    from_fn, record_turn,
};
pub use consort_core::{
    Answer, BuildError, Context, Error, Question, Responder, Result, RunError, Runner, Status,
};
pub use consort_macros::{data, tool};
pub use conversation::{Compaction, Entry, RejectOversizedTask, Transcript, Transfer, truncate_with_notice};
pub use llm_agent::{LlmAgent, PromptScope};
pub use model_call::{call_model, call_model_checked};
pub use pattern::sequence::Sequence;
pub use pattern::stop::StopWhen;
pub use policy::{
    Budget, Caller, Guard, GuardDecision, Hook, Hooks, Interceptor, Meter, Reservation, RunnerPolicy,
    UseHookInsteadOfProvide, find_interceptor,
};
pub use run::{Activity, Completion, HandoffRecord, OpenQuestion, Report, RunFailure, Task, ToolUse, Turn};
pub use tool::{
    AgentTool, AskUser, ClientTool, CommandLine, CommandTool, Dep, FnTool, Process, Tool, ToolError,
    ToolInput, ToolPolicy, ToolReturn, Toolset, Workspace, create_input_question, run_blocking,
};
pub use tool_call::{CallTimer, TimerPause, ToolQuestion, call_with_timeout, create_in_doubt_question};
/// The versions that arguments and outputs are described and parsed with.
pub use {schemars, serde};
