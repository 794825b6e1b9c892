//! Keeps a shared runner from mixing the conversations or the events of two users.

use std::sync::{Arc, OnceLock};

use crate::event::{EventSender, Subscription};
use crate::{Events, RunError, threads};

/// A runner's thread, and the subscribers to that thread.
pub(super) struct ThreadBinding {
    pub(super) id: String,
    /// For a generated `id`: the task that started the first run. `None` if the user chose `id`.
    owner_task: Option<OnceLock<Option<tokio::task::Id>>>,
    subscriptions: Vec<Arc<Subscription>>,
}

impl ThreadBinding {
    pub(super) fn generate() -> Self {
        Self { id: threads::new_id(), owner_task: Some(OnceLock::new()), subscriptions: Vec::new() }
    }

    /// A subscription that another runner shares stays with that runner's thread.
    pub(super) fn set_id(&mut self, id: String) {
        if id != self.id {
            self.subscriptions.retain(|subscription| Arc::strong_count(subscription) == 1);
        }
        (self.id, self.owner_task) = (id, None);
    }

    /// Unlike `clone`, this keeps a generated `id`.
    pub(super) fn copy_with_same_id(&self) -> Self {
        Self { id: self.id.clone(), owner_task: None, subscriptions: self.subscriptions.clone() }
    }

    /// A web server handles each connection in its own task, so two tasks may be two users.
    pub(super) fn check_task(&self) -> Result<(), RunError> {
        let task = tokio::task::try_id();
        match &self.owner_task {
            Some(owner_task) if *owner_task.get_or_init(|| task) != task => Err(RunError::SharedRunner),
            _ => Ok(()),
        }
    }

    pub(super) fn subscribe(&mut self, backlog: usize) -> Events {
        let (subscription, events) = Subscription::create(backlog);
        self.subscriptions.retain(|subscription| subscription.sender.has_receiver());
        self.subscriptions.push(subscription);
        events
    }

    pub(super) fn get_senders(&self) -> Box<[Arc<EventSender>]> {
        self.subscriptions.iter().filter_map(|subscription| subscription.bind_to_thread(&self.id)).collect()
    }
}

impl Clone for ThreadBinding {
    fn clone(&self) -> Self {
        match self.owner_task {
            Some(_) => Self { subscriptions: self.subscriptions.clone(), ..Self::generate() },
            None => self.copy_with_same_id(),
        }
    }
}
