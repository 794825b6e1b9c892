//! What multi-agent patterns are made of.
//!
//! A pattern checks its members with a [`Team`], wires them into a graph over a [`Session`], and
//! gets an agent back. The graph runtime does the rest, so the result nests in any other pattern.

mod rules;
pub(crate) mod sequence;
mod session;
pub(crate) mod stop;
mod team;
mod words;

pub use rules::Rules;
pub use session::{Session, SessionUpdate};
pub use team::{Team, join_public_descriptions, report_team_end};
pub use words::has_word;

pub use crate::tool_call::call_tool;
