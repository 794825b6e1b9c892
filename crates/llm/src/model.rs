use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Message, ModelError, Request};

/// A model that continues a conversation. Retries and prices are wrappers with this same trait.
#[async_trait]
pub trait ChatModel: Send + Sync + 'static {
    /// `provider/name`.
    fn id(&self) -> &str;

    /// How many tokens a request may have, if that is known.
    fn context_window(&self) -> Option<u32> {
        None
    }

    /// Whether `request` would be answered from a local cache, with no call to the model.
    fn has_cached_reply(&self, _request: &Request) -> bool {
        false
    }

    /// Returns the whole reply, and streams it to `observer` meanwhile. A reply that broke off is an
    /// error. Dropping the future stops the generation.
    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError>;
}

/// Hears how a call is going. A closure is one, and `()` ignores it all.
pub trait Observer: Send + Sync {
    /// Must not block.
    fn observe(&self, progress: Progress<'_>);
}

/// News of a call that is under way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// More of the model's reasoning.
    Thought(&'a str),
    /// The server sent something, which may be none of these.
    Alive,
    /// The call has entered a queue in this process, such as that of a concurrency limit.
    Queued,
    /// It has left that queue.
    Dequeued,
    /// An attempt failed. What it streamed is void, and the next one begins afresh.
    Retry {
        /// The number of the attempt that failed, from 1.
        attempt: u32,
        /// The wait before the next.
        delay: Duration,
        /// Why it failed.
        error: &'a ModelError,
    },
    /// The model is being made ready.
    Loading {
        /// Such as `downloading model.safetensors`.
        stage: &'a str,
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// What the model said.
    pub message: Message,
    /// Why it stopped.
    pub finish: Finish,
    /// What it cost.
    pub usage: Usage,
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It had said everything, tool calls included.
    Stop,
    /// It ran out of tokens. Its calls must not be run.
    Length,
}

/// What one or more calls used. `None` means unknown, and a sum with an unknown is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Answered calls.
    pub calls: u64,
    /// Replies from a [local cache](crate::ChatModel::has_cached_reply), which are not in `calls`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_hits: u64,
    /// Prompt tokens, cached ones included.
    pub input_tokens: Option<u64>,
    /// Prompt tokens that the provider says it read from its cache.
    pub cached_tokens: u64,
    /// Prompt tokens that the provider says it wrote to its cache, which can cost more.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Reply tokens, reasoning included.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars, if the model has a [`Price`](crate::Price).
    pub usd: Option<f64>,
}

impl Response {
    /// The reply that the model with this id gave to `request`.
    pub fn new(model: &str, request: &Request, mut message: Message, finish: Finish, usage: Usage) -> Self {
        message.model = Some(model.to_owned());
        message.ensure_call_ids(&request.messages);
        Self { message, finish, usage }
    }
}

impl Usage {
    /// No calls.
    pub const NONE: Self = Self {
        calls: 0,
        cache_hits: 0,
        input_tokens: Some(0),
        cached_tokens: 0,
        cache_write_tokens: 0,
        output_tokens: Some(0),
        usd: None,
    };
    /// One call whose tokens were not counted.
    pub const UNCOUNTED: Self = Self { calls: 1, input_tokens: None, output_tokens: None, ..Self::NONE };

    /// One call.
    pub fn call(input_tokens: u64, cached_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens: Some(input_tokens),
            cached_tokens,
            output_tokens: Some(output_tokens),
            ..Self::UNCOUNTED
        }
    }

    /// The cost in US dollars: nothing for no calls, and unknown without a price.
    pub fn cost(&self) -> Option<f64> {
        if *self == Self::NONE { Some(0.0) } else { self.usd }
    }

    /// Input and output together.
    pub fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add = |one: Option<u64>, other: Option<u64>| Some(one?.saturating_add(other?));
        *self = match (*self == Self::NONE, other == Self::NONE) {
            (_, true) => *self,
            (true, _) => other,
            _ => Self {
                calls: self.calls + other.calls,
                cache_hits: self.cache_hits + other.cache_hits,
                input_tokens: add(self.input_tokens, other.input_tokens),
                cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
                cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
                output_tokens: add(self.output_tokens, other.output_tokens),
                usd: self.usd.zip(other.usd).map(|(one, other)| one + other),
            },
        };
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        let mut total = Self::NONE;
        usages.for_each(|usage| total += usage);
        total
    }
}

impl Observer for () {
    fn observe(&self, _: Progress<'_>) {}
}

impl<F: Fn(Progress<'_>) + Send + Sync> Observer for F {
    fn observe(&self, progress: Progress<'_>) {
        self(progress);
    }
}

#[async_trait]
impl<M: ChatModel + ?Sized> ChatModel for Arc<M> {
    fn id(&self) -> &str {
        (**self).id()
    }

    fn context_window(&self) -> Option<u32> {
        (**self).context_window()
    }

    fn has_cached_reply(&self, request: &Request) -> bool {
        (**self).has_cached_reply(request)
    }

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        (**self).chat(request, observer).await
    }
}

/// What a call used, however it ended.
pub(crate) fn usage_of(result: &mut Result<Response, ModelError>) -> &mut Usage {
    match result {
        Ok(response) => &mut response.usage,
        Err(error) => &mut error.usage,
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
