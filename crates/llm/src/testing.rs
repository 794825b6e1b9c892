//! A scripted model, for testing agents without a real one.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    ChatModel, ErrorKind, Finish, Message, ModelError, Observer, Part, Progress, Request, Response, Role,
    ToolCall, Usage,
};

/// A model that says what it was told to. Clones share their script.
///
/// It refuses a request that a strict provider would refuse. When the last clone is dropped, it
/// panics if there was such a request, a call too many, or a reply left over.
#[derive(Clone)]
pub struct ScriptedModel(Arc<Script>, Option<u32>);

/// One reply of a [`ScriptedModel`]. A string is a reply of that text. Each reports 100 input and
/// 10 output tokens.
#[derive(Clone, Debug)]
pub struct Scripted {
    result: Result<Vec<Part>, ModelError>,
    finish: Finish,
    delay: Duration,
}

type Respond = Box<dyn Fn(&Request) -> Scripted + Send + Sync>;

struct Script {
    respond: Option<Respond>,
    replies: Mutex<VecDeque<Scripted>>,
    requests: Mutex<Vec<Request>>,
    complaints: Mutex<Vec<String>>,
}

impl ScriptedModel {
    /// Gives these replies in order.
    pub fn new(replies: impl IntoIterator<Item = impl Into<Scripted>>) -> Self {
        Self::with(None, replies.into_iter().map(Into::into).collect())
    }

    /// Works out each reply from its request, any number of times.
    pub fn from_fn<R: Into<Scripted>>(respond: impl Fn(&Request) -> R + Send + Sync + 'static) -> Self {
        Self::with(Some(Box::new(move |request| respond(request).into())), VecDeque::new())
    }

    /// Says that its context window has this many tokens.
    #[must_use]
    pub fn with_window(self, tokens: u32) -> Self {
        Self(self.0, Some(tokens))
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.0.requests.lock().clone()
    }

    fn with(respond: Option<Respond>, replies: VecDeque<Scripted>) -> Self {
        Self(
            Arc::new(Script {
                respond,
                replies: replies.into(),
                requests: Mutex::default(),
                complaints: Mutex::default(),
            }),
            None,
        )
    }

    fn next_reply(&self, request: &Request) -> Result<Scripted, String> {
        check_history(&request.messages)?;
        let reply = self
            .0
            .respond
            .as_ref()
            .map(|respond| respond(request))
            .or_else(|| self.0.replies.lock().pop_front());
        reply.ok_or_else(|| format!("a call too many, after {:?}", request.messages.last()))
    }
}

#[async_trait]
impl ChatModel for ScriptedModel {
    fn id(&self) -> &str {
        "scripted/model"
    }

    fn context_window(&self) -> Option<u32> {
        self.1
    }

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        self.0.requests.lock().push(request.clone());
        let reply = self.next_reply(request).map_err(|complaint| {
            self.0.complaints.lock().push(complaint.clone());
            ModelError::new(ErrorKind::BadRequest, format_args!("the scripted model got {complaint}"))
        })?;
        for part in reply.result.iter().flatten() {
            match part {
                Part::Text(text) => {
                    text.split_inclusive(' ').for_each(|word| observer.observe(Progress::Text(word)))
                }
                Part::Reasoning(text) => observer.observe(Progress::Thought(text)),
                _ => {}
            }
        }
        if !reply.delay.is_zero() {
            tokio::time::sleep(reply.delay).await;
        }
        let message = Message::new(Role::Assistant, reply.result?);
        Ok(Response::new(self.id(), request, message, reply.finish, Usage::call(100, 0, 10)))
    }
}

impl Scripted {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::parts(vec![Part::Text(text.into())])
    }

    /// A tool call.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::parts(Vec::new()).and_call(tool, arguments)
    }

    /// Any parts.
    pub fn parts(parts: Vec<Part>) -> Self {
        Self { result: Ok(parts), finish: Finish::Stop, delay: Duration::ZERO }
    }

    /// A failure.
    pub fn error(kind: ErrorKind) -> Self {
        Self { result: Err(ModelError::new(kind, "a scripted failure")), ..Self::parts(Vec::new()) }
    }

    /// Adds a tool call.
    #[must_use]
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        if let Ok(parts) = &mut self.result {
            parts.push(Part::Call(ToolCall::new("", tool, arguments)));
        }
        self
    }

    /// Makes a failure report 100 input and 10 output tokens too.
    #[must_use]
    pub fn billed(mut self) -> Self {
        if let Err(error) = &mut self.result {
            *error.usage = Usage { calls: 0, ..Usage::call(100, 0, 10) };
        }
        self
    }

    /// Streams at once, but takes this long to end.
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Ends as if it had run out of tokens.
    #[must_use]
    pub fn cut_off(self) -> Self {
        Self { finish: Finish::Length, ..self }
    }
}

impl From<&str> for Scripted {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Scripted {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

/// Says why the strictest of providers would refuse this history, if it would.
pub fn check_history(messages: &[Message]) -> Result<(), String> {
    let (mut previous, mut open, mut ids) = (None, Vec::new(), std::collections::HashSet::new());
    for message in messages {
        let results: Vec<_> = message.tool_results().map(|result| &result.id).collect();
        if results != open {
            return Err(format!("results {results:?} for calls {open:?}"));
        }
        if previous == Some(message.role) || (previous.is_none() && message.role != Role::User) {
            return Err(format!("a message from {:?} after {previous:?}", message.role));
        }
        if message.calls().next().is_none() && results.is_empty() && message.parts.iter().all(is_blank) {
            return Err("an empty message".into());
        }
        (previous, open) = (Some(message.role), message.calls().map(|call| &call.id).collect());
        if let Some(id) = open.iter().find(|id| !ids.insert(**id)) {
            return Err(format!("two calls with the id {id}"));
        }
    }
    if matches!(previous, None | Some(Role::Assistant)) {
        Err("a history that does not end on the user".into())
    } else {
        Ok(())
    }
}

fn is_blank(part: &Part) -> bool {
    matches!(part, Part::Text(text) if text.trim().is_empty())
}

impl Drop for Script {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let (complaints, unused) = (self.complaints.get_mut(), self.replies.get_mut());
            assert!(complaints.is_empty(), "the scripted model got {}", complaints.join("; and "));
            assert!(unused.is_empty(), "the scripted model was never asked for {unused:?}");
        }
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("replies", &self.0.replies).finish_non_exhaustive()
    }
}
