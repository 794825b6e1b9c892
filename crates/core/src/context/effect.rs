//! Work that is done once and recorded.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::identity::shorten_digest;
use super::{Context, Run};
use crate::journal::path::escape_name;
use crate::journal::{Digest, Head, Slot, now_ms};
use crate::{Error, ErrorCode, EventData, Result};

/// How much longer than before a dropped effect stays pending, before the resume is refused.
const DROP_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// An effect or an action, at its path.
pub(super) struct Lookup {
    pub(super) path: String,
    /// `None` if nothing is being recorded.
    pub(super) digest: Option<Digest>,
    pub(super) slot: Option<Slot>,
}

impl Context {
    /// Runs `work` and makes its value durable. On resume, returns that value without running it.
    ///
    /// This suits work that is harmless to repeat if a crash interrupts it, such as a read. A resume
    /// finds the value by `name` and `request`, so a changed request runs `work` again.
    ///
    /// An error is recorded if the run continues from it, and tried again on resume if it ended the run.
    pub async fn effect<T, F>(
        &mut self,
        name: &str,
        request: &(impl Serialize + ?Sized),
        work: impl FnOnce() -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let digest = self.begin_lookup(request)?;
        let (path, _) = self.allocate_keyed_path(name, || {
            Ok((digest.map(shorten_digest).unwrap_or_default(), String::new()))
        })?;
        let lookup = self.look_up(path, digest, request)?;
        self.complete_effect(name, lookup, work).await
    }

    /// As [`effect`](Self::effect), but a resume finds the value by how many effects called `name` came
    /// before it here, whatever its request is. Use it only where that order is fixed.
    pub async fn run_ordinal_effect<T, F>(
        &mut self,
        name: &str,
        request: &(impl Serialize + ?Sized),
        work: impl FnOnce() -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let digest = self.begin_lookup(request)?;
        let (path, _) = self.allocate_path(name);
        let lookup = self.look_up(path, digest, request)?;
        self.complete_effect(name, lookup, work).await
    }

    /// Stands in for the next [ordinal effect](Self::run_ordinal_effect) called `name`, if its value
    /// is recorded and `is_unchanged` can tell from the value that the request is the same. That saves
    /// building a large request. Otherwise this returns `None`, and changes nothing.
    pub fn reuse_ordinal_effect<T: DeserializeOwned>(
        &mut self,
        name: &str,
        is_unchanged: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>> {
        if !self.scope.frame.may_find_records() {
            return Ok(None);
        }
        self.scope.check_can_proceed()?;
        let Some(Slot::Effect(_, body)) = self.run().get_slot(&self.peek_path(&escape_name(name))) else {
            return Ok(None);
        };
        let Some(value) = Some(body.read()?).filter(is_unchanged) else { return Ok(None) };
        let (path, _) = self.allocate_path(name);
        self.run().replay.iter().for_each(|replay| replay.skip_scope(&path));
        Ok(Some(value))
    }

    /// Records a value that is quick to get but could differ next time: a random pick, or the clock.
    /// It is stored with the next commit, before anything that depends on it.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        pick: impl FnOnce() -> T,
    ) -> Result<T> {
        self.scope.check_can_proceed()?;
        let (path, _) = self.allocate_path(name);
        match self.run().get_slot(&path) {
            Some(Slot::Kept(value)) => value.read(),
            _ => self.scope.frame.record_value(|| Head::Kept { path }, pick()),
        }
    }

    pub(super) fn begin_lookup(&self, request: &(impl Serialize + ?Sized)) -> Result<Option<Digest>> {
        self.scope.check_can_proceed()?;
        self.is_recording().then(|| Digest::of(request)).transpose()
    }

    pub(super) fn look_up(
        &self,
        path: String,
        digest: Option<Digest>,
        request: &(impl Serialize + ?Sized),
    ) -> Result<Lookup> {
        let slot = self.run().get_slot(&path);
        if let Some(replay) = &self.run().replay {
            let request = || serde_json::to_value(request).unwrap_or_default();
            replay
                .compare_request(&path, slot.as_ref(), digest, request)
                .map_err(|halt| self.scope.record_halt(halt))?;
        }
        match slot {
            Some(Slot::Failed(reason, _)) => Err(Error::in_effect(reason, path)),
            slot => Ok(Lookup { path, digest, slot }),
        }
    }

    async fn complete_effect<T, F>(
        &mut self,
        name: &str,
        Lookup { path, digest, slot }: Lookup,
        work: impl FnOnce() -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        match slot {
            Some(Slot::Effect(recorded, value)) => {
                if Some(recorded) != digest {
                    self.send_event(|| EventData::RequestChanged { effect: name.to_owned() });
                }
                value.read()
            }
            Some(Slot::Dropped(after_ms)) => Err(wait_to_be_dropped(name, after_ms).await),
            _ => {
                let guard = DropGuard::new(self.run(), &path, digest);
                let result = self.record_result(&path, digest, work().await).await;
                guard.disarm();
                result
            }
        }
    }

    pub(super) async fn record_result<T: Serialize + DeserializeOwned>(
        &self,
        path: &str,
        digest: Option<Digest>,
        result: Result<T>,
    ) -> Result<T> {
        match (result, digest) {
            (Err(halt), _) if halt.is_halt() => Err(self.scope.record_halt(halt)),
            (result, None) => result,
            (Err(error), Some(_)) => {
                let error = Error::in_effect(error.reason().clone(), path.to_owned());
                self.run().record_failed_effects(&error)?;
                Err(error)
            }
            (Ok(value), Some(request)) => {
                let value = self
                    .scope
                    .frame
                    .record_value(|| Head::Effect { path: path.to_owned(), request, at: now_ms() }, value)?;
                self.run().commit().await.map(|()| value)
            }
        }
    }
}

/// Stays pending, so that the timeout or the other branch that dropped this effect before wins again.
pub(super) async fn wait_to_be_dropped(name: &str, after_ms: u64) -> Error {
    tokio::time::sleep(Duration::from_millis(after_ms.saturating_mul(2)) + DROP_GRACE_PERIOD).await;
    Error::new(
        ErrorCode::RequestChanged,
        format_args!(
            "`{name}` was dropped unfinished before this resume, but not this time; undo the change or abandon the run, and use `cx.timeout` or `cx.select`"
        ),
    )
}

/// Tells the run if an effect's future is dropped before it has returned.
pub(super) struct DropGuard<'a>(Option<(&'a Run, &'a str, Instant)>);

impl<'a> DropGuard<'a> {
    pub(super) fn new(run: &'a Run, path: &'a str, digest: Option<Digest>) -> Self {
        Self(digest.map(|_| (run, path, Instant::now())))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for DropGuard<'_> {
    fn drop(&mut self) {
        // A panic is a failure, which happens again by itself.
        if let Some((run, path, start_time)) = self.0.filter(|_| !std::thread::panicking()) {
            run.record_dropped_effect(path.to_owned(), start_time);
        }
    }
}
