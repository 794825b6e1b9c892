//! Measures how long a trial does nothing but wait in this process's queues, behind other trials.

use std::time::Duration;

use consort_core::Reporter;
use consort_llm::{Observer, Progress};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::trial::QUEUE_TIME_NOTE;

/// A shorter wait is not worth a note.
const MIN_QUEUE_TIME: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct QueueClock(Mutex<ClockState>);

#[derive(Default)]
struct ClockState {
    call_count: isize,
    queued_count: isize,
    /// Set while every call is queued.
    blocked_since: Option<Instant>,
}

/// Counts one call until it is dropped, and passes its progress on to `observer`.
pub(super) struct TimedCall<'a> {
    clock: &'a QueueClock,
    reporter: &'a Reporter,
    observer: &'a dyn Observer,
    is_queued: Mutex<bool>,
}

impl QueueClock {
    pub(super) fn begin_call<'a>(
        &'a self,
        reporter: &'a Reporter,
        observer: &'a dyn Observer,
    ) -> TimedCall<'a> {
        self.update_counts(1, 0, reporter);
        TimedCall { clock: self, reporter, observer, is_queued: false.into() }
    }

    fn update_counts(&self, call_change: isize, queued_change: isize, reporter: &Reporter) {
        let mut state = self.0.lock();
        state.call_count += call_change;
        state.queued_count += queued_change;
        if state.call_count > 0 && state.queued_count == state.call_count {
            state.blocked_since.get_or_insert_with(Instant::now);
        } else if let Some(queue_time) =
            state.blocked_since.take().map(|time| time.elapsed()).filter(|time| *time >= MIN_QUEUE_TIME)
        {
            // A number can always be stored.
            let _ = reporter.log(QUEUE_TIME_NOTE, &queue_time.as_secs_f64());
        }
    }
}

impl TimedCall<'_> {
    /// Returns the change in the number of queued calls.
    fn set_queued(&self, is_queued: bool) -> isize {
        isize::from(is_queued) - isize::from(std::mem::replace(&mut *self.is_queued.lock(), is_queued))
    }
}

impl Observer for TimedCall<'_> {
    fn observe(&self, progress: Progress<'_>) {
        match progress {
            Progress::Queued => self.clock.update_counts(0, self.set_queued(true), self.reporter),
            Progress::Dequeued => self.clock.update_counts(0, self.set_queued(false), self.reporter),
            _ => self.observer.observe(progress),
        }
    }
}

impl Drop for TimedCall<'_> {
    fn drop(&mut self) {
        self.clock.update_counts(-1, self.set_queued(false), self.reporter);
    }
}
