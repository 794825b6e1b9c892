//! A thread's journal, read back.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use super::{ForkOrigin, Head, Record, RunLog, read};
use crate::store::{ALL, Checkpointer, EntryKind, StoreError};
use crate::{Error, Result, RunError, Status};

/// Everything that has happened in a thread. Reading it runs nothing.
#[derive(Clone, Debug)]
pub struct History {
    thread: String,
    context: Value,
    pub(crate) nonce: String,
    /// That of its latest `Opened` record.
    pub(crate) format: u32,
    origin: Option<Box<ForkOrigin>>,
    runs: Vec<RunLog>,
    length: usize,
}

/// A point between top-level steps, where a thread can be forked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Its number in the thread, from 1.
    pub number: usize,
    /// The number of its run, from 1.
    pub run: usize,
    /// The nodes that ran. A run's input is [`START`](crate::START), and its finish [`END`](crate::END).
    pub nodes: Vec<String>,
    /// How many of the thread's records lead up to it.
    #[serde(skip)]
    pub(crate) records: usize,
}

impl History {
    /// Reads a thread, whether or not it is running.
    pub async fn load(store: &dyn Checkpointer, thread: &str) -> Result<Self, RunError> {
        match Self::from_records(thread, &store.read(thread, ALL).await?)? {
            Some(history) => Ok(history),
            None => Err(create_missing_error(store, thread).await),
        }
    }

    /// Reads only as far as the input of a thread's first run, however long the thread is.
    pub async fn load_opening(store: &dyn Checkpointer, thread: &str) -> Result<Self, RunError> {
        Self::decode(thread, &store.read(thread, 0..2).await?)?.existing()
    }

    /// Decodes what a store has returned for `thread`. `None` if it has no run.
    pub fn from_records(thread: &str, records: &[Bytes]) -> Result<Option<Self>, StoreError> {
        Ok(Self::decode(thread, records)?.existing().ok())
    }

    /// The status and the time of each start and stop, in order. A start is [`Running`](Status::Running).
    pub fn list_transitions(&self) -> impl Iterator<Item = (Status, SystemTime)> {
        self.records(usize::MAX).filter_map(|record| {
            let (status, unix_ms) = match record.head {
                Head::Started { at, .. } => (Status::Running, at),
                Head::Stopped { status, at, .. } => (status, at),
                _ => return None,
            };
            Some((status, UNIX_EPOCH.checked_add(Duration::from_millis(unix_ms)).unwrap_or(UNIX_EPOCH)))
        })
    }

    /// How often a run has started or stopped. A request that carries this count can tell whether it is out of date.
    pub fn count_transitions(&self) -> usize {
        self.list_transitions().count()
    }

    /// The thread's id.
    pub fn thread(&self) -> &str {
        &self.thread
    }

    /// Tells it from its forks, and from threads of the same id in other stores. Idempotency keys derive from it.
    pub fn nonce(&self) -> &str {
        &self.nonce
    }

    /// Who and what the thread is about.
    pub fn context(&self) -> &Value {
        &self.context
    }

    /// Where it was copied from, if it is a fork.
    pub fn get_origin(&self) -> Option<&ForkOrigin> {
        self.origin.as_deref()
    }

    /// Whether it is a fork or an import that nothing has been added to.
    pub fn is_unchanged_copy(&self) -> bool {
        self.runs
            .last()
            .and_then(|run| run.records.last())
            .is_some_and(|record| matches!(record.head, Head::Opened { .. }))
    }

    /// Its runs, oldest first.
    pub fn runs(&self) -> &[RunLog] {
        &self.runs
    }

    /// Its top-level steps, oldest first.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (run, log) in self.runs.iter().enumerate() {
            for (index, record) in log.records.iter().enumerate() {
                let nodes = match &record.head {
                    Head::Started { .. } => vec![crate::START.to_owned()],
                    Head::Step { top: true, nodes, .. } if !nodes.is_empty() => nodes.clone(),
                    Head::Stopped { status: Status::Done, .. } => vec![crate::END.to_owned()],
                    _ => continue,
                };
                steps.push(Step {
                    number: steps.len() + 1,
                    run: run + 1,
                    nodes,
                    records: log.first + index + 1,
                });
            }
        }
        steps
    }

    pub(crate) fn step(&self, number: usize) -> Result<Step, RunError> {
        let mut steps = self.steps();
        match number.checked_sub(1).filter(|index| *index < steps.len()) {
            Some(index) => Ok(steps.swap_remove(index)),
            None => Err(RunError::NoSuchStep { step: number, last: steps.len() }),
        }
    }

    pub(crate) fn empty(thread: &str) -> Self {
        Self {
            thread: thread.to_owned(),
            context: Value::Null,
            nonce: String::new(),
            format: 0,
            origin: None,
            runs: Vec::new(),
            length: 0,
        }
    }

    pub(crate) fn decode(thread: &str, stored: &[Bytes]) -> Result<Self, StoreError> {
        let mut history = Self::empty(thread);
        read::each(thread, stored, |record| history.push(record)).map(|()| history)
    }

    pub(crate) fn existing(self) -> Result<Self, RunError> {
        if self.runs.is_empty() { Err(RunError::NoSuchThread(self.thread)) } else { Ok(self) }
    }

    pub(crate) fn push(&mut self, record: Record) -> Result<()> {
        match (&record.head, self.runs.last_mut()) {
            (Head::Opened { nonce, format, origin }, run) => {
                (self.format, self.origin) = (*format, origin.clone().or(self.origin.take()));
                (self.nonce, self.context) = (nonce.clone(), record.body.read()?);
                run.into_iter().for_each(|run| run.records.push(record.clone()));
            }
            (Head::Started { .. }, _) => self.runs.push(RunLog { records: vec![record], first: self.length }),
            (_, Some(run)) => run.records.push(record),
            (_, None) => return Err(Error::msg("it belongs to no run")),
        }
        self.length += 1;
        Ok(())
    }

    /// The records of all runs among the thread's first `length`.
    pub(crate) fn records(&self, length: usize) -> impl Iterator<Item = &Record> {
        self.runs.iter().flat_map(move |run| run.records.iter().take(length.saturating_sub(run.first)))
    }
}

/// For a thread that has no records, because it never had or because it has been moved.
pub(crate) async fn create_missing_error(store: &dyn Checkpointer, thread: &str) -> RunError {
    let Some(inbox) = store.get_inbox() else { return RunError::NoSuchThread(thread.to_owned()) };
    match inbox.list_entries(thread).await {
        Ok(entries) if entries.iter().any(|entry| entry.kind == EntryKind::Moved) => {
            StoreError::Moved(thread.to_owned()).into()
        }
        _ => RunError::NoSuchThread(thread.to_owned()),
    }
}
