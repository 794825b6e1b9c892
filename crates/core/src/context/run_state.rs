//! What all the contexts of one run share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::extensions::Singletons;
use super::replay_state::Replay;
use crate::event::EventSender;
use crate::journal::path::get_subpath_range;
use crate::journal::{Body, Digest, Head, Journal, Lifetime, Record, Slot, Slots, Values};
use crate::{Error, ErrorCode, Event, Halt, History, Outcome, Past, Question, Reason, Result, RunLog};

/// What most runs lack is boxed, because thousands may be open at once.
pub(crate) struct Run {
    pub(crate) thread: String,
    pub(crate) context: Value,
    pub(crate) nonce: String,
    pub(crate) store: Option<Arc<dyn crate::store::Checkpointer>>,
    /// How many runs the thread had before this one.
    pub(crate) number: usize,
    pub(crate) values: Mutex<Values>,
    /// Every spawned task, so that none outlives the run.
    pub(crate) tasks: TaskTracker,
    pub(crate) replay: Option<Box<Replay>>,
    pub(crate) journal: Option<Journal>,
    /// Kept up to date only for programs that report from it.
    pub(crate) history: Mutex<Option<Box<History>>>,
    pub(crate) subscribers: Box<[Arc<EventSender>]>,
    pub(crate) cancel: CancellationToken,
    pub(crate) cancelled: Arc<CancelFlag>,
    /// What [`Reporter::log`](crate::Reporter::log) wrote, with its kind: in this run before the resume
    /// (`Lifetime::Run`), or in an earlier run.
    pub(super) earlier_logs: Box<[(Lifetime, String, Body)]>,
    pub(super) singletons: Singletons,
    /// In a fork: the requests of the actions that its origin started after the fork's last step.
    pub(super) origin_actions: Box<[Digest]>,
    pub(crate) has_content_keys: bool,
    pub(super) slots: Mutex<Slots>,
    resumed: bool,
    halt_state: Mutex<HaltState>,
    /// Lets a step skip the lock on `halt_state` while that is empty.
    has_halt_state: AtomicBool,
    started: Instant,
    active_before: Duration,
}

/// Set by waking it. Every step reads this, because reading the token takes a lock.
#[derive(Default)]
pub(crate) struct CancelFlag(AtomicBool);

impl Wake for CancelFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Release);
    }
}

/// The maps' keys are paths, so all that lies inside a scope is one range.
#[derive(Default)]
struct HaltState {
    halts: BTreeMap<String, Error>,
    /// By their rank, and the path of the scope that asked.
    questions: BTreeMap<(Vec<u64>, String), Question>,
    /// Failed effects that the run has neither continued from nor ended with.
    unhandled: BTreeMap<String, Reason>,
    /// Effects whose futures were dropped, and that the run has not yet continued from, with their durations.
    dropped: BTreeMap<String, Duration>,
    /// By a scope's path: when it was last interrupted in order to be executed again.
    restarts: BTreeMap<String, Instant>,
    store_failure: Option<Error>,
    /// The first in declared order, with its rank. It halts every scope.
    rejection: Option<(Vec<u64>, Error)>,
}

impl Run {
    pub(crate) fn new(history: &History, past: Past<'_>) -> Self {
        let (mut thread_values, mut earlier_logs) = (Values::default(), Vec::new());
        past.earlier.iter().for_each(|run| thread_values.add_run(run, false));
        let earlier_runs = past.earlier.iter().map(|run| (run, Lifetime::Thread));
        for (run, lifetime) in earlier_runs.chain(past.current.map(|run| (run, Lifetime::Run))) {
            for Record { head, body } in &run.records {
                if let Head::Note { path: None, kind, .. } = head {
                    earlier_logs.push((lifetime, kind.clone(), body.clone()));
                }
            }
        }
        Self { earlier_logs: earlier_logs.into(), ..Self::with_thread_values(history, past, thread_values) }
    }

    /// Reads no earlier run. `values` has what those set.
    pub(crate) fn with_thread_values(history: &History, past: Past<'_>, mut values: Values) -> Self {
        past.current.iter().for_each(|run| values.add_run(run, true));
        Self {
            thread: history.thread().to_owned(),
            context: history.context().clone(),
            nonce: history.nonce.clone(),
            store: None,
            number: past.earlier.len(),
            values: values.into(),
            tasks: TaskTracker::new(),
            replay: None,
            journal: None,
            history: None.into(),
            subscribers: Box::default(),
            earlier_logs: Box::default(),
            origin_actions: history
                .get_origin()
                .map(|origin| origin.later_actions.clone().into())
                .unwrap_or_default(),
            has_content_keys: past.current.is_none_or(RunLog::has_content_keys),
            singletons: Mutex::default(),
            cancel: CancellationToken::new(),
            cancelled: Arc::default(),
            slots: past.current.map(|run| Slots::of(&run.records)).unwrap_or_default().into(),
            resumed: past.current.is_some(),
            halt_state: Mutex::default(),
            has_halt_state: false.into(),
            started: Instant::now(),
            active_before: past.current.map(RunLog::active_time).unwrap_or_default(),
        }
    }

