#![doc = include_str!("../README.md")]

pub mod prelude;

#[cfg(feature = "a2a")]
pub use consort_a2a as a2a;
pub use consort_agent as agent;
#[cfg(feature = "sqlite")]
pub use consort_checkpoint as checkpoint;
pub use consort_core as core;
pub use consort_core::{Error, Result};
#[cfg(feature = "dispatch")]
pub use consort_dispatch as dispatch;
#[cfg(feature = "eval")]
pub use consort_eval as eval;
pub use consort_fanout as fanout;
pub use consort_handoff as handoff;
pub use consort_llm as llm;
#[cfg(feature = "mcp")]
pub use consort_mcp as mcp;
#[cfg(feature = "models")]
pub use consort_models as models;
#[cfg(feature = "openapi")]
pub use consort_openapi as openapi;
#[cfg(feature = "postgres")]
pub use consort_postgres as postgres;
#[cfg(feature = "server")]
pub use consort_server as server;
pub use consort_steps as steps;
#[cfg(feature = "team")]
pub use consort_team as team;
#[cfg(feature = "temporal")]
pub use consort_temporal as temporal;
pub use consort_turns as turns;
pub use consort_workflow as workflow;
