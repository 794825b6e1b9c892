use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Reporter, Run, Scope};
use crate::journal::Body;
use crate::journal::path::escape_name;
use crate::{Error, EventData, Lifetime, MessageId, Result};

/// One position in a run, through which code reads and writes the journal.
///
/// Code that gets a context may run again when its thread is resumed, so whatever it does that is
/// not repeatable must go through [`effect`](Self::effect) or [`action`](Self::action).
///
/// An effect is known by its context, its name, its request, and how many equal ones came before it there.
/// That never depends on timing, because a context is not `Clone` and does one thing at a time.
/// For concurrent work, give each branch a [`child`](Self::child).
pub struct Context {
    pub(super) scope: Scope,
    /// Boxed on first use, because most nodes never need it.
    pub(super) counts: Option<Box<Counts>>,
}

#[derive(Default)]
pub(super) struct Counts {
    by_segment: HashMap<String, u32>,
    /// By a segment up to its content key: the first detail that was used with it here.
    pub(super) first_details: HashMap<String, String>,
    all: u64,
}

impl Context {
    /// A context for work that may run beside this one's. It inherits the extensions.
    ///
    /// If this context has halted, so has the child: make concurrent children before starting any.
    pub fn child(&mut self, key: impl Display) -> Context {
        let (path, order) = self.allocate_path(&key.to_string());
        self.create_child_at(None, path, order)
    }

    /// A [`child`](Self::child) whose events, notes and questions carry `name` in their path.
    pub fn named(&mut self, name: &str) -> Context {
        let (path, order) = self.allocate_path(name);
        self.create_child_at(Some(name), path, order)
    }

    /// The names given to [`named`](Self::named), from the outermost inwards.
    pub fn path(&self) -> &[String] {
        &self.scope.frame.names
    }

    /// The thread's id.
    pub fn thread(&self) -> &str {
        &self.run().thread
    }

    /// Who and what the thread is about, as given when it began.
    pub fn thread_context(&self) -> &Value {
        &self.run().context
    }

    /// A key that only this context has, and that is the same each time its run is resumed. For a
    /// key for each of several actions, give each a [`child`](Self::child).
    pub fn idempotency_key(&self) -> String {
        self.run().hash_path(&self.scope.path()).hex()
    }

    /// Names this context among all of its run's. It is the same on a resume, and in a fork.
    pub fn get_journal_path(&self) -> String {
        self.scope.path().into_owned()
    }

    /// How long the run has been executing, without waiting and downtime.
    pub fn active_time(&self) -> Duration {
        self.run().active_time()
    }

