//! From a run to a completion, whole or streamed.

use std::time::UNIX_EPOCH;

use consort_agent::Report;
use consort_dispatch::{TextChunk, Ticket};
use serde_json::{Value, json};

use crate::api::ending::{Ending, complete_answer, create_waiting_notice, format_questions, is_approval};
use crate::api::run_stream::StreamFormat;
use crate::http::ApiError;

const CHUNK: &str = "chat.completion.chunk";

pub(super) struct Completion {
    id: String,
    model: String,
    created: u64,
    has_named_thread: bool,
    includes_usage: bool,
    has_sent_text: bool,
}

struct Answer {
    text: String,
    /// Whether `text` is the team's answer, which may have been streamed, and not a notice or a question.
    is_final: bool,
    usage: Value,
    details: Value,
}

impl Completion {
    pub(super) fn new(ticket: &Ticket, model: String, has_named_thread: bool, includes_usage: bool) -> Self {
        let (id, created) = (
            format!("chatcmpl-{}", ticket.get_message_id()),
            UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
        );
        Self { id, model, created, has_named_thread, includes_usage, has_sent_text: false }
    }

    pub(super) fn create_body(&self, report: Report) -> Result<Value, ApiError> {
        let Answer { text, usage, details, .. } = self.convert_report(report)?;
        let choice =
            json!({"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"});
        let mut body = self.create_object("chat.completion", json!([choice]));
        (body["usage"], body["consort"]) = (usage, details);
        Ok(body)
    }

    fn create_last_chunks(&mut self, ticket: &Ticket, report: Report) -> Result<Vec<String>, ApiError> {
        let Answer { text, is_final, usage, details } = self.convert_report(report)?;
        let mut chunks = self.format_text(if is_final {
            complete_answer(ticket, &text)?
        } else {
            TextChunk::start_message(text)
        });
        let (mut stop_chunk, mut usage_chunk) =
            (self.create_chunk(json!({}), Some("stop")), self.create_object(CHUNK, json!([])));
        (stop_chunk["consort"], usage_chunk["usage"]) = (details, usage);
        chunks.push(stop_chunk.to_string());
        chunks.extend(self.includes_usage.then(|| usage_chunk.to_string()));
        chunks.push("[DONE]".to_owned());
        Ok(chunks)
    }

    fn convert_report(&self, report: Report) -> Result<Answer, ApiError> {
        let (thread, usage) = (report.thread.clone(), report.usage);
        let mut details =
            json!({"thread": thread, "status": report.status, "stop_reason": report.stop_reason});
        let (text, is_final) = match Ending::from(report) {
            Ending::Answered(text) => (text, true),
            Ending::Rejected(text) => (text, false),
            Ending::AskedUser(questions) => {
                details["waiting"] = json!(questions);
                // A client without a thread starts a new one with its reply, where that approves nothing.
                let can_answer =
                    self.has_named_thread || !questions.iter().any(|open| is_approval(&open.question));
                (
                    if can_answer { format_questions(&questions) } else { create_waiting_notice(&thread) },
                    false,
                )
            }
            Ending::AskedOperator(notice) | Ending::Sleeping(notice) => {
                details["waiting"] = json!([]);
                (notice, false)
            }
            Ending::Cancelled(error) | Ending::Failed(error) => return Err(error),
        };
        let create_usage = |total| {
            let input_details = json!({"cached_tokens": usage.cached_tokens});
            json!({"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "total_tokens": total, "prompt_tokens_details": input_details})
        };
        Ok(Answer { text, is_final, usage: usage.tokens().map(create_usage).into(), details })
    }

    fn create_chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        self.create_object(CHUNK, json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]))
    }

    fn create_object(&self, kind: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": kind, "created": self.created, "model": self.model, "choices": choices})
    }
}

impl StreamFormat for Completion {
    fn format_start(&mut self) -> Vec<String> {
        vec![self.create_chunk(json!({"role": "assistant", "content": ""}), None).to_string()]
    }

    fn format_text(&mut self, TextChunk { mut text, starts_message, .. }: TextChunk) -> Vec<String> {
        if text.is_empty() {
            return Vec::new();
        } else if std::mem::replace(&mut self.has_sent_text, true) && starts_message {
            text.insert_str(0, "\n\n");
        }
        vec![self.create_chunk(json!({"content": text}), None).to_string()]
    }

    fn format_end(&mut self, ticket: &Ticket, result: Result<Report, ApiError>) -> Vec<String> {
        result
            .and_then(|report| self.create_last_chunks(ticket, report))
            .unwrap_or_else(|error| vec![error.to_json().to_string()])
    }
}
