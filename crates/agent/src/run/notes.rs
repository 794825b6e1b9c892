//! Writes the notes that a run's report and its conversation are later read from.

use std::borrow::Cow;

use consort_core::{Context, Reporter, Result};
use consort_llm::ToolCall;

use crate::stored_names::note::{ENTRY, NOT_RUN, PARTIAL, RAN, REPLY, RETRY, TURN};
use crate::{Entry, Reply};

/// An extension that marks work which the other members must not see.
pub(crate) struct PrivateWork;

pub(crate) fn note_turn(cx: &mut Context, text: &str) -> Result<()> {
    cx.note(TURN, &text)
}

/// Entries are noted as they happen, so that the conversation can continue from them if the run never finishes.
pub(crate) fn note_entry(cx: &mut Context, entry: &Entry) -> Result<()> {
    write_entry_note(cx, ENTRY, entry)
}

/// `entry` stands for a call's result if the same context writes neither a `RAN` note nor a result later.
pub(crate) fn note_not_run(cx: &mut Context, entry: &Entry) -> Result<()> {
    write_entry_note(cx, NOT_RUN, entry)
}

/// Notes a turn after the agent has returned, and its context has been dropped.
pub(crate) fn note_final_turn(
    reporter: &Reporter,
    entry: &Entry,
    text: &str,
    is_private: bool,
) -> Result<()> {
    if let Some(entry) = apply_visibility(entry, is_private) {
        reporter.write_final_note(ENTRY, &entry)?;
    }
    reporter.write_final_note(TURN, &text)
}

pub(crate) fn note_tool_run(cx: &mut Context, call: &ToolCall) -> Result<()> {
    cx.note(RAN, call)
}

fn write_entry_note(cx: &mut Context, kind: &str, entry: &Entry) -> Result<()> {
    apply_visibility(entry, cx.extension::<PrivateWork>().is_some())
        .map_or(Ok(()), |entry| cx.note(kind, &entry))
}

fn apply_visibility(entry: &Entry, is_private: bool) -> Option<Cow<'_, Entry>> {
    match entry {
        _ if !is_private => Some(Cow::Borrowed(entry)),
        Entry::Said { agent, .. } => {
            Some(Cow::Owned(Entry::aside(agent, vec![entry.clone()], String::new())))
        }
        _ => None,
    }
}

pub(crate) fn note_reply(cx: &mut Context, reply: &Reply) -> Result<()> {
    cx.note(REPLY, reply)
}

pub(crate) fn log_partial(reporter: &Reporter, text: &str) -> Result<()> {
    reporter.log(PARTIAL, &text)
}

/// Logs why a model call is made again.
pub(crate) fn log_retry(reporter: &Reporter, cause: &str) -> Result<()> {
    reporter.log(RETRY, &cause)
}
