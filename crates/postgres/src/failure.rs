//! Why a statement failed, and whether to repeat it.

use std::time::Duration;

use tokio::time::Instant;

/// Long enough for a restart or a failover. A failure would lose the replies that wait to be stored.
const MAX_OUTAGE: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(crate) enum Failure {
    Database(tokio_postgres::Error),
    /// The server did not respond within this time.
    Timeout(Duration),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(error)
    }
}

impl Failure {
    fn is_transient(&self) -> bool {
        // The connection, a deadlock, an idle session, a standby, too many clients, a lock or statement timeout, or a shutdown.
        const CODE_PREFIXES: [&str; 7] = ["08", "40", "25P03", "25006", "53300", "55P03", "57"];
        let Self::Database(error) = self else { return true };
        error.code().is_none_or(|code| CODE_PREFIXES.iter().any(|prefix| code.code().starts_with(prefix)))
    }
}

pub(crate) async fn run_with_timeout<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Failure> {
    Ok(tokio::time::timeout(timeout, work).await.map_err(|_| Failure::Timeout(timeout))??)
}

/// The time for which one statement has been failing.
#[derive(Default)]
pub(crate) struct Outage(Option<Instant>);

impl Outage {
    /// Whether to try again, after a delay. Every statement of this crate is safe to repeat.
    pub(crate) async fn wait_to_retry(&mut self, failure: &Failure) -> bool {
        let should_retry =
            failure.is_transient() && self.0.get_or_insert_with(Instant::now).elapsed() < MAX_OUTAGE;
        if should_retry {
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        should_retry
    }
}
