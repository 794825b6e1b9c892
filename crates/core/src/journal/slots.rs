//! What a run has already done, by path: the index that a resumed run looks things up in.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::path::{get_subpath_range, split_segments};
use super::{Body, Digest, Head, Record};
use crate::Reason;
use crate::stored_names::path::KEY_MARKER;

#[derive(Clone, Debug)]
pub(crate) enum Slot {
    Began(Digest),
    Effect(Digest, Body),
    /// With its request, if it was an action.
    Failed(Reason, Option<Digest>),
    /// After this many milliseconds.
    Dropped(u64),
    Kept(Body),
    Asked,
    Steps(Vec<Record>),
}

/// Questions are filed under their ids, which no path can equal.
#[derive(Debug, Default)]
pub(crate) struct Slots {
    by_path: HashMap<String, Slot>,
    /// By a path that ends with a content key: the one detail that is recorded after it, or `None` for several.
    details: HashMap<String, Option<String>>,
    action_paths: BTreeSet<String>,
    /// By a context's path: its actions, and its keyed children with an action inside, that this attempt has not reached.
    unmatched_segments: HashMap<String, HashSet<String>>,
}

impl Slots {
    pub(crate) fn get(&self, path: &str) -> Option<Slot> {
        self.by_path.get(path).cloned()
    }

    pub(crate) fn of(records: &[Record]) -> Self {
        let mut slots = Self::default();
        records.iter().for_each(|record| slots.file(record));
        slots.mark_actions_unmatched("");
        slots
    }

    pub(crate) fn get_only_detail(&self, keyed_path: &str) -> Option<String> {
        self.details.get(keyed_path)?.clone()
    }

    /// Called when the code at `scope_path` begins again.
    pub(crate) fn mark_actions_unmatched(&mut self, scope_path: &str) {
        for path in self.action_paths.range(get_subpath_range(scope_path)) {
            for (parent, segment) in
                split_segments(path).filter(|(parent, _)| parent.len() >= scope_path.len())
            {
                let is_action = parent.len() + 1 + segment.len() == path.len();
                if is_action || segment.contains(KEY_MARKER) {
                    self.unmatched_segments.entry(parent.to_owned()).or_default().insert(segment.to_owned());
                }
            }
        }
    }

    pub(crate) fn mark_matched(&mut self, path: &str) {
        if let Some((parent, segment)) = path.rsplit_once('/')
            && let Some(segments) = self.unmatched_segments.get_mut(parent)
        {
            segments.remove(segment);
        }
    }

    /// Whether a context above `path` has not reached an action that it reached in an earlier attempt.
    pub(crate) fn has_unmatched_action(&self, path: &str) -> bool {
        split_segments(path).any(|(parent, _)| {
            self.unmatched_segments.get(parent).is_some_and(|segments| !segments.is_empty())
        })
    }

    fn index_details(&mut self, path: &str) {
        for (marker_index, _) in path.match_indices(KEY_MARKER) {
            let key_and_detail = path[marker_index..].split(['/', '#']).next().unwrap_or_default();
            let Some((key, detail)) = key_and_detail.split_once('.') else { continue };
            let known = self
                .details
                .entry(path[..marker_index + key.len()].to_owned())
                .or_insert_with(|| Some(detail.to_owned()));
            known.take_if(|known| known != detail);
        }
    }

    pub(crate) fn file(&mut self, record: &Record) {
        let body = record.body.clone();
        let (path, slot) = match &record.head {
            Head::Began { path, request } => {
                self.action_paths.insert(path.clone());
                (path, Slot::Began(*request))
            }
            Head::Dropped { path, after_ms } => (path, Slot::Dropped(*after_ms)),
            Head::Effect { path, request, .. } => (path, Slot::Effect(*request, body)),
            Head::Failed { path, handled, reason } => match (self.by_path.remove(path), handled) {
                (Some(Slot::Began(action) | Slot::Failed(_, Some(action))), true) => {
                    (path, Slot::Failed(reason.clone(), Some(action)))
                }
                (Some(Slot::Began(action) | Slot::Failed(_, Some(action))), false) => {
                    (path, Slot::Began(action))
                }
                (_, true) => (path, Slot::Failed(reason.clone(), None)),
                (_, false) => return,
            },
            Head::Kept { path }
            | Head::Set { path, .. }
            | Head::Note { path: Some(path), .. }
            | Head::Answered { id: path } => (path, Slot::Kept(body)),
            Head::Asked { id } => (id, Slot::Asked),
            Head::Step { path, .. } => match self.by_path.get_mut(path) {
                Some(Slot::Steps(steps)) => return steps.push(record.clone()),
                _ => (path, Slot::Steps(vec![record.clone()])),
            },
            // An edit is filed among the steps of the outermost graph, whose path is empty.
            Head::Edited { .. } => match self.by_path.get_mut("") {
                Some(Slot::Steps(steps)) => return steps.push(record.clone()),
                _ => (&String::new(), Slot::Steps(vec![record.clone()])),
            },
            _ => return,
        };
        self.index_details(path);
        self.by_path.insert(path.clone(), slot);
    }
}
