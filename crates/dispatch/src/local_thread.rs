//! What this process knows of a thread that it is working on or waiting for. None of it is needed after a crash.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use consort_agent::Report;
use consort_core::{CancellationToken, Event};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Instant;

use crate::DispatchError;

#[derive(Clone, Default)]
pub(crate) struct LocalThreads(Arc<Mutex<HashMap<Arc<str>, Weak<LocalThread>>>>);

pub(crate) struct LocalThread {
    pub(crate) id: Arc<str>,
    /// Held while a request is admitted, so that requests keep the order of their arrival.
    pub(crate) admission_lock: tokio::sync::Mutex<()>,
    /// Held while notifications are delivered, so that they are sent in order.
    pub(crate) delivery_lock: tokio::sync::Mutex<()>,
    pub(crate) state: Mutex<LocalState>,
    owner: LocalThreads,
}

#[derive(Default)]
pub(crate) struct LocalState {
    /// The transition count and the token of the run that this process is executing.
    pub(crate) execution: Option<(usize, CancellationToken)>,
    /// For the messages that this process has queued behind that run.
    pub(crate) queued_permits: Vec<OwnedSemaphorePermit>,
    /// When other processes were last asked for the thread's events.
    pub(crate) last_watch_request: Option<Instant>,
    pub(crate) is_recovering: bool,
    /// The tickets, each with the id of its message.
    waiters: Vec<(String, mpsc::UnboundedSender<Notice>)>,
}

/// What a ticket is told.
#[derive(Clone)]
pub(crate) enum Notice {
    Started,
    /// One that the user may see.
    Event(Arc<Event>),
    Ended(Box<Result<Report, DispatchError>>),
    /// Something has changed, which the store shows.
    Changed,
}

impl LocalThreads {
    pub(crate) fn find_thread(&self, id: &str) -> Option<Arc<LocalThread>> {
        self.0.lock().get(id)?.upgrade()
    }

    pub(crate) fn get_or_create_thread(&self, id: &str) -> Arc<LocalThread> {
        let mut threads = self.0.lock();
        threads.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let thread = Arc::new(LocalThread {
                id: id.into(),
                admission_lock: ().into(),
                delivery_lock: ().into(),
                state: Mutex::default(),
                owner: self.clone(),
            });
            threads.insert(thread.id.clone(), Arc::downgrade(&thread));
            thread
        })
    }
}

impl LocalThread {
    pub(crate) fn is_executing(&self) -> bool {
        self.state.lock().execution.is_some()
    }

    pub(crate) fn add_waiter(&self, message_id: &str) -> mpsc::UnboundedReceiver<Notice> {
        let ((sender, receiver), waiters) = (mpsc::unbounded_channel(), &mut self.state.lock().waiters);
        waiters.retain(|(_, sender)| !sender.is_closed());
        waiters.push((message_id.to_owned(), sender));
        receiver
    }

    /// Those for `message_id`, or with `None` all.
    pub(crate) fn list_waiters(&self, message_id: Option<&str>) -> Vec<mpsc::UnboundedSender<Notice>> {
        let waiters = &self.state.lock().waiters;
        let selected = waiters
            .iter()
            .filter(|(id, sender)| message_id.is_none_or(|expected| id == expected) && !sender.is_closed());
        selected.map(|(_, sender)| sender.clone()).collect()
    }

    pub(crate) fn notify_waiters(&self, message_id: Option<&str>, notice: &Notice) {
        send_notice(&self.list_waiters(message_id), notice);
    }
}

pub(crate) fn send_notice(waiters: &[mpsc::UnboundedSender<Notice>], notice: &Notice) {
    // A ticket may have been dropped.
    waiters.iter().for_each(|waiter| _ = waiter.send(notice.clone()));
}

impl Drop for LocalThread {
    fn drop(&mut self) {
        let mut threads = self.owner.0.lock();
        // A successor may have been created since the last reference to this one was dropped.
        if threads.get(&self.id).is_some_and(|thread| thread.strong_count() == 0) {
            threads.remove(&self.id);
        }
    }
}
