//! Consort against real servers and official clients, all on loopback. `cargo xtask ci --services`
//! installs them and runs this. One that is missing is a failure.

#![expect(clippy::panic, clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod cluster;
mod cluster_crash;
mod mcp;
mod models;
mod page;
mod postgres;
mod postgres_connections;
mod postgres_faults;
mod process;
mod protocols;
mod proxy;
mod remote_agents;
mod report;
mod serving;
mod serving_operations;
#[path = "../cli/stored_features.rs"]
mod stored_features;
#[path = "../cli/support.rs"]
mod support;
mod temporal_faults;
mod webhooks;
mod weights;
mod wire;
