//! The workloads that `consort-bench` and the criterion benchmarks time. They use only the public API.

pub mod graphs;
pub mod measure;
pub mod messages;
pub mod workflows;
