//! Finds the first attempt of a message that has a retry count and no key. Equal messages have ids with the same fingerprint.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use consort_core::Status;
use consort_core::store::Query;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::message::Identity;
use crate::next_action::list_message_ids;
use crate::shared::{Shared, read_thread};
use crate::{DispatchError, Message};

/// OpenAI's clients wait this long for a lost reply before they retry.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(600);
const MAX_FIRST_ATTEMPTS: usize = 10_000;

/// By fingerprint, the id of a first attempt that the store does not have: it is being admitted, or was refused.
#[derive(Default)]
pub(crate) struct FirstAttempts(Mutex<HashMap<String, (String, Instant)>>);

impl FirstAttempts {
    /// Called once the store has the message.
    pub(crate) fn remove_message(&self, message: &Message) {
        let mut attempts = self.0.lock();
        if attempts.get(message.get_fingerprint()).is_some_and(|(id, _)| *id == message.id) {
            attempts.remove(message.get_fingerprint());
        }
    }

    fn add_message(&self, message: &Message) {
        let mut attempts = self.0.lock();
        if attempts.len() >= MAX_FIRST_ATTEMPTS {
            attempts.clear();
        }
        attempts.insert(message.get_fingerprint().to_owned(), (message.id.clone(), Instant::now()));
    }

    fn find_id(&self, fingerprint: &str) -> Option<String> {
        self.0
            .lock()
            .get(fingerprint)
            .filter(|(_, time)| time.elapsed() < MAX_RETRY_DELAY)
            .map(|(id, _)| id.clone())
    }
}

/// Gives `message` its id, which for a retry is that of its first attempt.
pub(crate) async fn identify_message(shared: &Shared, message: &mut Message) -> Result<(), DispatchError> {
    message.assign_id();
    let Identity::Attempt(retry_count) = message.identity else { return Ok(()) };
    if retry_count > 0
        && let Some(id) = find_first_attempt(shared, message).await?
    {
        message.id = id;
    } else {
        shared.first_attempts.add_message(message);
    }
    Ok(())
}

async fn find_first_attempt(shared: &Shared, message: &Message) -> Result<Option<String>, DispatchError> {
    let fingerprint = message.get_fingerprint();
    if let Some(id) = shared.first_attempts.find_id(fingerprint) {
        return Ok(Some(id));
    }
    let is_recent = |time: SystemTime| time.elapsed().unwrap_or_default() < MAX_RETRY_DELAY;
    let Some(thread) = &message.thread else {
        let mut query = Query::default();
        (query.id_prefix, query.limit) = (Some(fingerprint.to_owned()), Some(1));
        let latest_thread = shared.store.query_threads(&query).await?.pop();
        return Ok(latest_thread
            .filter(|thread| thread.status == Status::Running || is_recent(thread.updated))
            .map(|thread| thread.id));
    };
    let (entries, history) = read_thread(&*shared.store, thread).await?;
    let latest_run = history
        .as_ref()
        .and_then(|history| history.runs().last())
        .filter(|run| run.get_stop_time().is_none_or(is_recent));
    let mut ids = entries
        .iter()
        .rev()
        .map(|entry| &*entry.key)
        .chain(latest_run.and_then(|run| list_message_ids(run).next()));
    Ok(ids.find(|id| id.starts_with(fingerprint)).map(String::from))
}
