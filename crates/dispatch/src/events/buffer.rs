//! The latest events of all threads, numbered, so that a reader can continue from the last one it saw.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use consort_core::{Event, EventData, threads};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

/// Roughly how much memory the events may take. The oldest are discarded first.
const MAX_BYTES: usize = 16 << 20;
/// How long another process's request for a thread's events holds.
pub(super) const WATCH_TIMEOUT: Duration = Duration::from_secs(30);

/// An event of a [`Subscription`](crate::Subscription).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NumberedEvent {
    /// For continuing after it. A `lagged` event has none, and says that some are gone.
    pub id: Option<String>,
    /// The event. The dispatcher adds `started` and `stopped`. One from another process is an [`EventData::Custom`] with the same JSON.
    pub event: Arc<Event>,
}

/// A thread. The nonce tells it from a removed one that had its id.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EventSource {
    pub(super) thread: String,
    nonce: String,
}

pub(crate) struct EventBuffer {
    /// Tells this dispatcher's event ids and signals from another's.
    pub(super) dispatcher_id: String,
    state: Mutex<BufferState>,
    pub(super) changed: watch::Sender<()>,
}

#[derive(Default)]
struct BufferState {
    events: VecDeque<StoredEvent>,
    first_number: u64,
    byte_count: usize,
    /// When each request from another process expires.
    watched_threads: HashMap<String, Instant>,
    /// The events before this one have been checked against `watched_threads`.
    next_unchecked_number: u64,
}

struct StoredEvent {
    source: Arc<EventSource>,
    event: Arc<Event>,
    byte_count: usize,
    /// Whether the other processes have been sent it.
    is_published: bool,
}

impl EventSource {
    pub(crate) fn new(thread: &str, nonce: &str) -> Arc<Self> {
        Arc::new(Self { thread: thread.to_owned(), nonce: nonce.to_owned() })
    }
}

impl EventBuffer {
    pub(crate) fn new() -> Self {
        Self { dispatcher_id: threads::new_id(), state: Mutex::default(), changed: watch::Sender::new(()) }
    }

    pub(crate) fn push_event(&self, source: &Arc<EventSource>, event: Arc<Event>) {
        self.store_event(source.clone(), event, false);
    }

    /// For the events that the dispatcher adds to those of a run.
    pub(crate) fn push_marker(&self, source: &Arc<EventSource>, kind: &str, payload: Value) {
        self.push_event(source, Arc::new(create_custom_event(kind, payload)));
    }

    pub(super) fn push_remote_event(&self, source: Arc<EventSource>, event: Event) {
        self.store_event(source, Arc::new(event), true);
    }

    pub(super) fn watch_thread(&self, thread: String) {
        let mut state = self.state.lock();
        if state.watched_threads.insert(thread, Instant::now() + WATCH_TIMEOUT).is_none() {
            // Its earlier events are sent too.
            state.next_unchecked_number = 0;
        }
        drop(state);
        self.changed.send_replace(());
    }

    pub(crate) fn is_watched(&self, thread: &str) -> bool {
        self.state.lock().watched_threads.get(thread).is_some_and(|expiry| *expiry > Instant::now())
    }

    /// The events that other processes have asked for, and have not been sent.
    pub(super) fn take_unpublished_events(&self) -> Vec<(Arc<EventSource>, Arc<Event>)> {
        let BufferState { events, first_number, watched_threads, next_unchecked_number, .. } =
            &mut *self.state.lock();
        let now = Instant::now();
        watched_threads.retain(|_, expiry| *expiry > now);
        let start_number = std::mem::replace(next_unchecked_number, *first_number + events.len() as u64);
        let unchecked = events.range_mut(start_number.saturating_sub(*first_number) as usize..);
        let requested = unchecked
            .filter(|stored| !stored.is_published && watched_threads.contains_key(&stored.source.thread));
        requested
            .map(|stored| {
                stored.is_published = true;
                (stored.source.clone(), stored.event.clone())
            })
            .collect()
    }

    /// The number of the event after the one with this id. An id from another dispatcher gives a number that is out of range.
    pub(super) fn parse_next_number(&self, id: &str) -> u64 {
        let number =
            id.strip_prefix(&self.dispatcher_id).and_then(|rest| rest.strip_prefix('-')?.parse::<u64>().ok());
        number.map_or(u64::MAX, |number| number.saturating_add(1))
    }

    /// The source's events from `next_number` on, or with `None` from the oldest. It advances `next_number`.
    pub(super) fn read_events(
        &self,
        source: &EventSource,
        next_number: &mut Option<u64>,
    ) -> Vec<NumberedEvent> {
        let state = self.state.lock();
        let end = state.first_number + state.events.len() as u64;
        let requested = next_number.replace(end).unwrap_or(state.first_number);
        let start =
            if (state.first_number..=end).contains(&requested) { requested } else { state.first_number };
        let lagged = (start != requested)
            .then(|| NumberedEvent { id: None, event: Arc::new(create_custom_event("lagged", json!({}))) });
        let numbered = (start..)
            .zip(state.events.range((start - state.first_number) as usize..))
            .filter(|(_, stored)| *stored.source == *source);
        let events = numbered.map(|(number, stored)| NumberedEvent {
            id: Some(format!("{}-{number}", self.dispatcher_id)),
            event: stored.event.clone(),
        });
        lagged.into_iter().chain(events).collect()
    }

    fn store_event(&self, source: Arc<EventSource>, event: Arc<Event>, is_published: bool) {
        let byte_count = estimate_event_size(&event);
        let mut state = self.state.lock();
        state.byte_count += byte_count;
        state.events.push_back(StoredEvent { source, event, byte_count, is_published });
        while state.byte_count > MAX_BYTES
            && let Some(oldest) = state.events.pop_front()
        {
            state.byte_count -= oldest.byte_count;
            state.first_number += 1;
        }
        drop(state);
        self.changed.send_replace(());
    }
}

pub(super) fn create_custom_event(kind: &str, payload: Value) -> Event {
    Event::new(EventData::Custom { kind: kind.to_owned(), payload })
}

fn estimate_event_size(event: &Event) -> usize {
    let variable_size = match &event.data {
        EventData::Text { text, .. }
        | EventData::Thought { text }
        | EventData::AgentEnd { text }
        | EventData::ToolResult { text, .. } => text.len(),
        EventData::ToolCall { arguments: value, .. }
        | EventData::Custom { payload: value, .. }
        | EventData::Cost { usage: value, .. } => estimate_value_size(value),
        EventData::Step { updates, .. } => {
            updates.iter().map(|update| estimate_value_size(&update.update)).sum()
        }
        EventData::AgentStart {}
        | EventData::Dispatch { .. }
        | EventData::Merge { .. }
        | EventData::Done { .. } => 0,
        data => estimate_value_size(&json!(data)),
    };
    // With its path and its entry in the buffer.
    size_of::<Event>() * 3 + variable_size
}

fn estimate_value_size(value: &Value) -> usize {
    const NODE_BYTES: usize = 250;
    NODE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(estimate_value_size).sum(),
            Value::Object(fields) => fields.values().map(estimate_value_size).sum(),
            _ => 0,
        }
}
