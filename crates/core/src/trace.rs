//! Connects a run's spans to those of other processes, by W3C Trace Context.

use std::sync::OnceLock;

use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::stored_names::label;
use crate::{Halt, RunLog, Work};

/// The key of a [label](crate::Runner::label) whose value is the `traceparent` of the run's caller.
pub const PARENT_LABEL: &str = label::TRACE_PARENT;

static PROPAGATOR: OnceLock<Box<dyn Propagator>> = OnceLock::new();

/// Converts between spans and `traceparent` values. Implement it with the program's OpenTelemetry layer.
pub trait Propagator: Send + Sync + 'static {
    /// Makes `span`, which has not been entered, a child of `traceparent`. It ignores an invalid value.
    fn set_parent(&self, span: &Span, traceparent: &str);

    /// Links `span` to `traceparent`.
    fn add_link(&self, span: &Span, traceparent: &str);

    /// The value that names `span`, if that is traced.
    fn get_traceparent(&self, span: &Span) -> Option<String>;
}

/// Sets the propagator of this process. Returns false, and changes nothing, if it has one.
pub fn set_propagator(propagator: impl Propagator) -> bool {
    PROPAGATOR.set(Box::new(propagator)).is_ok()
}

/// The header to send with a request that `span` makes. `None` without a propagator.
pub fn get_traceparent(span: &Span) -> Option<String> {
    PROPAGATOR.get()?.get_traceparent(span)
}

/// The root span of one execution. That of a resume is linked to the previous one of `resumed_run`.
pub(crate) fn create_run_span(
    name: Option<&str>,
    thread: &str,
    parent: Option<&str>,
    resumed_run: Option<&RunLog>,
) -> Span {
    let span = tracing::info_span!(
        "invoke_workflow",
        otel.name = name.map(|name| format!("invoke_workflow {name}")),
        gen_ai.operation.name = "invoke_workflow",
        gen_ai.workflow.name = name,
        gen_ai.conversation.id = thread,
        "error.type" = Empty,
        otel.status_code = Empty,
    );
    if let Some(propagator) = PROPAGATOR.get() {
        parent.inspect(|parent| propagator.set_parent(&span, parent));
        resumed_run
            .and_then(|run| run.label(label::SPAN))
            .inspect(|previous| propagator.add_link(&span, previous));
    }
    span
}

/// `span` gets only the code of an error, because its message can quote a prompt.
pub(crate) fn instrument_work<T: 'static>(work: Work<T>, span: Span) -> Work<T> {
    if span.is_disabled() {
        return work;
    }
    Box::pin(async move {
        work.instrument(span.clone()).await.inspect_err(|error| {
            if matches!(error.get_halt(), None | Some(Halt::Limit)) {
                span.record("error.type", error.code()).record("otel.status_code", "error");
            }
        })
    })
}
