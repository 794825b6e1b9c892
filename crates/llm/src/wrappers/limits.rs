use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::describe_as;
use crate::model::usage_of;
use crate::{ChatModel, ModelError, Observer, Progress, Request, Response};

/// A model whose calls wait their turn, in order. Clones share the limits.
///
/// Calls are spaced evenly, because providers also enforce a minute's limit second by second. Put
/// it inside [`Retrying`](crate::Retrying), so that retries count too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Limited<M> {
    model: M,
    places: Option<Arc<Semaphore>>,
    per_request: Duration,
    per_token: Duration,
    pace: Arc<Pace>,
}

#[derive(Debug)]
struct Pace {
    /// Held by the call that is next, so that one which is dropped has used nothing up.
    turn: Semaphore,
    /// When the next call may start, as far as requests and as far as tokens go.
    free_at: Mutex<[Instant; 2]>,
}

const MINUTE: Duration = Duration::from_secs(60);

impl<M> Limited<M> {
    /// Wraps `model`, with no limits yet.
    pub fn new(model: M) -> Self {
        let pace = Pace { turn: Semaphore::new(1), free_at: Mutex::new([Instant::now(); 2]) };
        Self {
            model,
            places: None,
            per_request: Duration::ZERO,
            per_token: Duration::ZERO,
            pace: Arc::new(pace),
        }
    }

    /// At most this many calls at once.
    pub fn concurrency(self, calls: NonZeroU32) -> Self {
        Self { places: Some(Arc::new(Semaphore::new(calls.get() as usize))), ..self }
    }

    /// At most this many calls a minute.
    pub fn requests_per_minute(self, requests: NonZeroU32) -> Self {
        Self { per_request: MINUTE / requests.get(), ..self }
    }

    /// At most this many tokens a minute. A call is charged an estimate first, and the rest when it ends.
    pub fn tokens_per_minute(self, tokens: NonZeroU32) -> Self {
        Self { per_token: MINUTE / tokens.get(), ..self }
    }

    fn time_for(&self, tokens: u64) -> Duration {
        self.per_token * tokens.try_into().unwrap_or(u32::MAX)
    }

    async fn wait_for_turn(&self, tokens: u64) {
        let _turn = self.pace.turn.acquire().await;
        let free_at = || self.pace.free_at.lock().iter().copied().max().filter(|time| *time > Instant::now());
        while let Some(time) = free_at() {
            tokio::time::sleep_until(time).await;
        }
        *self.pace.free_at.lock() =
            [self.per_request, self.time_for(tokens)].map(|wait| Instant::now() + wait);
    }
}

#[async_trait]
impl<M: ChatModel> ChatModel for Limited<M> {
    describe_as!(model);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        observer.observe(Progress::Queued);
        let _place = match &self.places {
            Some(places) => places.acquire().await.ok(),
            None => None,
        };
        let estimate = if self.per_token.is_zero() { 0 } else { request.size() as u64 / 4 };
        self.wait_for_turn(estimate).await;
        observer.observe(Progress::Dequeued);
        let mut result = self.model.chat(request, observer).await;
        let rest = usage_of(&mut result).tokens().unwrap_or(0).saturating_sub(estimate);
        self.pace.free_at.lock()[1] += self.time_for(rest);
        result
    }
}
