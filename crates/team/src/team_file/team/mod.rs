//! `team:`, and the teams nested in it.

mod fanout;
mod graph;
mod handoff;
mod keys;
mod member;
mod reader;
mod stop_when;
mod turns;

pub(super) use keys::MEMBER;
pub(super) use member::read_member;
pub(super) use reader::AgentResolver;
