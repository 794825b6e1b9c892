//! The library as an application uses it, through the prelude.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod events;
mod guards;
mod hooks;
mod identity;
mod requests;
mod results;
mod runners;
mod support;
mod tools;
