use std::fmt;
use std::sync::Arc;

use consort_core::History;
use tokio::sync::watch;

use super::relay::{WATCH_RENEWAL_INTERVAL, request_events};
use super::{EventSource, NumberedEvent};
use crate::local_thread::LocalThread;
use crate::shared::Shared;

/// One reader's position in one thread's events.
pub struct Subscription {
    shared: Arc<Shared>,
    thread: Arc<LocalThread>,
    source: Arc<EventSource>,
    next_number: Option<u64>,
    changed: watch::Receiver<()>,
}

impl Subscription {
    pub(crate) fn new(shared: Arc<Shared>, history: &History, last_event_id: Option<&str>) -> Self {
        let (thread, source) = (
            shared.threads.get_or_create_thread(history.thread()),
            EventSource::new(history.thread(), history.nonce()),
        );
        let (next_number, changed) =
            (last_event_id.map(|id| shared.events.parse_next_number(id)), shared.events.changed.subscribe());
        Self { shared, thread, source, next_number, changed }
    }

    /// Waits until there are more events. `None` once the dispatcher has shut down.
    pub async fn read_events(&mut self) -> Option<Vec<NumberedEvent>> {
        let halt = self.shared.halt.clone();
        let wait_for_events = async {
            loop {
                request_events(&self.shared, &self.thread);
                let events = self.shared.events.read_events(&self.source, &mut self.next_number);
                if !events.is_empty() {
                    return events;
                }
                // On a timeout the request is renewed.
                let _ = tokio::time::timeout(WATCH_RENEWAL_INTERVAL, self.changed.changed()).await;
            }
        };
        halt.run_until_cancelled(wait_for_events).await
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("thread", &self.thread.id).finish_non_exhaustive()
    }
}
