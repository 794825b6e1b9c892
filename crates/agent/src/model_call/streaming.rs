//! Turns a model call's progress into events.

use consort_core::{EventData, Reporter, Result};
use consort_llm::{ChatModel, ModelError, Observer, Progress, Request, Response};
use parking_lot::Mutex;

use crate::Interceptor;
use crate::run::{notes, spans};

/// What subscribers get of a reply while it is generated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StreamMode {
    /// The text of a call that a tool or a function makes.
    Text,
    /// The text of an agent's message.
    Message,
    /// A message that is the agent's answer unless the call is retried, because the agent has no tools.
    Answer,
    /// For JSON that only the framework reads.
    ReasoningOnly,
    /// Nothing, because a hook or a guard must see the reply first.
    Buffered,
}

impl StreamMode {
    pub(crate) fn shows_text(self) -> bool {
        matches!(self, Self::Text | Self::Message | Self::Answer)
    }

    pub(crate) fn create_text_event(self, text: String) -> EventData {
        EventData::Text { text, is_answer: self == Self::Answer, is_message: self != Self::Text }
    }

    /// A validation problem can quote the reply, which must not leave a buffered call.
    pub(super) fn mask_problem(self, problem: &str) -> &str {
        if self == Self::Buffered { "it was empty, cut off or outside its schema" } else { problem }
    }
}

/// The outer error means that `interceptor` sent no request.
pub(super) async fn stream_reply(
    model: &dyn ChatModel,
    request: &Request,
    stream_mode: StreamMode,
    reporter: &Reporter,
    interceptor: Option<&dyn Interceptor>,
) -> Result<Result<Response, ModelError>> {
    let observer = EventObserver { reporter, stream_mode, streamed_text: Mutex::default() };
    let span = spans::create_chat_span(model.id(), request, reporter.get_thread());
    let result = match interceptor {
        Some(interceptor) => {
            spans::trace_call(&span, interceptor.call_model(model, request, &observer, reporter)).await?
        }
        None => spans::trace_call(&span, model.chat(request, &observer)).await,
    };
    spans::record_chat_result(&span, &result);
    if result.is_ok() {
        observer.streamed_text.lock().clear();
    }
    Ok(result)
}

/// If the call fails or is cancelled, dropping this records `streamed_text` as partial output.
struct EventObserver<'a> {
    reporter: &'a Reporter,
    stream_mode: StreamMode,
    streamed_text: Mutex<String>,
}

impl Observer for EventObserver<'_> {
    fn observe(&self, progress: Progress<'_>) {
        match progress {
            Progress::Text(text) if self.stream_mode.shows_text() => {
                self.streamed_text.lock().push_str(text);
                self.reporter.send_event(|| self.stream_mode.create_text_event(text.to_owned()));
            }
            Progress::Thought(text) if self.stream_mode != StreamMode::Buffered => {
                self.reporter.send_event(|| EventData::Thought { text: text.to_owned() });
            }
            Progress::Retry { attempt, delay, error } => {
                self.streamed_text.lock().clear();
                // A string can always be stored.
                let _ = notes::log_retry(self.reporter, &error.message);
                self.reporter.send_event(|| EventData::Retry {
                    attempt,
                    seconds: delay.as_secs_f64(),
                    error: error.message.clone(),
                });
            }
            Progress::Loading { stage, done, total } => {
                self.reporter.send_event(|| EventData::Loading { stage: stage.to_owned(), done, total });
            }
            _ => {}
        }
    }
}

impl Drop for EventObserver<'_> {
    fn drop(&mut self) {
        let text = self.streamed_text.get_mut();
        if !text.is_empty() {
            // A string can always be stored.
            let _ = notes::log_partial(self.reporter, text);
        }
    }
}
