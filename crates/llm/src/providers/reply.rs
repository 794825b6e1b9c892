//! Gathers a streamed reply.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Profile, failure};
use crate::wrappers::think::split_at_lone_close_tag;
use crate::{
    ErrorKind, Finish, Message, ModelError, Observer, Part, Progress, Request, Response, Role, Usage,
};

pub(super) struct Reply<'a> {
    observer: &'a dyn Observer,
    pub(super) profile: &'a Profile,
    /// Text that is not streamed yet, because a `</think>` may still mark it as reasoning.
    buffered_text: Option<String>,
    pub(super) parts: Vec<Part>,
    /// `None` until the server has said that the reply is complete.
    pub(super) finish: Option<Finish>,
    pub(super) usage: Usage,
    pub(super) refusal: String,
}

impl<'a> Reply<'a> {
    pub(super) fn new(observer: &'a dyn Observer, profile: &'a Profile) -> Self {
        let buffered_text = profile.implicit_think_tag.then(String::new);
        Self {
            observer,
            profile,
            buffered_text,
            parts: Vec::new(),
            finish: None,
            usage: Usage::UNCOUNTED,
            refusal: String::new(),
        }
    }

    /// For the APIs whose reply is one text, after one piece of reasoning.
    pub(super) fn add(&mut self, reasoning: Option<String>, text: Option<String>) {
        // Kept even if empty, because some servers insist on getting that back.
        if reasoning.is_some() && !matches!(self.parts.first(), Some(Part::Reasoning(_))) {
            self.parts.insert(0, Part::Reasoning(String::new()));
        }
        if let (Some(more), Some(Part::Reasoning(thought))) =
            (reasoning.filter(|more| !more.is_empty()), self.parts.first_mut())
        {
            *thought += &more;
            self.observer.observe(Progress::Thought(&more));
        }
        self.text(&text.unwrap_or_default());
    }

    /// Goes on with the last text if only calls have come since, and else begins another.
    pub(super) fn text(&mut self, more: &str) {
        if more.is_empty() {
            return;
        }
        match self.parts.iter_mut().rfind(|part| !matches!(part, Part::Call(_))) {
            Some(Part::Text(text)) => *text += more,
            _ => {
                // As `Message::text` will join them.
                if self.parts.iter().any(|part| matches!(part, Part::Text(_))) {
                    self.stream_text("\n\n");
                }
                self.parts.push(Part::Text(more.to_owned()));
            }
        }
        self.stream_text(more);
    }

    fn stream_text(&mut self, chunk: &str) {
        let Some(buffer) = &mut self.buffered_text else {
            return self.observer.observe(Progress::Text(chunk));
        };
        *buffer += chunk;
        if chunk.contains(['>', '\n']) && split_at_lone_close_tag(buffer).is_some() {
            self.flush_text();
        }
    }

    fn flush_text(&mut self) {
        if let Some(text) = self.buffered_text.take().filter(|text| !text.is_empty()) {
            self.observer.observe(Progress::Text(&text));
        }
    }

    fn get_priced_usage(&self) -> Usage {
        Usage { usd: self.usage.usd.or_else(|| self.profile.calculate_cost(&self.usage)), ..self.usage }
    }

    /// As [`text`](Self::text). Even an empty one begins a part, for opaque data to be about.
    pub(super) fn thought(&mut self, more: &str) {
        match self.parts.last_mut() {
            Some(Part::Reasoning(thought)) => *thought += more,
            _ => self.parts.push(Part::Reasoning(more.to_owned())),
        }
        if !more.is_empty() {
            self.observer.observe(Progress::Thought(more));
        }
    }

    /// Adds the provider's data about the last part, which that also closes.
    pub(super) fn opaque(&mut self, data: Value) {
        self.parts.push(Part::Opaque(data));
    }

    /// The error, with what the server has said that the call used.
    pub(super) fn attach_usage(&self, mut error: ModelError) -> ModelError {
        if self.usage != Usage::UNCOUNTED {
            *error.usage = Usage { calls: 0, ..self.get_priced_usage() };
        }
        error
    }

    pub(super) fn into_response(mut self, model: &str, request: &Request) -> Result<Response, ModelError> {
        if !self.refusal.is_empty() {
            return Err(self.attach_usage(ModelError::new(
                ErrorKind::Refusal,
                format_args!("the model refused: {}", self.refusal),
            )));
        }
        let cause = match self.parts.is_empty() {
            true => "no stream arrived; check that the server's address is right, and that it can stream",
            false => "the stream ended before the model had finished",
        };
        let finish =
            self.finish.ok_or_else(|| self.attach_usage(failure::create_interruption_error(cause)))?;
        self.flush_text();
        let usage = self.get_priced_usage();
        Ok(Response::new(model, request, Message::new(Role::Assistant, self.parts), finish, usage))
    }
}

pub(super) fn parse_chunk<T: DeserializeOwned>(json: &str) -> Result<T, ModelError> {
    serde_json::from_str(json).map_err(|error| {
        failure::create_interruption_error(format_args!("a piece of it cannot be read: {error}"))
    })
}

/// A call's arguments as the model wrote them, whether the server sent a string or an object.
pub(super) fn arguments_text(arguments: Option<Box<RawValue>>) -> String {
    arguments
        .map(|raw| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned()))
        .unwrap_or_default()
}
