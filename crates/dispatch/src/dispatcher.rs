use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use consort_core::store::{Checkpointer, StoreError};
use consort_core::{Answer, History, threads};
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

use crate::events::relay::{self, Signal};
use crate::local_thread::Notice;
use crate::shared::Shared;
use crate::{
    Control, DispatchError, FoundMessage, Message, Options, Subscription, TeamRegistry, Ticket, admission,
    control, lookup, recovery,
};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);
/// A check writes to the store, and anyone may ask for one.
const HEALTH_CACHE_TIME: Duration = Duration::from_secs(1);

/// Accepts work for teams, and executes it. Clones are the same dispatcher.
#[derive(Clone)]
pub struct Dispatcher {
    shared: Arc<Shared>,
    last_health_check: Arc<tokio::sync::Mutex<Option<(Instant, bool)>>>,
    _background_guard: Arc<DropGuard>,
}

impl Dispatcher {
    /// From now on it also continues whatever other dispatchers of these teams leave in `store`, which needs an inbox.
    pub async fn start(
        store: impl Checkpointer,
        teams: TeamRegistry,
        options: Options,
    ) -> Result<Self, DispatchError> {
        let shared = Arc::new(Shared::new(Arc::new(store), teams, options));
        let notifications = shared.get_inbox()?.subscribe().await?;
        threads::migrate_queued_messages(&*shared.store).await?;
        let background = shared.halt.child_token();
        tokio::spawn(
            background
                .clone()
                .run_until_cancelled_owned(relay::receive_signals(shared.clone(), notifications)),
        );
        tokio::spawn(background.clone().run_until_cancelled_owned(relay::forward_events(shared.clone())));
        tokio::spawn(background.clone().run_until_cancelled_owned(recovery::scan_store(shared.clone())));
        Ok(Self {
            shared,
            last_health_check: Arc::default(),
            _background_guard: Arc::new(background.drop_guard()),
        })
    }

    /// Returns once the message is stored. It then runs once, after those that its thread accepted earlier.
    pub async fn submit(&self, message: Message) -> Result<Ticket, DispatchError> {
        self.shared.run_request(admission::admit_message(self.shared.clone(), message)).await
    }

    /// `None` unless `thread` has a message with this id, and belongs to this team and this context.
    pub async fn find_message(
        &self,
        team: &str,
        thread: &str,
        context: Value,
        message_id: &str,
    ) -> Result<Option<FoundMessage>, DispatchError> {
        lookup::find_message(&self.shared, team, thread, context, message_id).await
    }

    /// Returns once the answers are stored; they do not wait behind queued messages. With none, it resumes the thread.
    pub async fn answer(&self, thread: &str, answers: Vec<Answer>) -> Result<(), DispatchError> {
        self.admit_answers(thread, answers, None).await
    }

    /// Returns once the cancel is stored. The run can be resumed, and the messages queued behind it still run.
    pub async fn cancel(&self, thread: &str) -> Result<(), DispatchError> {
        self.control_run(thread, Control::Cancel, None).await
    }

    /// Returns once the request is stored. With a `version`, which is the thread's [`count_transitions`](History::count_transitions)
    /// when it was read, it fails if a run has started or stopped since.
    pub async fn control_run(
        &self,
        thread: &str,
        control: Control,
        version: Option<usize>,
    ) -> Result<(), DispatchError> {
        match control {
            Control::Resume => self.admit_answers(thread, Vec::new(), version).await,
            Control::Cancel => control::cancel_run(&self.shared, thread, None, version).await,
            Control::Abandon => control::abandon_run(&self.shared, thread, version).await,
        }
    }

    async fn admit_answers(
        &self,
        thread: &str,
        answers: Vec<Answer>,
        version: Option<usize>,
    ) -> Result<(), DispatchError> {
        self.shared
            .run_request(control::admit_answers(self.shared.clone(), thread.to_owned(), answers, version))
            .await
    }

    /// As [`withdraw_message`](crate::withdraw_message), and ends the message's tickets.
    pub async fn withdraw_message(&self, thread: &str, message_id: &str) -> Result<(), DispatchError> {
        crate::withdraw_message(&*self.shared.store, thread, message_id).await?;
        self.shared
            .threads
            .find_thread(thread)
            .inspect(|thread| thread.notify_waiters(Some(message_id), &Notice::Changed));
        // If this is lost, a ticket in another process finds out by polling.
        let _ = relay::publish_signal(&self.shared, Signal::InboxChanged { thread: thread.to_owned() }).await;
        Ok(())
    }

    /// The thread's recent and future events, whichever process executes it: those after `last_event_id`, if that is given.
    pub async fn subscribe(
        &self,
        thread: &str,
        last_event_id: Option<&str>,
    ) -> Result<Subscription, DispatchError> {
        let history = History::load(&*self.shared.store, thread).await?;
        Ok(Subscription::new(self.shared.clone(), &history, last_event_id))
    }

    /// The teams.
    pub fn get_teams(&self) -> Arc<TeamRegistry> {
        self.shared.get_teams()
    }

    /// Runs that are executing keep their old team until they stop.
    pub fn replace_teams(&self, teams: TeamRegistry) {
        *self.shared.teams.lock() = Arc::new(teams);
    }

    /// The store.
    pub fn get_store(&self) -> &dyn Checkpointer {
        &*self.shared.store
    }

    /// What counts against [`Options::max_runs`] now.
    pub fn count_active_runs(&self) -> usize {
        self.shared.options.max_runs - self.shared.permits.available_permits()
    }

    /// Whether it accepts work, and its store takes a write within two seconds.
    pub async fn is_healthy(&self) -> bool {
        let mut last_check = self.last_health_check.lock().await;
        if last_check.is_none_or(|(time, _)| time.elapsed() > HEALTH_CACHE_TIME) {
            let timeout_error =
                || Err(StoreError::Backend("the store did not respond to a health check".into()).into());
            let result = tokio::time::timeout(
                HEALTH_TIMEOUT,
                relay::publish_signal(&self.shared, Signal::HealthCheck),
            )
            .await;
            let result = result
                .unwrap_or_else(|_| timeout_error())
                .inspect_err(|error| self.shared.log_store_failure(None, error));
            *last_check = Some((Instant::now(), result.is_ok()));
        }
        last_check.is_some_and(|(_, is_healthy)| is_healthy) && !self.shared.tasks.is_closed()
    }

    /// Accepts no more work, and gives runs `grace` to stop. The rest are left to another dispatcher, or the next start.
    pub async fn shut_down(&self, grace: Duration) {
        self.shared.tasks.close();
        // Whatever has not finished by then is dropped.
        let _ = tokio::time::timeout(grace, self.shared.tasks.wait()).await;
        self.shared.halt.cancel();
        self.shared.tasks.wait().await;
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("options", &self.shared.options).finish_non_exhaustive()
    }
}
