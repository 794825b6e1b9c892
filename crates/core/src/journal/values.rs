//! The shared values that a thread's records hold.

use std::collections::HashMap;

use super::{Body, Head, Lifetime, Record, RunLog};

#[derive(Clone, Default)]
pub(crate) struct Values(pub(crate) HashMap<(Lifetime, String), Body>);

impl Values {
    /// Adds what `run` set for its thread, and also what it set for itself if `is_current`.
    pub(crate) fn add_run(&mut self, run: &RunLog, is_current: bool) {
        for Record { head, body } in &run.records {
            if let Head::Set { lifetime, key, .. } = head
                && (is_current || *lifetime == Lifetime::Thread)
            {
                self.0.insert((*lifetime, key.clone()), body.clone());
            }
        }
    }
}
