//! Compares the requests of a replayed run with the recorded ones.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::Singletons;
use crate::journal::{Digest, Head, Slot};
use crate::{Error, Outcome, Result, RunLog, Status};

/// The first difference between a replay and the recorded thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The run's number in the thread, from 1.
    pub run: usize,
    /// The effect's path in the run, or empty if no one effect is at fault.
    pub effect: String,
    /// What differs.
    pub problem: String,
    /// The request as it is made now.
    pub request: Option<Value>,
    /// The path of the recorded effect that this one corresponds to, for [`RunLog::read_effect`].
    pub recorded_effect: Option<String>,
}

pub(crate) struct Replay {
    /// Shared by all runs of the thread.
    pub(super) singletons: Arc<Singletons>,
    run: usize,
    /// If the run never finished, its journal may simply end.
    is_complete: bool,
    /// The paths of effects, and of scopes whose effects need not be made.
    matched_paths: Mutex<HashSet<String>>,
    first_divergence: Mutex<Option<Divergence>>,
}

impl Replay {
    pub(crate) fn new(run: usize, log: &RunLog, singletons: Arc<Singletons>) -> Self {
        // A rejection stops concurrent branches at any point.
        let is_complete = log.status() == Status::Done && log.get_rejection().is_none();
        Self {
            singletons,
            run,
            is_complete,
            matched_paths: Mutex::default(),
            first_divergence: Mutex::default(),
        }
    }

    /// Gives the halt that stops this branch, unless the journal has this very request.
    pub(crate) fn compare_request(
        &self,
        path: &str,
        slot: Option<&Slot>,
        digest: Option<Digest>,
        request: impl FnOnce() -> Value,
    ) -> Result<()> {
        self.matched_paths.lock().insert(path.to_owned());
        let problem = match slot {
            Some(Slot::Failed(..) | Slot::Dropped(_)) => return Ok(()),
            Some(Slot::Began(recorded) | Slot::Effect(recorded, _)) if Some(*recorded) == digest => {
                return Ok(());
            }
            Some(_) => "the request differs from the recorded one",
            None if self.is_complete => "the request was not made in the recorded run",
            None => return Err(Error::cancelled()),
        };
        self.first_divergence
            .lock()
            .get_or_insert_with(|| self.create_divergence(path, problem.to_owned(), Some(request())));
        Err(Error::cancelled())
    }

    /// What is inside `scope` was interrupted in the recorded run, and is not run again.
    pub(crate) fn skip_scope(&self, scope: &str) {
        self.matched_paths.lock().insert(scope.to_owned());
    }

    pub(crate) fn find_divergence<T>(
        &self,
        log: &RunLog,
        outcome: &Outcome<T>,
        is_rejected: bool,
    ) -> Option<Divergence> {
        let matched_paths = self.matched_paths.lock();
        let is_matched = |path: &str| {
            matched_paths.contains(path)
                || path.match_indices('/').any(|(end, _)| matched_paths.contains(&path[..end]))
        };
        let mut effect_paths = log.records.iter().filter_map(|record| match &record.head {
            Head::Effect { path, .. } => Some(path),
            _ => None,
        });
        let unmatched_path = effect_paths.clone().find(|path| !is_matched(path));
        if let Some(divergence) = self.first_divergence.lock().take() {
            let recorded_effect =
                effect_paths.find(|path| **path == divergence.effect).or(unmatched_path).cloned();
            return Some(Divergence { recorded_effect, ..divergence });
        }
        if log.get_rejection().is_some() && !is_rejected {
            return Some(self.create_divergence("", "it is no longer rejected".to_owned(), None));
        }
        if self.is_complete && outcome.status() != Status::Done {
            return Some(self.create_divergence(
                "",
                format!("it no longer finishes: {}", outcome.reason()),
                None,
            ));
        }
        unmatched_path.map(|path| {
            self.create_divergence(path, "the recorded request is no longer made".to_owned(), None)
        })
    }

    fn create_divergence(&self, effect: &str, problem: String, request: Option<Value>) -> Divergence {
        Divergence { run: self.run, effect: effect.to_owned(), problem, request, recorded_effect: None }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.effect {
            "" => write!(f, "run {}: {}", self.run, self.problem),
            effect => write!(f, "run {}, at {effect}: {}", self.run, self.problem),
        }
    }
}
