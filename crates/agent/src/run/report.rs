//! The result of a run. It is put together from notes in the journal, so it needs no agent to
//! read, and it covers all of a run however often that was resumed.

use consort_core::{Context, Error, EventData, History, Note, Question, Reason, Result, RunLog, Status};
use consort_llm::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::{read_all, read_reply, read_usage};
use super::notes::note_entry;
use crate::stored_names::note::{HANDOFF, PARTIAL, TURN};
use crate::stored_names::text::REJECTED;
use crate::{Entry, Failure, MemberOutput, Transfer};

/// The result of an agent's run, whatever its status. `consort run --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use = "the run may have failed; call `into_result`, or check `status`"]
pub struct Report {
    /// The thread's id.
    pub thread: String,
    /// How the run ended. One that was abandoned is `Cancelled`.
    pub status: Status,
    /// The condition, limit or kind of error that ended it.
    pub stop_reason: String,
    /// What went wrong, for a limit or a failure.
    pub error: Option<String>,
    /// The answer, if the run is done.
    pub output: Option<String>,
    /// The answer parsed, where it has a schema.
    pub data: Option<Value>,
    /// The finished turns of plain agents at any depth. Those that ran at once are in declared order.
    pub turns: Vec<Turn>,
    /// Text that had been streamed when a cancel or a failure cut its turn short.
    pub partial: Vec<Turn>,
    /// Each time that control was passed.
    pub handoffs: Vec<HandoffRecord>,
    /// Each member or subtask of the top team that answered.
    pub parts: Vec<MemberOutput>,
    /// Each member or subtask whose failure the team tolerated.
    pub failures: Vec<Failure>,
    /// The open questions.
    pub waiting: Vec<OpenQuestion>,
    /// What all its model calls used.
    pub usage: Usage,
}

/// What a plain agent said in one turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Turn {
    /// Its name.
    pub agent: String,
    /// Names from the top team down to it.
    pub path: Vec<String>,
    /// Its last message's text, which is often empty when it transfers.
    pub text: String,
}

/// One agent passed control to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HandoffRecord {
    /// Who had it.
    pub from: String,
    /// Who got it.
    pub to: String,
    /// Why.
    pub reason: String,
}

/// A question, with the agent that asks it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OpenQuestion {
    /// The agent's name.
    pub agent: String,
    /// The question.
    #[serde(flatten)]
    pub question: Question,
}

impl Report {
    /// The result of the thread's latest run.
    pub fn of(history: &History) -> Result<Self> {
        Self::of_run(
            history.thread(),
            history.runs().last().ok_or_else(|| Error::msg("the thread has no run"))?,
        )
    }

    /// The result of any one of a thread's runs.
    pub fn of_run(thread: &str, run: &RunLog) -> Result<Self> {
        let reply = read_reply(run)?.unwrap_or_default();
        let turns = |notes: Vec<Note<'_>>| notes.iter().map(Turn::of).collect::<Result<_>>();
        let open = |question: Question| OpenQuestion {
            agent: question.path.last().cloned().unwrap_or_default(),
            question,
        };
        let mut report = Self::bare(thread, run.status(), run.reason());
        report.stop_reason = reply.stop_reason.unwrap_or(report.stop_reason);
        Ok(Self {
            output: (run.status() == Status::Done).then_some(reply.text),
            data: reply.data,
            turns: turns(run.notes(TURN))?,
            partial: turns(run.latest_notes(PARTIAL))?,
            handoffs: read_all(run, HANDOFF)?,
            parts: reply.parts,
            failures: reply.failures,
            waiting: run.questions()?.into_iter().map(open).collect(),
            usage: read_usage(run)?,
            ..report
        })
    }

    /// The result of a run of which only the ending is known.
    pub fn bare(thread: &str, status: Status, reason: Option<&Reason>) -> Self {
        let (output, data, turns, partial, handoffs, parts, failures, waiting) = Default::default();
        Self {
            thread: thread.to_owned(),
            status: if status == Status::Abandoned { Status::Cancelled } else { status },
            stop_reason: reason.map_or("unfinished", |reason| &reason.code).to_owned(),
            error: reason.filter(|_| matches!(status, Status::Limit | Status::Failed)).map(Reason::to_string),
            output,
            data,
            turns,
            partial,
            handoffs,
            parts,
            failures,
            waiting,
            usage: Usage::NONE,
        }
    }

    /// Whether a guard rejected the run. Its `output` is then the explanation.
    pub fn is_rejected(&self) -> bool {
        self.status == Status::Done && self.stop_reason == REJECTED
    }

    /// Whether the run failed with `code`: an [`ErrorCode`](consort_core::ErrorCode), or a model's
    /// [`ErrorKind`](consort_llm::ErrorKind).
    pub fn has_error_code(&self, code: impl AsRef<str>) -> bool {
        self.status == Status::Failed && self.stop_reason == code.as_ref()
    }

    /// What the member or subtask with this id answered last.
    pub fn part(&self, id: &str) -> Option<&str> {
        self.parts.iter().rfind(|part| part.id == id).map(|part| &*part.output)
    }

    /// The names of those who took the turns.
    pub fn speakers(&self) -> Vec<&str> {
        self.turns.iter().map(|turn| &*turn.agent).collect()
    }
}

impl Turn {
    fn of(note: &Note<'_>) -> Result<Self> {
        let path = note.path().to_vec();
        Ok(Self { agent: path.last().cloned().unwrap_or_default(), path, text: note.read()? })
    }
}

impl HandoffRecord {
    /// Puts a handoff in the run's result and events, and returns it as an entry for the transcript.
    pub fn record(from: &str, transfer: Transfer, cx: &mut Context) -> Result<Entry> {
        let handoff =
            Self { from: from.to_owned(), to: transfer.to.clone(), reason: transfer.reason.clone() };
        cx.note(HANDOFF, &handoff)?;
        cx.send_event(|| EventData::Handoff {
            from: from.to_owned(),
            to: handoff.to.clone(),
            reason: handoff.reason.clone(),
        });
        let entry = Entry::Transferred { from: handoff.from, transfer };
        note_entry(cx, &entry).map(|()| entry)
    }
}