    /// The extension of this type, if this context or an ancestor was given one, or an `Arc` of one.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.scope.frame.extensions.get()
    }

    /// Gives this context and its later children a dependency. Extensions are never stored.
    pub fn provide<T: Send + Sync + 'static>(&mut self, extension: T) {
        let mut frame = self.scope.to_frame();
        frame.extensions.insert(extension);
        self.scope = Scope::of(frame);
    }

    /// The `T` that all contexts of this run share until it stops, or all runs of a replay. The first
    /// caller creates it from the notes of `log_kind` that were [logged](Reporter::log) earlier in this
    /// run or, for [`Lifetime::Thread`], in this thread. A replay has no such notes.
    pub fn get_or_create_singleton<T: Send + Sync + 'static, N: DeserializeOwned>(
        &self,
        log_kind: &str,
        lifetime: Lifetime,
        create: impl FnOnce(Vec<N>) -> T,
    ) -> Result<Arc<T>> {
        let run = self.run();
        let mut singletons = run.replay.as_ref().map_or(&run.singletons, |replay| &replay.singletons).lock();
        if let Some(singleton) = singletons.iter().find_map(|singleton| singleton.clone().downcast().ok()) {
            return Ok(singleton);
        }
        let logs = run.earlier_logs.iter().filter(|(log_lifetime, kind, _)| {
            kind == log_kind && (lifetime == Lifetime::Thread || *log_lifetime == lifetime)
        });
        let singleton = Arc::new(create(logs.map(|(.., body)| body.read()).collect::<Result<_>>()?));
        singletons.push(singleton.clone());
        Ok(singleton)
    }

    /// Whether anything that this context does is recorded.
    pub fn is_recording(&self) -> bool {
        self.scope.frame.records()
    }

    /// `value` as it would be read back from the journal. Fails if it could not be.
    pub fn convert_to_stored<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        if self.is_recording() { Ok(Body::encode_and_decode(&value)?.1) } else { Ok(value) }
    }

    /// Sends an [`EventData::Custom`] to subscribers. `payload` is called only if there are any.
    pub fn emit(&self, kind: &str, payload: impl FnOnce() -> Value) {
        self.send_event(|| EventData::Custom { kind: kind.to_owned(), payload: payload() });
    }

    /// Sends an event to subscribers. `create_data` is called only if there are any.
    pub fn send_event(&self, create_data: impl FnOnce() -> EventData) {
        self.scope.send_event(create_data);
    }

    /// A handle for reporting from inside an effect.
    pub fn reporter(&self) -> Reporter {
        Reporter { scope: self.scope.clone(), message_id: None }
    }

    /// A [`reporter`](Self::reporter) whose events have the message id of the next [ordinal effect](Self::run_ordinal_effect) called `effect_name`.
    pub fn create_message_reporter(&self, effect_name: &str) -> Reporter {
        let create_id = || MessageId(self.run().hash_path(&self.peek_path(&escape_name(effect_name))));
        Reporter { scope: self.scope.clone(), message_id: self.run().is_observed().then(create_id) }
    }

    /// Whether this is a [replay](crate::replay), in which no effect runs.
    pub fn is_replay(&self) -> bool {
        self.run().replay.is_some()
    }

    /// Adds to the run's [notes](crate::RunLog::notes), once however often this code runs.
    /// The note is stored with the next commit.
    pub fn note(&mut self, kind: &str, note: &impl Serialize) -> Result<()> {
        self.run().find_halt_inside(&self.scope.path()).map_or(Ok(()), Err)?;
        let (path, order) = self.allocate_path(kind);
        if self.run().get_slot(&path).is_some() {
            Ok(())
        } else {
            self.scope.note(Some(path), order, kind, None, note)
        }
    }

    /// Returns once every note and value so far is durable.
    pub async fn commit(&mut self) -> Result<()> {
        self.run().commit().await
    }

    /// Ends the run as [`Outcome::Limit`](crate::Outcome::Limit). Return the error; if a caller
    /// drops it instead, the run ends so all the same.
    #[must_use = "return this error"]
    pub fn limit(&self, name: &str, message: impl Display) -> Error {
        self.scope.record_halt(Error::limit(name, message))
    }

    /// Ends the whole run as [`Outcome::Rejected`](crate::Outcome::Rejected), with `explanation` for the user.
    ///
    /// Effects in flight finish, and no context starts another. Return the error; if a caller drops
    /// it instead, the run ends so all the same.
    #[must_use = "return this error"]
    pub fn reject(&self, explanation: impl Into<String>) -> Error {
        self.run().record_rejection(&self.scope.path(), self.scope.order(), explanation.into())
    }

    pub(crate) fn from_scope(scope: Scope) -> Self {
        Self { scope, counts: None }
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.scope
    }

    pub(super) fn run(&self) -> &Run {
        &self.scope.frame.run
    }

    pub(super) fn create_child_at(&self, name: Option<&str>, path: String, order: Vec<u64>) -> Context {
        let halt = self.scope.check_can_proceed().err();
        let mut frame = self.scope.to_frame();
        (frame.path, frame.order) = (path, order);
        if let Some(name) = name {
            frame.names = self.path().iter().map(String::as_str).chain([name]).map(Into::into).collect();
            frame.turn_path_length = frame.path.len();
        }
        let scope = Scope::of(frame);
        halt.map(|halt| scope.record_halt(halt));
        Self::from_scope(scope)
    }

    /// The path of the next thing called `name` here, and its rank among all that the run does.
    pub(super) fn allocate_path(&mut self, name: &str) -> (String, Vec<u64>) {
        self.allocate_segment(&escape_name(name))
    }

    /// As [`allocate_path`](Self::allocate_path), for a segment that is escaped already.
    pub(super) fn allocate_segment(&mut self, segment: &str) -> (String, Vec<u64>) {
        let path = self.peek_path(segment);
        let counts = self.counts.get_or_insert_default();
        *counts.by_segment.entry(segment.to_owned()).or_default() += 1;
        counts.all += 1;
        (path, [self.scope.order(), vec![counts.all]].concat())
    }

    /// The path that [`allocate_segment`](Self::allocate_segment) would return.
    pub(super) fn peek_path(&self, segment: &str) -> String {
        match self.counts.as_ref().and_then(|counts| counts.by_segment.get(segment)) {
            Some(count) => format!("{}/{segment}#{count}", self.scope.path()),
            None => format!("{}/{segment}", self.scope.path()),
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({}{})", self.thread(), self.scope.path())
    }
}
