//! Reads a thread's notes back as its conversation, its replies and its usage.

use consort_core::{Note, Result, RunLog, Status};
use consort_llm::{Message, Usage};

use crate::stored_names::note::{ENTRY, NOT_RUN, RAN, REPLY, USAGE};
use crate::stored_names::text::{GUARD_OWNER, REJECTED, WITHHELD};
use crate::{Entry, Failure, Reply, Task, Transcript};

impl Transcript {
    /// The conversation that these runs of an agent's thread hold. What an unfinished run did is in it too.
    pub fn of(runs: &[RunLog]) -> Result<Self> {
        let mut entries = Vec::new();
        for run in runs {
            let task = run.input::<Task>()?.into_entries();
            match read_reply(run)? {
                // Kept from every model, or the next message could simply point back at it.
                Some(Reply { text, stop_reason: Some(reason), .. })
                    if reason == REJECTED && text != WITHHELD =>
                {
                    entries.push(Entry::aside(
                        GUARD_OWNER,
                        task.chain([Entry::said(GUARD_OWNER, Message::assistant(text))]).collect(),
                        String::new(),
                    ));
                    entries.extend(read_noted_entries(run)?);
                }
                Some(Reply { text, stop_reason: Some(reason), .. }) if reason == REJECTED => {
                    entries.extend(task.chain(read_noted_entries(run)?).chain([Entry::aside(
                        GUARD_OWNER,
                        Vec::new(),
                        text,
                    )]));
                }
                Some(reply) => {
                    let unfinished = read_failed_member_entries(run, &reply.failures)?;
                    entries.extend(task.chain(unfinished).chain(reply.entries));
                }
                None => entries.extend(task.chain(read_noted_entries(run)?)),
            }
        }
        Ok(entries.into_iter().collect())
    }
}

pub(super) fn read_usage(run: &RunLog) -> Result<Usage> {
    run.notes(USAGE).iter().map(Note::read::<Usage>).sum()
}

pub(super) fn read_reply(run: &RunLog) -> Result<Option<Reply>> {
    if let Some(explanation) = run.get_rejection() {
        return Ok(Some(Reply { stop_reason: Some(REJECTED.to_owned()), ..explanation.into() }));
    }
    run.notes(REPLY).last().filter(|_| run.status() == Status::Done).map(Note::read).transpose()
}

pub(super) fn read_noted_entries(run: &RunLog) -> Result<Vec<Entry>> {
    let notes = run.notes_among(&[ENTRY, NOT_RUN, RAN]);
    let is_entry = |(index, note): &(usize, &Note<'_>)| match note.kind() {
        NOT_RUN => !notes.get(index + 1).is_some_and(|next| next.is_sibling_of(note)),
        kind => kind == ENTRY,
    };
    notes.iter().enumerate().filter(is_entry).map(|(_, note)| note.read()).collect()
}

/// What members did before they failed. Their turns are in no reply, but their tools may have acted.
pub(super) fn read_failed_member_entries(run: &RunLog, failures: &[Failure]) -> Result<Vec<Entry>> {
    // Subtasks start fresh, so only a member's own turn counts.
    let members: Vec<_> = failures.iter().filter(|failure| failure.id == failure.agent).collect();
    let notes = if members.is_empty() { Vec::new() } else { run.notes(ENTRY) };
    let is_theirs = |note: &&Note<'_>| members.iter().any(|failure| note.path().contains(&failure.agent));
    notes.iter().filter(is_theirs).map(Note::read).collect()
}

pub(super) fn read_all<T: serde::de::DeserializeOwned>(run: &RunLog, kind: &str) -> Result<Vec<T>> {
    run.notes(kind).iter().map(Note::read).collect()
}
