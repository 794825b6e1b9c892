use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;

const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// How a node is tried again when it fails. Effects that an earlier try finished are not repeated.
#[derive(Clone)]
#[must_use]
pub struct Retry {
    pub(super) attempts: u32,
    delay: Duration,
    when: Arc<dyn Fn(&Error) -> bool + Send + Sync>,
}

impl Retry {
    /// Up to `attempts` tries in all, on any failure. The delay starts at half a second, and doubles
    /// up to a minute.
    pub fn attempts(attempts: u32) -> Self {
        Self { attempts, delay: Duration::from_millis(500), when: Arc::new(|_| true) }
    }

    /// Sets the first delay.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Retries only the failures that `when` accepts.
    pub fn when(self, when: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self { when: Arc::new(when), ..self }
    }

    /// `None` if no try follows this one, which is counted from 1.
    pub(super) fn wait_after(&self, attempt: u32, error: &Error) -> Option<Duration> {
        let doubled = self.delay.saturating_mul(2u32.saturating_pow(attempt - 1));
        (attempt < self.attempts && (self.when)(error)).then(|| doubled.min(LONGEST_DELAY.max(self.delay)))
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("attempts", &self.attempts)
            .field("delay", &self.delay)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_a_minute_until_the_tries_are_spent() {
        let waits = |retry: Retry| {
            [1, 2, 3, 4, 5].map(|attempt| Some(retry.wait_after(attempt, &Error::msg("x"))?.as_secs()))
        };
        let retry = |seconds| Retry::attempts(5).delay(Duration::from_secs(seconds));
        assert_eq!(waits(retry(10)), [Some(10), Some(20), Some(40), Some(60), None]);
        assert_eq!(waits(retry(90)), [Some(90), Some(90), Some(90), Some(90), None]);
        let code = String::from("timeout");
        assert_eq!(waits(retry(1).when(move |error| error.code() == code)), [None; 5]);
    }
}
