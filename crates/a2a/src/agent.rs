//! A remote agent's turn: its messages, its questions and its failures.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{
    Agent, AgentHandle, BuildError, Entry, Input, Reply, ReplyMode, create_in_doubt_question,
    create_input_question, record_turn,
};
use consort_core::{Context, Error, Responder, Result, Shape};
use consort_llm::{Message, Role, http};
use serde_json::json;
use url::Url;

use crate::client::{CallError, Client};
use crate::exchange::{Exchange, Outcome, TaskIds};
use crate::parts::convert_messages;

/// A reply's `model` is this and the remote context's id, so that the next turn can continue that context. It is stored.
const CONTEXT_PREFIX: &str = "a2a/";
const ERROR_CODE: &str = "remote_agent";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Long enough for the run to stop and need no process.
const OPERATOR_POLL_INTERVAL: Duration = Duration::from_secs(120);

/// Builds an agent whose turns another server takes.
#[must_use]
pub struct RemoteAgent {
    name: String,
    url: String,
    description: String,
    token_variable: Option<String>,
    pub(crate) timeout: Duration,
    http: OnceLock<Result<reqwest::Client, String>>,
}

struct Member(RemoteAgent);

impl RemoteAgent {
    /// `url` has the agent's card below it, at `.well-known/agent-card.json`, or is the card's own.
    pub fn new(name: &str, url: &str) -> Self {
        let (description, token_variable, http) = Default::default();
        Self {
            name: name.to_owned(),
            url: url.to_owned(),
            description,
            token_variable,
            timeout: DEFAULT_TIMEOUT,
            http,
        }
    }

    /// What routers and peers are told about it.
    pub fn description(self, description: &str) -> Self {
        Self { description: description.to_owned(), ..self }
    }

    /// Names the environment variable with its bearer token.
    pub fn token_variable(self, name: &str) -> Self {
        Self { token_variable: Some(name.to_owned()), ..self }
    }

