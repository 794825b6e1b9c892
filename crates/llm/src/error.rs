use std::time::Duration;

use crate::Usage;

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What the caller should do about it.
    pub kind: ErrorKind,
    /// The cause, and the fix where one is known. It never holds a key.
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
    /// What the server says the failed call used. It counts as no answered call.
    pub usage: Box<Usage>,
}

/// Errors, sorted by what the caller should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The network or the server failed, or the reply was incomplete. Try again.
    Transient,
    /// Too many requests. Wait, then try again.
    RateLimit,
    /// The model wrote something unusable. Sample again.
    BadOutput,
    /// The credit or the quota is used up. Waiting will not help.
    Quota,
    /// The key is missing or was rejected.
    Auth,
    /// The request does not fit the model's context window. Shorten it.
    Overflow,
    /// The model or its filter declined.
    Refusal,
    /// The request or the model's settings are wrong.
    BadRequest,
    /// The server does not have this model, or has retired it.
    NotFound,
    /// The model cannot read an attachment.
    UnsupportedAttachment,
}

impl ModelError {
    /// An error with no hint of how long to wait.
    pub fn new(kind: ErrorKind, message: impl std::fmt::Display) -> Self {
        Self { kind, message: message.to_string(), retry_after: None, usage: Box::new(Usage::NONE) }
    }

    /// Decodes an error that was stored as its [code](ErrorKind::code) and its message. `None` if
    /// `code` is not a model's.
    pub fn from_stored(code: &str, message: &str) -> Option<Self> {
        use ErrorKind::{Auth, BadOutput, BadRequest, Overflow, Quota, RateLimit, Refusal, Transient};
        let kinds = [Transient, RateLimit, BadOutput, Quota, Auth, Overflow, Refusal, BadRequest];
        kinds.into_iter().find(|kind| kind.code() == code).map(|kind| Self::new(kind, message))
    }

    /// The context window in tokens, if this is an [`Overflow`](ErrorKind::Overflow) and the server stated it.
    pub fn get_context_window(&self) -> Option<u32> {
        const PREFIXES: &[&str] = &[
            "maximum context length is ",
            "maximum prompt length is ",
            "too large for model with ",
            "context size (",
            " > ",
            "tokens allowed (",
            "context window ",
        ];
        let parse_after = |prefix: &&str| {
            self.message
                .split_once(prefix)?
                .1
                .split(|letter: char| !letter.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        PREFIXES.iter().find_map(parse_after).filter(|_| self.kind == ErrorKind::Overflow)
    }
}

impl ErrorKind {
    /// Whether the same request may succeed next time.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::Transient | Self::RateLimit | Self::BadOutput)
    }

    /// Its name in results and events.
    pub fn code(self) -> &'static str {
        match self {
            Self::Transient => "provider_unavailable",
            Self::RateLimit => "rate_limit",
            Self::BadOutput => "invalid_output",
            Self::Quota => "quota",
            Self::Auth => "auth",
            Self::Overflow => "context_overflow",
            Self::Refusal => "refusal",
            Self::BadRequest | Self::NotFound | Self::UnsupportedAttachment => "bad_request",
        }
    }
}

impl AsRef<str> for ErrorKind {
    fn as_ref(&self) -> &str {
        self.code()
    }
}
