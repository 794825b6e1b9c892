#![doc = include_str!("../README.md")]

mod api;
mod http;
mod server;
mod ui;
mod webhook;

pub use consort_dispatch::{LogRecord, TeamRegistry};
pub use http::Listening;
pub use server::{Limits, Server, Service};
pub use webhook::Webhook;
