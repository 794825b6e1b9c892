//! One run of a thread, read back.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Body, CallMetrics, Head, Labels, Record};
use crate::{Answer, Question, Reason, Result, RunError, Status};

/// One run of a thread, however many times it was resumed.
#[derive(Clone, Debug)]
pub struct RunLog {
    /// From the run's `Started` record on.
    pub(crate) records: Vec<Record>,
    /// That record's index in the thread.
    pub(super) first: usize,
}

/// What [`Context::note`](crate::Context::note) or [`Reporter::log`](crate::Reporter::log) wrote.
#[derive(Clone, Copy, Debug)]
pub struct Note<'a> {
    kind: &'a str,
    path: &'a [String],
    order: &'a [u64],
    body: &'a Body,
    call: Option<&'a [u8]>,
}

/// A question that a run has asked, with its answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AnsweredQuestion {
    /// The question.
    pub question: Question,
    /// The answer.
    pub answer: Value,
    /// When it was answered.
    pub time: SystemTime,
}

/// What a thread holds when a run begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Past<'a> {
    /// The runs before this one, oldest first.
    pub earlier: &'a [RunLog],
    /// This run so far, if it is being resumed.
    pub current: Option<&'a RunLog>,
    /// See [`Program::encode_defaults`](crate::Program::encode_defaults).
    pub(crate) defaults: Option<&'a [u8]>,
}

impl<'a> Past<'a> {
    pub(crate) fn for_resume(earlier: &'a [RunLog], current: &'a RunLog) -> Self {
        let defaults = match &current.records[0].head {
            Head::Started { defaults: Some(defaults), .. } => Some(&defaults[..]),
            _ => None,
        };
        Self { earlier, current: Some(current), defaults }
    }
}

impl RunLog {
    /// The shape that it began with, as JSON.
    pub(crate) fn get_shape_json(&self) -> &str {
        if let Head::Started { shape, .. } = &self.records[0].head { shape } else { "{}" }
    }

    /// Whether it began in format 2 or later.
    pub(crate) fn has_content_keys(&self) -> bool {
        matches!(self.records[0].head, Head::Started { format: 2.., .. })
    }

    /// The recorded value of the effect with this [path](crate::Divergence::recorded_effect).
    pub fn read_effect<T: DeserializeOwned>(&self, effect_path: &str) -> Result<Option<T>> {
        let is_effect =
            |record: &&Record| matches!(&record.head, Head::Effect { path, .. } if path == effect_path);
        self.records.iter().rfind(is_effect).map(|record| record.body.read()).transpose()
    }

    /// The questions that have been answered, in that order.
    pub fn list_answered_questions(&self) -> Result<Vec<AnsweredQuestion>> {
        let (mut asked, mut time, mut answered) = (HashMap::new(), UNIX_EPOCH, Vec::new());
        for Record { head, body } in &self.records {
            match head {
                Head::Asked { id } => _ = asked.insert(id, body),
                Head::Resumed { at, .. } => {
                    time = UNIX_EPOCH.checked_add(Duration::from_millis(*at)).unwrap_or(time)
                }
                Head::Answered { id } if let Some(question) = asked.get(id) => {
                    answered.push(AnsweredQuestion {
                        question: question.read()?,
                        answer: body.read()?,
                        time,
                    });
                }
                _ => {}
            }
        }
        Ok(answered)
    }

