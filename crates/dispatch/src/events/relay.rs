//! What dispatchers tell each other through the store. A lost signal only causes a delay, or a gap in the events.

use std::sync::Arc;
use std::time::Duration;

use consort_core::store::Notifications;
use consort_core::{MessageId, TurnId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::time::Instant;

use super::EventSource;
use super::buffer::create_custom_event;
use crate::DispatchError;
use crate::control::check_for_cancel;
use crate::local_thread::{LocalThread, Notice};
use crate::shared::Shared;

/// Well within [`WATCH_TIMEOUT`](super::buffer::WATCH_TIMEOUT).
pub(super) const WATCH_RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// The chunks of this long share a signal.
const BATCH_INTERVAL: Duration = Duration::from_millis(20);
const MAX_BATCH_SIZE: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    /// The thread's inbox has a cancel, or a message has been withdrawn.
    InboxChanged {
        thread: String,
    },
    /// The sender needs the thread's events.
    Watch {
        thread: String,
    },
    Events(Vec<RelayedEvent>),
    HealthCheck,
}

/// An event in its JSON form, with the ids that this form leaves out.
#[derive(Serialize, Deserialize)]
pub(crate) struct RelayedEvent(Arc<EventSource>, Value, Option<TurnId>, Option<MessageId>);

pub(crate) async fn publish_signal(shared: &Shared, signal: Signal) -> Result<(), DispatchError> {
    Ok(shared.get_inbox()?.publish(&json!([shared.events.dispatcher_id, signal]).to_string()).await?)
}

/// Asks the other processes for the thread's events, unless that has been done recently.
pub(crate) fn request_events(shared: &Arc<Shared>, thread: &LocalThread) {
    let last_request = &mut thread.state.lock().last_watch_request;
    if last_request.is_none_or(|time| time.elapsed() >= WATCH_RENEWAL_INTERVAL) {
        *last_request = Some(Instant::now());
        let (shared, signal) = (shared.clone(), Signal::Watch { thread: thread.id.to_string() });
        // In a task, so that a store which takes no writes holds up no reader.
        tokio::spawn(async move { publish_signal(&shared, signal).await });
    }
}

pub(crate) async fn receive_signals(shared: Arc<Shared>, mut notifications: Notifications) {
    loop {
        let payload = match notifications.recv().await {
            Ok(payload) => payload,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        // A later release may send other signals.
        match serde_json::from_str::<(String, Signal)>(&payload) {
            Ok((sender_id, _)) if sender_id == shared.events.dispatcher_id => {}
            Ok((_, Signal::Watch { thread })) => shared.events.watch_thread(thread),
            Ok((_, Signal::Events(events))) => {
                events.into_iter().for_each(|event| receive_event(&shared, event))
            }
            Ok((_, Signal::InboxChanged { thread }))
                if let Some(thread) = shared.threads.find_thread(&thread) =>
            {
                thread.notify_waiters(None, &Notice::Changed);
                let task_shared = shared.clone();
                shared.spawn_task(async move { check_for_cancel(&task_shared, &thread).await });
            }
            _ => {}
        }
    }
}

fn receive_event(shared: &Shared, RelayedEvent(source, mut json, turn_id, message_id): RelayedEvent) {
    let (Some(kind), Some(payload)) =
        (json["type"].as_str().map(String::from), json.get_mut("data").map(Value::take))
    else {
        return;
    };
    let mut event = create_custom_event(&kind, payload);
    (event.turn_id, event.message_id) = (turn_id, message_id);
    (event.path, event.time) =
        (Arc::deserialize(&json["path"]).unwrap_or_default(), json["time"].as_u64().unwrap_or(event.time));
    if ["started", "stopped"].contains(&&*kind)
        && let Some(thread) = shared.threads.find_thread(&source.thread)
    {
        thread.notify_waiters(None, &Notice::Changed);
    }
    shared.events.push_remote_event(source, event);
}

pub(crate) async fn forward_events(shared: Arc<Shared>) {
    let mut changed = shared.events.changed.subscribe();
    while changed.changed().await.is_ok() {
        for batch in shared.events.take_unpublished_events().chunks(MAX_BATCH_SIZE) {
            let signal = Signal::Events(
                batch
                    .iter()
                    .map(|(source, event)| {
                        RelayedEvent(source.clone(), json!(event), event.turn_id, event.message_id)
                    })
                    .collect(),
            );
            if let Err(error) = publish_signal(&shared, signal).await {
                shared.log_store_failure(None, error);
            }
        }
        tokio::time::sleep(BATCH_INTERVAL).await;
    }
}
