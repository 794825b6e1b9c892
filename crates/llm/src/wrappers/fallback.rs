use std::time::Duration;

use async_trait::async_trait;

use super::describe_as;
use crate::model::usage_of;
use crate::{ChatModel, ErrorKind, ModelError, Observer, Progress, Request, Response};

/// A model with a second one for when it is unavailable, retired or out of quota, refuses, or cannot
/// take the request.
///
/// A rejected key and a bad request are not passed on, because a fallback would hide the misconfiguration.
#[derive(Clone, Debug)]
pub struct Fallback<M, N> {
    first: M,
    second: N,
}

impl<M, N> Fallback<M, N> {
    /// Each call goes to `first`, and then if need be to `second`.
    pub fn new(first: M, second: N) -> Self {
        Self { first, second }
    }
}

#[async_trait]
impl<M: ChatModel, N: ChatModel> ChatModel for Fallback<M, N> {
    describe_as!(first);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let mut first = match self.first.chat(request, observer).await {
            Err(error) if !matches!(error.kind, ErrorKind::Auth | ErrorKind::BadRequest) => error,
            result => return result,
        };
        first.message += &format!("; falling back on {}", self.second.id());
        observer.observe(Progress::Retry { attempt: 1, delay: Duration::ZERO, error: &first });
        let mut result = self.second.chat(request, observer).await;
        *usage_of(&mut result) += *first.usage;
        result.map_err(|mut second| {
            // A shorter request may still suit the first.
            second.kind = if first.kind == ErrorKind::Overflow { first.kind } else { second.kind };
            second.message = format!("{}; {}", first.message, second.message);
            second
        })
    }
}
