/// The runtime's own kinds of failure. Each is stored and printed as its [`Reason::code`](crate::Reason::code).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    /// From [`Error::msg`](crate::Error::msg), or from `?` on another error.
    Unspecified,
    /// The store failed.
    Store,
    /// A value cannot be stored, or cannot be read back as its type.
    StoredValue,
    /// Control was passed to a node or an agent that cannot be reached.
    Route,
    /// Two nodes of one step set the same field.
    Conflict,
    /// An action has another request than the recorded one.
    RequestChanged,
    /// A node exceeded its timeout.
    Timeout,
    /// A template or a condition could not be evaluated.
    Expression,
    /// The code panicked.
    Panic,
}

impl AsRef<str> for ErrorCode {
    fn as_ref(&self) -> &str {
        match self {
            Self::Unspecified => "error",
            Self::Store => "store",
            Self::StoredValue => "stored_value",
            Self::Route => "route",
            Self::Conflict => "conflict",
            Self::RequestChanged => "request_changed",
            Self::Timeout => "timeout",
            Self::Expression => "expression",
            Self::Panic => "panic",
        }
    }
}
