//! The built binary, against a scripted OpenAI-compatible server on loopback. The tools are `sh`.

#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod attachments;
mod bad_input;
mod batch;
mod crash;
mod durable;
mod environment;
mod eval;
mod eval_inputs;
mod eval_outputs;
mod formats;
mod graph;
mod inspection;
mod job_examples;
mod limits;
mod mcp;
mod model_settings;
mod newcomer;
mod run;
mod score;
mod stored_features;
mod support;
mod team_settings;
mod threads;
#[cfg(feature = "otlp")]
mod traces;
