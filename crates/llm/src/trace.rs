//! The W3C `traceparent` of the model call or tool call that the current task is making.

tokio::task_local! {
    static TRACEPARENT: Option<String>;
}

/// Makes [`get_traceparent`] return `traceparent` within `call`.
pub fn with_traceparent<F: Future>(traceparent: Option<String>, call: F) -> impl Future<Output = F::Output> {
    TRACEPARENT.scope(traceparent, call)
}

/// The value to send with a request, if the current call is traced.
pub fn get_traceparent() -> Option<String> {
    TRACEPARENT.try_with(Clone::clone).ok().flatten()
}
