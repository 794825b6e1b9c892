use std::time::Duration;

use consort_agent::Task;
use consort_core::store::{EntryKind, InboxEntry};
use consort_core::{Error, History, RunError, threads};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::user_answer::AnswerScope;
use crate::{DispatchError, UserAnswer};

/// In hexadecimal digits.
const FINGERPRINT_LENGTH: usize = 16;

/// A user's message to a team.
// It is stored while it is queued, so its field names are a format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub(crate) team: String,
    /// `None` for a thread of its own, which is named after `id`.
    pub(crate) thread: Option<String>,
    /// The same for each retry. It is set when the message is submitted.
    pub(crate) id: String,
    pub(crate) task: Task,
    /// What the thread's context must be, as a list of none or one.
    pub(crate) context: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) traceparent: Option<String>,
    /// Not stored, because a queued message was written before any question that it could meet.
    #[serde(skip)]
    pub(crate) answer_scope: AnswerScope,
    #[serde(skip)]
    pub(crate) identity: Identity,
    #[serde(skip)]
    pub(crate) resumes_stopped_run: bool,
    #[serde(skip)]
    pub(crate) cancel_delay: Option<Duration>,
}

/// How a message's retries are recognised.
#[derive(Clone, Debug, Default)]
pub(crate) enum Identity {
    #[default]
    Unique,
    Key(String),
    /// By its content, with the number of earlier attempts.
    Attempt(u32),
}

impl Message {
    /// A message that begins a new thread.
    pub fn new(team: &str, task: impl Into<Task>) -> Self {
        let (thread, id, context, traceparent, answer_scope, identity, resumes_stopped_run, cancel_delay) =
            Default::default();
        Self {
            team: team.to_owned(),
            task: task.into(),
            thread,
            id,
            context,
            traceparent,
            answer_scope,
            identity,
            resumes_stopped_run,
            cancel_delay,
        }
    }

    /// Continues this thread, or begins it.
    #[must_use]
    pub fn with_thread(self, thread: &str) -> Self {
        Self { thread: Some(thread.to_owned()), ..self }
    }

    /// Gives a new thread this context, and requires it of an existing one.
    #[must_use]
    pub fn with_context(self, context: Value) -> Self {
        Self { context: vec![context], ..self }
    }

    /// Makes a retry with the same key join the first attempt. A key belongs to one team, thread and context.
    #[must_use]
    pub fn with_key(self, key: &str) -> Self {
        Self { identity: Identity::Key(key.to_owned()), ..self }
    }

    /// For a client that counts its retries and has no key. If `retry_count` is above 0, this joins the latest equal
    /// message that was also given a count, unless that stopped more than ten minutes ago.
    #[must_use]
    pub fn with_retry_count(self, retry_count: u32) -> Self {
        Self { identity: Identity::Attempt(retry_count), ..self }
    }

    /// Makes a retry resume the first attempt's run if that has failed or been cancelled, rather than report it.
    #[must_use]
    pub fn resume_on_retry(self) -> Self {
        Self { resumes_stopped_run: true, ..self }
    }

    /// Cancels the run `delay` after its [`Ticket`](crate::Ticket) is dropped, unless a retry has joined it.
    #[must_use]
    pub fn cancel_when_dropped(self, delay: Duration) -> Self {
        Self { cancel_delay: Some(delay), ..self }
    }

    /// Continues the caller's trace, from a W3C `traceparent`.
    #[must_use]
    pub fn with_traceparent(self, traceparent: &str) -> Self {
        Self { traceparent: Some(traceparent.to_owned()), ..self }
    }

    /// If the thread waits for [the user](consort_core::Responder::User), the text answers each such question and starts no run.
    /// Only `yes` or `approve` approves a call.
    #[must_use]
    pub fn allow_as_answer(mut self) -> Self {
        self.answer_scope.text = Some(self.task.text());
        self
    }

    /// Adds text from the user's application to the task. After [`allow_as_answer`](Self::allow_as_answer), it is no part of an answer.
    #[must_use]
    pub fn append_text(mut self, text: String) -> Self {
        self.task.parts.push(consort_llm::Part::Text(text));
        self
    }

    /// Refuses the message unless it answers a question: one of the run that `first_message_id` started, if that is given.
    #[must_use]
    pub fn require_question(mut self, first_message_id: Option<&str>) -> Self {
        (self.answer_scope.is_required, self.answer_scope.first_message_id) =
            (true, first_message_id.map(String::from));
        self
    }

    /// Answers one question to the user, and starts no run.
    #[must_use]
    pub fn with_answer(mut self, question_id: &str, answer: UserAnswer) -> Self {
        self.answer_scope.answers.push((question_id.to_owned(), answer));
        self
    }

    /// Gives the output or the error of a call to a [client tool](consort_agent::ClientTool). It is ignored unless that call is open.
    #[must_use]
    pub fn with_tool_result(mut self, call_id: &str, result: Result<String, String>) -> Self {
        self.answer_scope.tool_results.push((call_id.to_owned(), result));
        self
    }

    pub(crate) fn get_thread(&self) -> &str {
        self.thread.as_deref().unwrap_or(&self.id)
    }

    pub(crate) fn assign_id(&mut self) {
        let hash_json = |value: Value, length: usize| {
            blake3::hash(value.to_string().as_bytes()).to_hex()[..length].to_owned()
        };
        self.id = match &self.identity {
            Identity::Unique => threads::new_id(),
            Identity::Key(key) => hash_json(json!([self.team, self.context.first(), key]), 32),
            Identity::Attempt(_) => {
                hash_json(json!([self.team, self.context, self.thread, self.task]), FINGERPRINT_LENGTH)
                    + &threads::new_id()
            }
        };
    }

    /// The part of the id that equal messages of the kind [`Identity::Attempt`] share.
    pub(crate) fn get_fingerprint(&self) -> &str {
        self.id.get(..FINGERPRINT_LENGTH).unwrap_or(&self.id)
    }

    pub(crate) fn check_context(&self, history: &History) -> Result<(), RunError> {
        match self.context.iter().all(|context| context == history.context()) {
            true => Ok(()),
            false => Err(RunError::ContextChanged(history.thread().to_owned())),
        }
    }

    /// Fails unless this is a retry of the message that has its id and `stored_task`.
    pub(crate) fn check_is_retry(&self, stored_task: &Task) -> Result<(), DispatchError> {
        // A stored thread has its own past, so a later message is stored without `earlier`.
        let is_equal = stored_task.parts == self.task.parts
            && (stored_task.earlier.is_empty() || stored_task.earlier == self.task.earlier);
        if is_equal { Ok(()) } else { Err(DispatchError::KeyReused) }
    }

    pub(crate) fn encode_entry(&self) -> Result<InboxEntry, DispatchError> {
        Ok(InboxEntry::new(EntryKind::Message, &self.id, rmp_serde::to_vec_named(self).map_err(Error::from)?))
    }

    pub(crate) fn decode_entry(entry: &InboxEntry) -> Result<Self, DispatchError> {
        Ok(rmp_serde::from_slice(&entry.body).map_err(Error::from)?)
    }
}