    pub(crate) fn has_journal(&self) -> bool {
        self.journal.is_some() || self.replay.is_some()
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.subscribers.iter().any(|sender| sender.has_receiver())
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub(crate) fn active_time(&self) -> Duration {
        self.active_before + self.started.elapsed()
    }

    pub(crate) fn get_slot(&self, path: &str) -> Option<Slot> {
        self.slots.lock().get(path)
    }

    /// Queues a record. Unless `findable`, only a resumed run will find it in its slot.
    pub(crate) fn record(&self, record: Record, findable: bool) -> Result<()> {
        if findable {
            self.slots.lock().file(&record);
        }
        let Some(journal) = &self.journal else { return Ok(()) };
        let mut history = self.history.lock();
        journal.push(&record)?;
        let is_work = matches!(
            record.head,
            Head::Step { .. } | Head::Kept { .. } | Head::Began { .. } | Head::Effect { .. }
        );
        history.as_mut().filter(|_| !is_work).map_or(Ok(()), |history| history.push(record))
    }

    pub(crate) async fn commit(&self) -> Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        journal.commit().await.map_err(|cause| {
            let error = Error::new(ErrorCode::Store, cause);
            self.update_halt_state(|halt_state| halt_state.store_failure = Some(error.clone()));
            error
        })
    }

    #[inline]
    pub(crate) fn send_event(&self, create_event: impl FnOnce() -> Event) {
        if self.is_observed() {
            let event = Arc::new(create_event());
            for sender in self.subscribers.iter().filter(|sender| sender.has_receiver()) {
                sender.send_event(event.clone());
            }
        }
    }

    /// Unique among all threads and runs, and the same after a resume.
    pub(crate) fn hash_path(&self, path: &str) -> Digest {
        Digest::of_bytes(format!("{}/{}{path}", self.nonce, self.number).as_bytes())
    }

    pub(crate) fn is_rejected(&self) -> bool {
        self.has_halt_state.load(Ordering::Acquire) && self.halt_state.lock().rejection.is_some()
    }

    /// `None` in a replay, which must reach the requests that concurrent branches had already made.
    pub(crate) fn get_rejection(&self) -> Option<Error> {
        if !self.has_halt_state.load(Ordering::Acquire) || self.replay.is_some() {
            return None;
        }
        self.halt_state.lock().rejection.as_ref().map(|(_, rejection)| rejection.clone())
    }

    pub(crate) fn record_rejection(&self, path: &str, order: Vec<u64>, explanation: String) -> Error {
        let rejection = Error::create(Some(Halt::Rejected), crate::stored_names::REJECTED, explanation);
        self.update_halt_state(|halt_state| {
            if halt_state.rejection.as_ref().is_none_or(|(earlier_order, _)| order < *earlier_order) {
                halt_state.rejection = Some((order, rejection.clone()));
            }
        });
        self.record_halt(path, rejection)
    }