    /// What the run was started with.
    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        self.records[0].body.read()
    }

    /// Its status.
    pub fn status(&self) -> Status {
        self.stop().map_or(Status::Running, |(status, ..)| status)
    }

    /// What stopped it, unless it is [`Running`](Status::Running).
    pub fn reason(&self) -> Option<&Reason> {
        self.stop().map(|(_, reason, _)| reason)
    }

    /// The explanation, if it was [rejected](crate::Context::reject).
    pub fn get_rejection(&self) -> Option<&str> {
        let (status, reason, _) = self.stop()?;
        (status == Status::Done && reason.code == crate::stored_names::REJECTED).then_some(&*reason.message)
    }

    /// How often it has been resumed since it last recorded any progress or stopped.
    pub fn count_resumes_without_progress(&self) -> usize {
        let is_progress =
            |head: &Head| matches!(head, Head::Effect { .. } | Head::Step { .. } | Head::Stopped { .. });
        self.heads()
            .rev()
            .take_while(|head| !is_progress(head))
            .filter(|head| matches!(head, Head::Resumed { .. }))
            .count()
    }

    /// Pairs each answer with the id of its open question, as [`Runner::answer`](crate::Runner::answer) would.
    pub fn check_answers(&self, answers: Vec<Answer>) -> Result<Vec<(String, Value)>, RunError> {
        crate::question::match_answers(&self.questions()?, answers)
    }

    /// When it stopped, unless it is [`Running`](Status::Running).
    pub fn get_stop_time(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.stop()?.2))
    }

    /// When it first stopped to wait for the question with this id.
    pub fn get_question_time(&self, question_id: &str) -> Option<SystemTime> {
        self.records.iter().find_map(|record| match &record.head {
            Head::Stopped { at, waiting, .. } if waiting.iter().any(|id| id == question_id) => {
                UNIX_EPOCH.checked_add(Duration::from_millis(*at))
            }
            _ => None,
        })
    }

    /// The latest value that [`Runner::label`](crate::Runner::label) gave this key.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.list_label_values(key).next()
    }

    /// The value of this label at each start or resume that had one, latest first.
    pub fn list_label_values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.heads().rev().filter_map(move |head| labels(head)?.get(key)).map(String::as_str)
    }

    /// The questions that can be answered now.
    pub fn questions(&self) -> Result<Vec<Question>> {
        let (mut asked, mut answered, mut listed) = (HashMap::new(), HashSet::new(), &[][..]);
        for Record { head, body } in &self.records {
            match head {
                Head::Asked { id, .. } => _ = asked.insert(id, body),
                Head::Answered { id } => _ = answered.insert(id),
                Head::Stopped { waiting, .. } => listed = waiting,
                _ => {}
            }
        }
        listed
            .iter()
            .filter(|id| !answered.contains(id))
            .filter_map(|id| asked.get(id))
            .map(|body| body.read())
            .collect()
    }

    /// Its notes of one kind, in an order that does not depend on timing: work that ran at once
    /// appears as it was declared.
    pub fn notes(&self, kind: &str) -> Vec<Note<'_>> {
        self.notes_among(&[kind])
    }

    /// As [`notes`](Self::notes), for several kinds in one order.
    pub fn notes_among(&self, kinds: &[&str]) -> Vec<Note<'_>> {
        let mut notes: Vec<_> = notes(&self.records, kinds).collect();
        notes.sort_by_key(|note| note.order);
        notes
    }

    /// Its notes of one kind since it was last started or resumed, as they were written.
    pub fn latest_notes(&self, kind: &str) -> Vec<Note<'_>> {
        let start = self.heads().rposition(|head| labels(head).is_some()).unwrap_or(0);
        notes(&self.records[start..], &[kind]).collect()
    }

    /// How long it has been executing, without waiting and downtime.
    pub fn active_time(&self) -> Duration {
        let (mut total, mut last) = (0, 0);
        for head in self.heads() {
            match *head {
                Head::Started { at, .. } | Head::Resumed { at, .. } => last = at,
                Head::Stopped { status: Status::Abandoned, .. } => {}
                Head::Effect { at, .. } | Head::Stopped { at, .. } if at > last => {
                    total += at - last;
                    last = at;
                }
                _ => {}
            }
        }
        Duration::from_millis(total)
    }

    fn stop(&self) -> Option<(Status, &Reason, u64)> {
        let latest = self.heads().rfind(|head| matches!(head, Head::Resumed { .. } | Head::Stopped { .. }));
        if let Some(Head::Stopped { status, reason, at, .. }) = latest {
            Some((*status, reason, *at))
        } else {
            None
        }
    }

    fn heads(&self) -> impl DoubleEndedIterator<Item = &Head> + ExactSizeIterator {
        self.records.iter().map(|record| &record.head)
    }
}

impl<'a> Note<'a> {
    /// What sort of note it is.
    pub fn kind(&self) -> &'a str {
        self.kind
    }

    /// Who wrote it: names from the outermost inwards.
    pub fn path(&self) -> &'a [String] {
        self.path
    }

    /// Whether one context wrote both notes with [`Context::note`](crate::Context::note).
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        let get_parent = |note: &Self| note.order.split_last().map(|(_, parent)| parent);
        get_parent(self) == get_parent(other)
    }

    /// Its metrics, if it was written by [`Reporter::log_call`](crate::Reporter::log_call).
    pub fn get_call_metrics(&self) -> Option<CallMetrics> {
        CallMetrics::decode_all(self.call?).next()
    }

    /// What it says.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.body.read()
    }
}

fn labels(head: &Head) -> Option<&Labels> {
    if let Head::Started { labels, .. } | Head::Resumed { labels, .. } = head { Some(labels) } else { None }
}

fn notes<'a>(records: &'a [Record], expected: &[&str]) -> impl Iterator<Item = Note<'a>> {
    records.iter().filter_map(move |Record { head, body }| match head {
        Head::Note { kind, names, order, call, .. } if expected.contains(&&**kind) => {
            Some(Note { kind, path: names, order, body, call: call.as_deref().map(Vec::as_slice) })
        }
        _ => None,
    })
}
