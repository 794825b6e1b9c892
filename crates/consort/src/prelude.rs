//! What most programs need: `use consort::prelude::*;`.

pub use async_trait::async_trait;
pub use consort_agent::{
    Agent, AgentHandle, AgentTool, AskUser, Budget, Caller, Completion, Dep, FnTool, Guard, Hook, Input,
    LlmAgent, Reply, Report, RunFailure, RunnerPolicy, Sequence, StopWhen, Tool, ToolError, ToolPolicy, data,
    from_fn, tool,
};
#[cfg(feature = "sqlite")]
pub use consort_checkpoint::Sqlite;
pub use consort_core::{
    Answer, Attempt, Command, Context, END, Error, EventData, Graph, Outcome, Question, Responder, Result,
    Runner, State, Status,
};
pub use consort_fanout::{Ensemble, MapReduce, Merge, Parallel, Split};
pub use consort_handoff::{Handoff, Hierarchy, Router, Swarm, Tree};
pub use consort_llm::{ChatModel, Message, Request, Schema, ToolChoice};
#[cfg(feature = "models")]
pub use consort_models::{ModelBuilder, build_built_in_model, build_model};
pub use consort_steps::{Step, StepGraph};
#[cfg(feature = "team")]
pub use consort_team::TeamFile;
pub use consort_turns::{Blackboard, Manual, Random, RoundRobin, Supervisor};
pub use consort_workflow::{Accepted, Displayer, Either, Event, Rejected, Stop, UserMessage, Workflow};
pub use serde_json::{Value, json};