    /// How long a run waits for the agent to accept a message, and then for its task. The default is ten minutes.
    /// The run then fails, and a resume continues to wait.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Checks the settings. It sends no request.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let name_problem = (self.name.trim().is_empty() || self.name.contains(char::is_control))
            .then(|| format!("the name {:?} is empty, or has a control character", self.name));
        let url_problem = self.parse_url().err().map(|problem| format!("agent `{}`: {problem}", self.name));
        BuildError::check(name_problem.into_iter().chain(url_problem).collect())?;
        Ok(AgentHandle::new(Member(self)))
    }

    fn parse_url(&self) -> Result<Url, &'static str> {
        let url = Url::parse(&self.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or("expected an HTTP or HTTPS URL, such as `http://127.0.0.1:8400/a2a/support`")
    }

    pub(crate) async fn connect(&self) -> Result<Client, CallError> {
        use CallError::Refused;
        let url = self.parse_url().map_err(|problem| Refused(problem.to_owned()))?;
        let read_token = |name: &String| {
            let token = std::env::var(name)
                .ok()
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty());
            token
                .ok_or_else(|| Refused(format!("the variable {name}, which must hold its token, is not set")))
        };
        let token = self.token_variable.as_ref().map(read_token).transpose()?;
        Client::connect(
            self.http.get_or_init(|| http::build_client(&url)).clone().map_err(Refused)?,
            &url,
            token,
        )
        .await
    }

    /// The remote context has the conversation up to the agent's latest reply.
    fn create_first_message(&self, input: &Input, cx: &Context) -> a2a::Message {
        let mut messages = input.transcript.view(&self.name);
        let latest_reply = messages.iter().enumerate().rfind(|(_, message)| message.role == Role::Assistant);
        let known_context = latest_reply.and_then(|(index, reply)| {
            Some((index, reply.model.as_ref()?.strip_prefix(CONTEXT_PREFIX)?.to_owned()))
        });
        let context_id = match (&input.reply_mode, known_context) {
            (ReplyMode::Decision { question, schema }, _) => {
                messages.push(Message::user(format!(
                    "{question}\n\nAnswer only with JSON that meets this schema: {}",
                    schema.json()
                )));
                None
            }
            (_, Some((index, context_id))) => {
                messages.drain(..=index);
                Some(context_id)
            }
            (_, None) => None,
        };
        a2a::Message {
            context_id,
            message_id: cx.idempotency_key(),
            ..a2a::Message::new(a2a::Role::User, convert_messages(&messages))
        }
    }

    /// Returns the reply's text, and the remote context's id.
    async fn complete_task(&self, input: &Input, cx: &mut Context) -> Result<(String, Option<String>)> {
        let (mut exchange, mut message) = (Exchange::new(self, cx), self.create_first_message(input, cx));
        let (first_message, mut message_count) = (message.clone(), 0);
        let mut outcome = exchange.send_message(&message, cx).await?;
        loop {
            let failure_cause = match outcome {
                Outcome::Answered { text, context_id } => return Ok((text, context_id)),
                Outcome::Accepted(ids) => {
                    outcome = exchange.wait_for_task(&ids, cx).await?;
                    continue;
                }
                Outcome::WaitingForOperator(ids) => {
                    outcome = cx.sleep(OPERATOR_POLL_INTERVAL).await.map(|()| Outcome::Accepted(ids))?;
                    continue;
                }
                // The failure is recorded, so that a resume goes on to the arms below.
                Outcome::Refused(cause) | Outcome::Failed(cause) if exchange.is_live => {
                    return Err(create_error(cause));
                }
                Outcome::Refused(_) => None,
                Outcome::InDoubt(cause) => Some(cause),
                Outcome::Failed(cause) => {
                    message_count += 1;
                    message = a2a::Message {
                        message_id: format!("{}-{message_count}", first_message.message_id),
                        ..first_message.clone()
                    };
                    Some(cause)
                }
                Outcome::Asked { prompt, ids: TaskIds { task_id, context_id } } => {
                    let answer: String =
                        cx.ask(create_input_question(prompt).for_responder(Responder::User)).await?;
                    message_count += 1;
                    message = a2a::Message {
                        message_id: format!("{}-{message_count}", first_message.message_id),
                        task_id: Some(task_id),
                        context_id: Some(context_id),
                        ..a2a::Message::new(a2a::Role::User, vec![a2a::Part::text(answer)])
                    };
                    None
                }
            };
            if let Some(cause) = failure_cause {
                let answer: String = cx
                    .ask(create_in_doubt_question(&self.name, json!({"message": message.text()}), &cause))
                    .await?;
                match answer.strip_prefix("result:") {
                    Some(text) => return Ok((text.trim().to_owned(), None)),
                    None if answer == "skip" => return Ok((format!("[No reply, because {cause}.]"), None)),
                    None => {}
                }
            }
            outcome = exchange.send_message(&message, cx).await?;
        }
    }
}

#[async_trait]
impl Agent for Member {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn description(&self) -> &str {
        &self.0.description
    }

    fn shape(&self) -> Shape {
        let mut shape = Shape::new("agent", self.name());
        shape.streams_messages = true;
        shape
    }

    async fn respond(&self, input: Input, mut cx: Context) -> Result<Reply> {
        let (text, context_id) = self.0.complete_task(&input, &mut cx).await?;
        let (mut message, mut reply) = (Message::assistant(&text), Reply::from(text));
        if !matches!(input.reply_mode, ReplyMode::Decision { .. }) {
            message.model = context_id.map(|id| format!("{CONTEXT_PREFIX}{id}"));
            reply.entries.push(Entry::said(self.name(), message));
            record_turn(&reply, &mut cx)?;
        }
        Ok(reply)
    }
}

pub(crate) fn create_error(cause: impl fmt::Display) -> Error {
    Error::new(ERROR_CODE, format_args!("the remote agent gave no answer: {cause}"))
}

/// Without the URL, which may hold a secret.
impl fmt::Debug for RemoteAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteAgent").field(&self.name).finish()
    }
}
