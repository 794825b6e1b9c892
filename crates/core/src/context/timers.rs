//! Sleeping and racing, with the outcome recorded.

use std::pin::pin;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::Context;
use crate::journal::{Head, Slot, now_ms};
use crate::stored_names::{TIMER, WAKE, path};
use crate::{Error, Halt, Question, Result};

/// A longer sleep stops its run, so that it needs no process.
const MAX_IN_PROCESS_SLEEP: Duration = Duration::from_secs(60);
/// The end of the year 9999, which is the latest time that RFC 3339 can write.
const MAX_WAKE_TIME_MS: u64 = 253_402_300_799_000;

/// Which branch of a [`Context::select`] finished first, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected<A, B> {
    /// The first branch.
    First(A),
    /// The second branch.
    Second(B),
}

impl Context {
    /// The time when this was first called here, however often the run is resumed or replayed.
    pub fn get_time(&mut self) -> Result<SystemTime> {
        Ok(UNIX_EPOCH + Duration::from_millis(self.remember(path::CLOCK, now_ms)?))
    }

    /// Returns `duration` after it was first called, however often the run is resumed meanwhile.
    ///
    /// With more than a minute left, a run that has a store stops as waiting, with a question of the
    /// kind `timer`. A server resumes it at the question's `deadline`; or do so yourself, or answer `wake` to end the sleep early.
    pub async fn sleep(&mut self, duration: Duration) -> Result<()> {
        self.wait_for_timer(duration, MAX_IN_PROCESS_SLEEP).await
    }

    /// As [`sleep`](Self::sleep), but the run stops as waiting however little time is left.
    pub async fn suspend_run(&mut self, duration: Duration) -> Result<()> {
        self.wait_for_timer(duration, Duration::ZERO).await
    }

    /// The end of `duration` from when this was first called here, in milliseconds since the Unix epoch.
    pub(super) fn remember_deadline(&mut self, name: &str, duration: Duration) -> Result<u64> {
        let duration_ms = u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        self.remember(name, || now_ms().saturating_add(duration_ms).min(MAX_WAKE_TIME_MS))
    }

    async fn wait_for_timer(&mut self, duration: Duration, max_in_process: Duration) -> Result<()> {
        let mut cx = self.child(path::SLEEP);
        let wake_time_ms = cx.remember_deadline(path::SLEEP, duration)?;
        if cx.read_outcome()?.is_some() {
            return Ok(());
        }
        let remaining = Duration::from_millis(wake_time_ms.saturating_sub(now_ms()));
        if cx.is_replay() {
            // The recorded run did not get past this sleep.
            return Err(cx.scope.record_halt(Error::create(
                Some(Halt::Waiting),
                TIMER,
                "the run is sleeping",
            )));
        } else if remaining > max_in_process && cx.run().has_journal() {
            let prompt = format!(
                "Waiting until {}.",
                humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(wake_time_ms))
            );
            let mut question = Question::with_schema(TIMER, prompt, json!({"const": WAKE}))
                .hint(format!("`{WAKE}`, or resume then"));
            question.set_deadline(wake_time_ms);
            cx.ask::<String>(question).await?;
        } else {
            cx.commit().await?;
            tokio::time::sleep(remaining).await;
        }
        cx.record_outcome(0)
    }

    /// Runs `work`, and drops it after `duration`. `None` means that it timed out, and a resume then
    /// returns `None` without running it. An action that was in flight may have taken effect.
    ///
    /// Only execution counts: the timer starts again after a question. To limit the wait for an answer,
    /// use [`ask_with_timeout`](Self::ask_with_timeout).
    pub async fn timeout<T, F>(
        &mut self,
        duration: Duration,
        work: impl FnOnce(Context) -> F,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let mut cx = self.child(path::TIMED_WORK);
        let work_context = cx.child(0);
        let work_path = work_context.get_journal_path();
        let result = match cx.read_outcome()? {
            Some(0) => return work(work_context).await.map(Some),
            Some(_) => None,
            None => tokio::time::timeout(duration, work(work_context)).await.ok(),
        };
        let value = result.transpose()?;
        if value.is_none() {
            cx.discard_branch(&work_path);
        }
        cx.record_outcome(u8::from(value.is_none())).map(|()| value)
    }

    /// Runs two branches concurrently, and drops the other when one returns. A resume runs only that
    /// branch. An action that was in flight in the other may have taken effect.
    ///
    /// A branch that waits for an answer has not returned. If both do, the run waits, and the first
    /// branch wins if both can return when it resumes.
    pub async fn select<A, B, FirstWork, SecondWork>(
        &mut self,
        first: impl FnOnce(Context) -> FirstWork,
        second: impl FnOnce(Context) -> SecondWork,
    ) -> Result<Selected<A, B>>
    where
        FirstWork: Future<Output = Result<A>>,
        SecondWork: Future<Output = Result<B>>,
    {
        let mut cx = self.child(path::SELECT);
        let (first_context, second_context) = (cx.child(0), cx.child(1));
        let paths = [first_context.get_journal_path(), second_context.get_journal_path()];
        let first = async { first(first_context).await.map(Selected::First) };
        let second = async { second(second_context).await.map(Selected::Second) };
        let (winner, result) = match cx.read_outcome()? {
            Some(0) => (0, first.await),
            Some(_) => (1, second.await),
            None => {
                let (mut first, mut second, mut is_waiting) = (pin!(first), pin!(second), [false; 2]);
                loop {
                    let (index, result) = tokio::select! {
                        biased;
                        result = &mut first, if !is_waiting[0] => (0, result),
                        result = &mut second, if !is_waiting[1] => (1, result),
                    };
                    let Some(halt) = cx.run().find_halt_inside(&paths[index]) else { break (index, result) };
                    is_waiting[index] = true;
                    if halt.get_halt() != Some(Halt::Waiting) || is_waiting == [true; 2] {
                        return Err(halt);
                    }
                }
            }
        };
        cx.discard_branch(&paths[1 - winner]);
        if cx.read_outcome()?.is_none() {
            // Not through `record_outcome`, which would mark a failure of the winner as handled.
            cx.scope.frame.record_value(|| Head::Kept { path: cx.get_outcome_path() }, winner)?;
        }
        result
    }

    fn get_outcome_path(&self) -> String {
        format!("{}/{}", self.scope.path(), path::OUTCOME)
    }

    fn read_outcome(&self) -> Result<Option<u8>> {
        match self.run().get_slot(&self.get_outcome_path()) {
            Some(Slot::Kept(outcome)) => outcome.read().map(Some),
            _ => Ok(None),
        }
    }

    fn record_outcome(&self, outcome: u8) -> Result<()> {
        self.scope.check_can_proceed()?;
        if self.read_outcome()?.is_none() {
            self.scope.frame.record_value(|| Head::Kept { path: self.get_outcome_path() }, outcome)?;
        }
        Ok(())
    }

    fn discard_branch(&self, branch_path: &str) {
        self.run().withdraw_halts(branch_path);
        self.run().replay.iter().for_each(|replay| replay.skip_scope(branch_path));
    }
}
