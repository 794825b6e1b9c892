use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};

use super::describe_as;
use crate::model::usage_of;
use crate::{ChatModel, ModelError, Observer, Progress, Request, Response, Usage};

/// A server that asks for a longer wait than this is not tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// A model that is tried again after a [retryable](crate::ErrorKind::is_retryable) error.
///
/// It waits as long as the server asks. Otherwise the wait starts at half a second and doubles, up
/// to eight seconds, with jitter.
#[derive(Clone, Debug)]
pub struct Retrying<M> {
    model: M,
    retries: usize,
}

impl<M> Retrying<M> {
    /// Wraps `model`, with up to three retries for each call.
    pub fn new(model: M) -> Self {
        Self { model, retries: 3 }
    }

    /// Sets how many times a call is tried again.
    #[must_use]
    pub fn retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }
}

#[async_trait]
impl<M: ChatModel> ChatModel for Retrying<M> {
    describe_as!(model);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_jitter();
        let mut delays = backoff.with_max_delay(Duration::from_secs(8)).with_max_times(self.retries).build();
        let (mut attempt, mut wasted) = (1, Usage::NONE);
        loop {
            let mut result = self.model.chat(request, observer).await;
            *usage_of(&mut result) += wasted;
            let mut error = match result {
                Err(error) if error.kind.is_retryable() => error,
                result => return result,
            };
            match delays.next().map(|delay| error.retry_after.unwrap_or(delay)) {
                Some(delay) if delay <= LONGEST_WAIT => {
                    observer.observe(Progress::Retry { attempt, delay, error: &error });
                    tokio::time::sleep(delay).await;
                    (attempt, wasted) = (attempt + 1, *error.usage);
                    continue;
                }
                Some(delay) => error.message += &format!(" (it asks for a wait of {} s)", delay.as_secs()),
                None if attempt > 1 => error.message += &format!(" (tried {attempt} times)"),
                None => {}
            }
            return Err(error);
        }
    }
}