    #[inline]
    pub(crate) fn check_cancel(&self) -> Result<()> {
        if self.cancelled.0.load(Ordering::Acquire) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Called before the code at `path` does new work. Fails if a scope inside `path` has halted or
    /// the run is rejected. Otherwise records every failed effect inside `path` as handled.
    #[inline]
    pub(crate) fn check_can_proceed(&self, path: impl FnOnce() -> String) -> Result<()> {
        if self.has_halt_state.load(Ordering::Acquire) { self.check_halt_state(&path()) } else { Ok(()) }
    }

    #[cold]
    fn check_halt_state(&self, path: &str) -> Result<()> {
        self.find_halt_inside(path).or_else(|| self.get_rejection()).map_or(Ok(()), Err)?;
        let dropped: Vec<_> =
            self.halt_state.lock().dropped.extract_if(get_subpath_range(path), |_, _| true).collect();
        for (path, reason) in self.take_unhandled(path) {
            self.record(Record::bare(Head::Failed { path, handled: true, reason }), true)?;
        }
        for (path, duration) in dropped {
            self.record(Record::bare(Head::Dropped { path, after_ms: duration.as_millis() as u64 }), true)?;
        }
        Ok(())
    }

    pub(crate) fn find_halt_inside(&self, path: &str) -> Option<Error> {
        let halt_state = self.halt_state.lock();
        let halt = || halt_state.halts.range(get_subpath_range(path)).next().map(|(_, halt)| halt.clone());
        halt_state.store_failure.clone().or_else(halt)
    }

    pub(crate) fn record_halt(&self, path: &str, halt: Error) -> Error {
        self.update_halt_state(|halt_state| {
            halt_state.halts.entry(format!("{path}/")).or_insert(halt).clone()
        })
    }

    pub(crate) fn record_question(&self, path: &str, order: Vec<u64>, question: Question) -> Error {
        self.update_halt_state(|halt_state| {
            halt_state.questions.insert((order, format!("{path}/")), question)
        });
        self.record_halt(
            path,
            Error::create(Some(Halt::Waiting), "waiting", "the run is waiting for an answer"),
        )
    }

    /// What is inside `path` has lost a race, so its halts and questions are removed.
    pub(crate) fn withdraw_halts(&self, path: &str) {
        let (mut halt_state, subpaths) = (self.halt_state.lock(), get_subpath_range(path));
        halt_state.halts.retain(|path, _| !subpaths.contains(path));
        halt_state.questions.retain(|(_, path), _| !subpaths.contains(path));
    }

    pub(crate) fn record_dropped_effect(&self, path: String, start_time: Instant) {
        self.update_halt_state(|halt_state| {
            // An aborted task may be dropped only after its scope has been restarted.
            let is_restarted =
                |(parent, _)| halt_state.restarts.get::<str>(parent).is_some_and(|time| *time >= start_time);
            if !crate::journal::path::split_segments(&path).any(is_restarted) {
                halt_state.dropped.insert(path, start_time.elapsed());
            }
        });
    }

    /// The code at `path` will be executed again, so the effects that were dropped inside it run again too.
    pub(crate) fn prepare_restart(&self, path: &str) {
        self.slots.lock().mark_actions_unmatched(path);
        let mut halt_state = self.halt_state.lock();
        halt_state.dropped.extract_if(get_subpath_range(path), |_, _| true).for_each(drop);
        halt_state.restarts.insert(path.to_owned(), Instant::now());
    }

    pub(crate) fn record_failed_effects(&self, error: &Error) -> Result<()> {
        let failures = error.get_failed_effects().iter().map(|path| (path.clone(), error.reason().clone()));
        self.update_halt_state(|halt_state| halt_state.unhandled.extend(failures));
        error.get_failed_effects().iter().try_for_each(|path| self.mark_effect_unhandled(path, error))
    }

    /// The code at `path` ended with `error`, so the effects that caused it are to be tried again.
    pub(crate) fn record_unhandled_error(&self, path: &str, error: &Error) -> Result<()> {
        let unhandled = self.take_unhandled(path);
        let mut handled = error.get_failed_effects().iter().filter(|path| !unhandled.contains_key(*path));
        handled.try_for_each(|path| self.mark_effect_unhandled(path, error))
    }

    /// A halt outranks whatever the work returned, so no code can swallow one.
    pub(crate) fn resolve_outcome<T>(&self, result: Result<T>) -> Outcome<T> {
        let result = result.and_then(|output| self.check_can_proceed(String::new).map(|()| output));
        let error = match result {
            Ok(output) => return Outcome::Done(output),
            Err(error) => error,
        };
        let unrecorded = self.record_unhandled_error("", &error).err();
        let halt_state = self.halt_state.lock();
        if let Some(failure) = halt_state.store_failure.as_ref().or(unrecorded.as_ref()) {
            return Outcome::Failed(failure.reason().clone());
        }
        let rejection = halt_state.rejection.as_ref().map(|(_, rejection)| rejection);
        let errors = halt_state.halts.values().rev().chain([&error]).chain(rejection);
        let error = errors.max_by_key(|error| error.get_halt()).unwrap_or(&error);
        match error.get_halt() {
            None => Outcome::Failed(error.reason().clone()),
            Some(Halt::Limit) => Outcome::Limit(error.reason().clone()),
            Some(Halt::Waiting) => Outcome::Waiting(halt_state.questions.values().cloned().collect()),
            Some(Halt::Rejected) => Outcome::Rejected(error.to_string()),
            Some(Halt::Cancelled) => Outcome::Cancelled,
        }
    }

    fn mark_effect_unhandled(&self, path: &str, error: &Error) -> Result<()> {
        let head = Head::Failed { path: path.to_owned(), handled: false, reason: error.reason().clone() };
        self.record(Record::bare(head), true)
    }

    fn take_unhandled(&self, path: &str) -> BTreeMap<String, Reason> {
        self.halt_state.lock().unhandled.extract_if(get_subpath_range(path), |_, _| true).collect()
    }

    fn update_halt_state<T>(&self, change: impl FnOnce(&mut HaltState) -> T) -> T {
        self.has_halt_state.store(true, Ordering::Release);
        change(&mut self.halt_state.lock())
    }
}
