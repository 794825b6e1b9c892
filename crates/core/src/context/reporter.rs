use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::Scope;
use crate::stored_names::path::FINAL_NOTE_PREFIX;
use crate::{CallMetrics, Error, Event, EventData, MessageId, Result};

/// The part of a [`Context`](crate::Context) that can be cloned, and used while an effect runs.
#[derive(Clone)]
pub struct Reporter {
    pub(super) scope: Scope,
    pub(super) message_id: Option<MessageId>,
}

impl Reporter {
    /// As [`Context::emit`](crate::Context::emit).
    pub fn emit(&self, kind: &str, payload: impl FnOnce() -> Value) {
        self.send_event(|| EventData::Custom { kind: kind.to_owned(), payload: payload() });
    }

    /// As [`Context::send_event`](crate::Context::send_event).
    pub fn send_event(&self, create_data: impl FnOnce() -> EventData) {
        let Scope { frame, task } = &self.scope;
        frame
            .run
            .send_event(|| Event { message_id: self.message_id, ..frame.create_event(*task, create_data()) });
    }

    /// Adds to the run's [notes](crate::RunLog::notes) every time that it is called: for what each
    /// attempt at an effect cost, say. The note is stored with the next commit.
    pub fn log(&self, kind: &str, note: &impl Serialize) -> Result<()> {
        self.scope.note(None, self.scope.order(), kind, None, note)
    }

    /// As [`log`](Self::log), for a call whose `metrics` the store indexes.
    pub fn log_call(&self, kind: &str, metrics: &CallMetrics, note: &impl Serialize) -> Result<()> {
        self.scope.note(None, self.scope.order(), kind, Some(metrics), note)
    }

    /// As [`Context::thread`](crate::Context::thread).
    pub fn get_thread(&self) -> &str {
        &self.scope.frame.run.thread
    }

    /// As [`Context::path`](crate::Context::path).
    pub fn get_path(&self) -> &[String] {
        &self.scope.frame.names
    }

    /// Call this after dropping work in its context that may be executed again. Otherwise the
    /// effects that were in flight would stay pending, as they do in the losing branch of a race.
    pub fn prepare_restart(&self) {
        self.scope.frame.run.prepare_restart(&self.scope.path());
    }

    /// As [`Context::note`](crate::Context::note), for a context that has been moved into work which
    /// has now ended. The note sorts after all others of that context. Each `kind` is written once.
    pub fn write_final_note(&self, kind: &str, note: &impl Serialize) -> Result<()> {
        self.find_halt().map_or(Ok(()), Err)?;
        let path = format!("{}/{FINAL_NOTE_PREFIX}{kind}", self.scope.path());
        if self.scope.frame.run.get_slot(&path).is_some() {
            return Ok(());
        }
        self.scope.note(Some(path), [self.scope.order(), vec![u64::MAX]].concat(), kind, None, note)
    }

    /// The halt that has stopped its context or a child of that, even if the code dropped the error.
    pub fn find_halt(&self) -> Option<Error> {
        self.scope.frame.run.find_halt_inside(&self.scope.path())
    }

    /// If the run is being cancelled, it executes `cleanup` before it stops. Call this when work is dropped, to
    /// cancel what that started in another system. `cleanup` must limit its own time.
    pub fn clean_up_if_cancelled(&self, cleanup: impl Future<Output = ()> + Send + 'static) {
        let run = &self.scope.frame.run;
        if let (true, Ok(runtime)) = (run.cancel.is_cancelled(), tokio::runtime::Handle::try_current()) {
            run.tasks.spawn_on(cleanup, &runtime);
        }
    }

    /// As [`Context::active_time`](crate::Context::active_time).
    pub fn active_time(&self) -> Duration {
        self.scope.frame.run.active_time()
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reporter({})", self.scope.path())
    }
}
