use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;

use super::{Event, EventData};

/// A bounded [`Stream`] of the events of one thread.
///
/// A run never waits for its subscribers. One that falls behind loses the oldest events, and gets
/// an [`EventData::Lagged`] that counts them.
#[derive(Debug)]
pub struct Events(Arc<Mutex<Queue>>);

/// Ends its [`Events`] when it is dropped.
pub(crate) struct EventSender {
    queue: Arc<Mutex<Queue>>,
    backlog: usize,
}

/// Not tokio's broadcast channel, which allocates its whole backlog for each run.
#[derive(Debug, Default)]
struct Queue {
    events: VecDeque<Arc<Event>>,
    lost_count: u64,
    is_closed: bool,
    waker: Option<Waker>,
}

/// The sending side of one [`Events`].
pub(crate) struct Subscription {
    pub(crate) sender: Arc<EventSender>,
    /// Set by the first run, so that runs of other threads cannot reach this subscriber.
    thread: OnceLock<String>,
}

impl Subscription {
    pub(crate) fn create(backlog: usize) -> (Arc<Self>, Events) {
        let queue = Arc::<Mutex<Queue>>::default();
        let sender = Arc::new(EventSender { queue: queue.clone(), backlog: backlog.max(1) });
        (Arc::new(Self { sender, thread: OnceLock::new() }), Events(queue))
    }

    pub(crate) fn bind_to_thread(&self, thread: &str) -> Option<Arc<EventSender>> {
        (self.thread.get_or_init(|| thread.to_owned()) == thread).then(|| self.sender.clone())
    }
}

impl EventSender {
    pub(crate) fn has_receiver(&self) -> bool {
        Arc::strong_count(&self.queue) > 1
    }

    pub(crate) fn send_event(&self, event: Arc<Event>) {
        self.update_queue(|queue| {
            if queue.events.len() >= self.backlog {
                queue.events.pop_front();
                queue.lost_count += 1;
            }
            queue.events.push_back(event);
        });
    }

    fn update_queue(&self, update: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        update(&mut queue);
        let waker = queue.waker.take();
        drop(queue);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Drop for EventSender {
    fn drop(&mut self) {
        self.update_queue(|queue| queue.is_closed = true);
    }
}

impl Events {
    /// The next event, or `None` once the runner and its runs have been dropped.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        StreamExt::next(self).await
    }
}

impl Stream for Events {
    type Item = Arc<Event>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut queue = self.0.lock();
        if queue.lost_count > 0 {
            return Poll::Ready(Some(Arc::new(Event::new(EventData::Lagged {
                lost: std::mem::take(&mut queue.lost_count),
            }))));
        }
        let event = queue.events.pop_front();
        if event.is_some() || queue.is_closed {
            return Poll::Ready(event);
        }
        queue.waker = Some(cx.waker().clone());
        Poll::Pending
    }
}
