use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::describe_as;
use crate::{ChatModel, ErrorKind, ModelError, Observer, Progress, Request, Response};

/// How long a server may be silent. Clones share what they hear, so give one server's models clones of one.
///
/// A server may work through its requests one at a time. So a call that has heard nothing yet is
/// not timed out while the calls ahead of it are being answered.
#[derive(Clone, Debug)]
pub struct Patience {
    limit: Duration,
    latest: Arc<Mutex<Option<Heard>>>,
}

#[derive(Clone, Copy, Debug)]
struct Heard {
    at: Instant,
    call_began: Instant,
}

/// A model whose calls fail as [`Transient`](ErrorKind::Transient) once they fall silent. The HTTP
/// clients do this themselves.
#[derive(Clone, Debug)]
pub struct IdleTimeout<M> {
    model: M,
    patience: Patience,
}

impl Patience {
    /// Waits this long for each piece of a reply.
    pub fn new(limit: Duration) -> Self {
        Self::default().with_limit(limit)
    }

    /// For the same server, with another limit.
    #[must_use]
    pub fn with_limit(self, limit: Duration) -> Self {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        Self { limit: limit.min(YEAR), ..self }
    }

    pub(crate) fn begin<'a>(&'a self, observer: &'a dyn Observer) -> Watch<'a> {
        Watch { patience: self, observer, began: Instant::now(), heard: Mutex::new(None) }
    }
}

/// Ten minutes, because a server may have to load its model, and some think without a word.
impl Default for Patience {
    fn default() -> Self {
        Self { limit: Duration::from_secs(600), latest: Arc::default() }
    }
}

/// The observer of one call.
pub(crate) struct Watch<'a> {
    patience: &'a Patience,
    observer: &'a dyn Observer,
    began: Instant,
    heard: Mutex<Option<Instant>>,
}

impl Watch<'_> {
    pub(crate) async fn over<T>(
        &self,
        call: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        let mut call = std::pin::pin!(call);
        while let Some(deadline) = Some(self.deadline()).filter(|deadline| *deadline > Instant::now()) {
            if let Ok(result) = tokio::time::timeout_at(deadline, &mut call).await {
                return result.inspect(|_| self.hear());
            }
        }
        let problem = format!(
            "the server was silent for {:?}; if it is only slow, raise the model's `timeout`",
            self.patience.limit
        );
        Err(ModelError::new(ErrorKind::Transient, problem))
    }

    fn deadline(&self) -> Instant {
        let Patience { limit, latest } = self.patience;
        // Calls that began about when this one did may have reached the server first. If much later
        // ones are being answered, this one is stuck.
        let ahead =
            || latest.lock().filter(|heard| heard.call_began < self.began + *limit).map(|heard| heard.at);
        self.heard.lock().or_else(ahead).unwrap_or(self.began).max(self.began) + *limit
    }

    fn hear(&self) {
        let at = Instant::now();
        *self.heard.lock() = Some(at);
        *self.patience.latest.lock() = Some(Heard { at, call_began: self.began });
    }
}

impl Observer for Watch<'_> {
    fn observe(&self, progress: Progress<'_>) {
        if !matches!(progress, Progress::Queued | Progress::Dequeued) {
            self.hear();
        }
        self.observer.observe(progress);
    }
}

impl<M> IdleTimeout<M> {
    /// Wraps `model`.
    pub fn new(model: M, patience: Patience) -> Self {
        Self { model, patience }
    }
}

#[async_trait]
impl<M: ChatModel> ChatModel for IdleTimeout<M> {
    describe_as!(model);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let watch = self.patience.begin(observer);
        watch.over(self.model.chat(request, &watch)).await
    }
}
