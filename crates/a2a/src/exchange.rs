//! The recorded calls of a turn. Sending a message is an action; waiting for its task is safe to repeat.

use std::time::Duration;

use a2a::{StreamResponse, Task, TaskArtifactUpdateEvent, TaskState};
use consort_core::{Attempt, Context, EventData, Reporter, Result, trace};
use consort_llm::trace::with_traceparent;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use crate::agent::{RemoteAgent, create_error};
use crate::client::{CallError, Client, Responses};
use crate::parts::render_parts;

/// Journal path segments, which are stored.
const SEND_ACTION: &str = "a2a_send";
const WAIT_EFFECT: &str = "a2a_wait";
const MESSAGES: &str = "a2a_messages";

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long a task may still show the question that has just been answered.
const MAX_ANSWER_DELAY: Duration = Duration::from_secs(10);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// It is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// The message had no effect.
    Refused(String),
    /// The message may have been accepted.
    InDoubt(String),
    Accepted(TaskIds),
    Asked {
        prompt: String,
        ids: TaskIds,
    },
    WaitingForOperator(TaskIds),
    Failed(String),
    Answered {
        text: String,
        context_id: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskIds {
    pub(crate) task_id: String,
    pub(crate) context_id: String,
}

pub(crate) struct Exchange<'a> {
    agent: &'a RemoteAgent,
    client: Option<Client>,
    /// The rest of the response to the latest message, if this process sent it.
    responses: Option<Responses>,
    /// The latest question, until the task is seen to have left it.
    answered_status: Option<a2a::TaskStatus>,
    /// Whether the latest outcome is new, and not recorded by an earlier execution.
    pub(crate) is_live: bool,
    reporter: Reporter,
    /// Gives each streamed message its id.
    message_context: Context,
    artifact_id: Option<String>,
    /// The task to cancel if the run is cancelled.
    running_task_id: Option<String>,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(agent: &'a RemoteAgent, cx: &mut Context) -> Self {
        let (client, responses, answered_status, is_live, artifact_id, running_task_id) = Default::default();
        Self {
            agent,
            client,
            responses,
            answered_status,
            is_live,
            reporter: cx.reporter(),
            message_context: cx.child(MESSAGES),
            artifact_id,
            running_task_id,
        }
    }

    pub(crate) async fn send_message(&mut self, message: &a2a::Message, cx: &mut Context) -> Result<Outcome> {
        self.is_live = false;
        let send = async || {
            self.is_live = true;
            let result =
                with_traceparent(get_traceparent(), timeout(self.agent.timeout, self.send_now(message)))
                    .await;
            Ok(match result {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(CallError::Refused(cause) | CallError::Unavailable(cause))) => Outcome::Refused(cause),
                Ok(Err(CallError::Unknown(cause))) => Outcome::InDoubt(cause),
                Err(_) => Outcome::InDoubt("it did not respond within its `timeout`".into()),
            })
        };
        // Without the message's id, which differs in a fork.
        let outcome = match cx.action(SEND_ACTION, &(&message.parts, &message.task_id), send).await? {
            Attempt::Finished(outcome) => outcome,
            Attempt::InDoubt => Outcome::InDoubt("it was interrupted".into()),
        };
        cx.commit().await.map(|()| outcome)
    }

    pub(crate) async fn wait_for_task(&mut self, ids: &TaskIds, cx: &mut Context) -> Result<Outcome> {
        self.is_live = false;
        let wait = async || {
            (self.is_live, self.running_task_id) = (true, Some(ids.task_id.clone()));
            let result = with_traceparent(
                get_traceparent(),
                timeout(self.agent.timeout, self.follow_task(&ids.task_id)),
            )
            .await;
            self.running_task_id = None;
            result.map_err(|_| {
                create_error("its task did not stop within its `timeout`; resume the run to continue waiting")
            })
        };
        let outcome = cx.effect(WAIT_EFFECT, &ids.task_id, wait).await?;
        cx.commit().await.map(|()| outcome)
    }

    async fn get_client(&mut self) -> Result<Client, CallError> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.agent.connect().await?,
        };
        Ok(self.client.insert(client).clone())
    }

    async fn send_now(&mut self, message: &a2a::Message) -> Result<Outcome, CallError> {
        let client = self.get_client().await.map_err(|error| CallError::Refused(error.into_message()))?;
        self.answered_status = match &message.task_id {
            Some(id) => Some(
                client.get_task(id).await.map_err(|error| CallError::Refused(error.into_message()))?.status,
            ),
            None => None,
        };
        let mut responses = client.send_message(message).await?;
        let first =
            responses.next().await.ok_or_else(|| CallError::Unknown("its response was empty".into()))??;
        let (task_id, context_id) = match &first {
            StreamResponse::Message(reply) => {
                return Ok(Outcome::Answered {
                    text: render_parts(&reply.parts),
                    context_id: reply.context_id.clone(),
                });
            }
            StreamResponse::Task(task)
                if task.status.state == TaskState::Completed
                    && let Some(outcome) = convert_task(task) =>
            {
                return Ok(outcome);
            }
            StreamResponse::Task(task) => (task.id.clone(), task.context_id.clone()),
            StreamResponse::StatusUpdate(update) => (update.task_id.clone(), update.context_id.clone()),
            StreamResponse::ArtifactUpdate(update) => (update.task_id.clone(), update.context_id.clone()),
        };
        self.running_task_id = Some(task_id.clone());
        self.responses = Some(futures_util::stream::iter([Ok(first)]).chain(responses).boxed());
        Ok(Outcome::Accepted(TaskIds { task_id, context_id }))
    }

    /// Passes on any stream, and then reads the task. It outlasts a restart of the server.
    async fn follow_task(&mut self, task_id: &str) -> Outcome {
        let (mut responses, mut reporter) = (self.responses.take(), self.reporter.clone());
        while let Some(responses) = &mut responses
            && let Some(Ok(response)) = responses.next().await
        {
            match response {
                StreamResponse::ArtifactUpdate(update) => self.send_text_event(&update, &mut reporter),
                StreamResponse::StatusUpdate(update) => {
                    self.answered_status = None;
                    if ![TaskState::Submitted, TaskState::Working].contains(&update.status.state) {
                        break;
                    }
                }
                _ => {}
            }
        }
        let start_time = Instant::now();
        loop {
            match async { self.get_client().await?.get_task(task_id).await }.await {
                Ok(task)
                    if self.answered_status.as_ref() == Some(&task.status)
                        && start_time.elapsed() < MAX_ANSWER_DELAY => {}
                Ok(task) if let Some(outcome) = convert_task(&task) => return outcome,
                Ok(_) => self.answered_status = None,
                Err(CallError::Refused(cause)) => return Outcome::Failed(cause),
                Err(_) => {}
            }
            tokio::time::sleep((start_time.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await;
        }
    }

    /// An artifact that is replaced begins a new message. Another artifact continues the message.
    fn send_text_event(&mut self, update: &TaskArtifactUpdateEvent, reporter: &mut Reporter) {
        let mut text = render_parts(&update.artifact.parts);
        match self.artifact_id.replace(update.artifact.artifact_id.clone()) {
            Some(id) if id != update.artifact.artifact_id => text.insert_str(0, "\n\n"),
            Some(_) if update.append == Some(true) => {}
            _ => *reporter = self.message_context.child(MESSAGES).create_message_reporter(MESSAGES),
        }
        reporter.send_event(|| EventData::Text { text, is_answer: false, is_message: true });
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if let Some((client, task_id)) = self.client.take().zip(self.running_task_id.take()) {
            // If this fails, a resume finds the task as it is.
            self.reporter.clean_up_if_cancelled(async move {
                _ = timeout(CANCEL_TIMEOUT, client.cancel_task(&task_id)).await
            });
        }
    }
}

fn get_traceparent() -> Option<String> {
    trace::get_traceparent(&tracing::Span::current())
}

/// `None` while the task is working.
fn convert_task(task: &Task) -> Option<Outcome> {
    let ids = TaskIds { task_id: task.id.clone(), context_id: task.context_id.clone() };
    let status_text =
        task.status.message.as_ref().map(|message| render_parts(&message.parts)).unwrap_or_default();
    let responder = task
        .status
        .message
        .as_ref()
        .and_then(|message| message.metadata.as_ref()?.get("consort")?.get("responder"));
    let create_failure = |state: &str| {
        Outcome::Failed(format!("its task {state}: {status_text}").trim_end_matches(": ").to_owned())
    };
    Some(match task.status.state {
        TaskState::Unspecified | TaskState::Submitted | TaskState::Working => return None,
        TaskState::InputRequired if responder.is_some_and(|responder| responder == "operator") => {
            Outcome::WaitingForOperator(ids)
        }
        TaskState::InputRequired => Outcome::Asked { prompt: status_text, ids },
        TaskState::Rejected if !status_text.is_empty() => {
            Outcome::Answered { text: status_text, context_id: Some(ids.context_id) }
        }
        TaskState::Completed => {
            let artifacts: Vec<_> =
                task.artifacts.iter().flatten().map(|artifact| render_parts(&artifact.parts)).collect();
            Outcome::Answered {
                text: if artifacts.is_empty() { status_text } else { artifacts.join("\n\n") },
                context_id: Some(ids.context_id),
            }
        }
        TaskState::AuthRequired => create_failure("needs authentication"),
        TaskState::Canceled => create_failure("was cancelled"),
        TaskState::Rejected => create_failure("was rejected"),
        TaskState::Failed => create_failure("failed"),
    })
}
