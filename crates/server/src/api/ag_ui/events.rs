//! From a run to AG-UI events.

use std::collections::HashSet;
use std::sync::Arc;

use consort_agent::{ClientTool, OpenQuestion, Report};
use consort_core::{Event, EventData, Question, Status, TurnId, threads};
use consort_dispatch::{TextChunk, Ticket};
use serde_json::{Value, json};

use super::input::RunInput;
use crate::api::ending::{Ending, complete_answer, is_approval};
use crate::api::run_stream::StreamFormat;
use crate::http::ApiError;

const PROTOCOL_VERSION: &str = "1.0";

pub(super) struct RunEvents {
    thread_id: String,
    run_id: String,
    /// The text message that has started and not ended.
    open_message_id: Option<String>,
    /// The message that holds the calls since the latest text. A client would otherwise make a message for each call.
    call_parent_id: Option<String>,
    /// The calls that this stream has started.
    call_ids: HashSet<String>,
    /// The calls whose result the client has sent.
    answered_call_ids: HashSet<String>,
    /// The turns that have started and not finished, each with its path.
    open_turns: Vec<(TurnId, Arc<[String]>)>,
    /// A turn that is retried keeps its id, which the protocol allows only once.
    turn_ids: HashSet<TurnId>,
    /// The events that have not been returned.
    output: Vec<String>,
}

impl RunEvents {
    pub(super) fn new(input: &RunInput) -> Self {
        let (open_message_id, call_parent_id, call_ids, open_turns, turn_ids, output) = Default::default();
        let answered_call_ids = input.list_tool_messages().map(|(id, _)| id.to_owned()).collect();
        Self {
            thread_id: input.thread_id.clone(),
            run_id: input.run_id.clone(),
            open_message_id,
            call_parent_id,
            call_ids,
            answered_call_ids,
            open_turns,
            turn_ids,
            output,
        }
    }

    /// The protocol has no null fields, so those are left out.
    fn push_event(&mut self, kind: &str, mut fields: Value) {
        remove_null_fields(&mut fields);
        fields["type"] = kind.into();
        self.output.push(fields.to_string());
    }

    fn push_text(&mut self, TextChunk { text, starts_message, .. }: TextChunk) {
        if text.is_empty() {
            return;
        } else if starts_message || self.open_message_id.is_none() {
            self.end_message();
            let id = threads::new_id();
            self.push_event("TEXT_MESSAGE_START", json!({"messageId": id, "role": "assistant"}));
            self.open_message_id = Some(id);
        }
        self.push_event("TEXT_MESSAGE_CONTENT", json!({"messageId": self.open_message_id, "delta": text}));
    }

    fn end_message(&mut self) -> Option<String> {
        let id = self.open_message_id.take()?;
        self.push_event("TEXT_MESSAGE_END", json!({"messageId": id}));
        Some(id)
    }

    fn push_tool_call(&mut self, id: &str, tool: &str, arguments: &Value) {
        let parent_id = self.end_message().or(self.call_parent_id.take()).unwrap_or_else(threads::new_id);
        self.call_parent_id = Some(parent_id.clone());
        self.push_event(
            "TOOL_CALL_START",
            json!({"toolCallId": id, "toolCallName": tool, "parentMessageId": parent_id}),
        );
        self.push_event("TOOL_CALL_ARGS", json!({"toolCallId": id, "delta": arguments.to_string()}));
        self.push_event("TOOL_CALL_END", json!({"toolCallId": id}));
        self.answered_call_ids.remove(id);
        self.call_ids.insert(id.to_owned());
    }

    fn start_subagent(&mut self, id: TurnId, path: &Arc<[String]>) {
        let is_parent = |(_, open_path): &&(TurnId, Arc<[String]>)| {
            open_path.len() < path.len() && path.starts_with(open_path)
        };
        let parent_id = self.open_turns.iter().rfind(is_parent).map(|(id, _)| id.to_string());
        self.push_event(
            "SUBAGENT_STARTED",
            json!({"subagentRunId": id.to_string(), "name": path.last(), "parentSubagentRunId": parent_id}),
        );
        self.open_turns.push((id, path.clone()));
    }

    /// Returns the `outcome` of `RUN_FINISHED`.
    fn push_ending(&mut self, ticket: &Ticket, ending: Ending) -> Result<Value, ApiError> {
        match ending {
            Ending::Answered(answer) => self.push_text(complete_answer(ticket, &answer)?),
            Ending::Rejected(text) | Ending::AskedOperator(text) | Ending::Sleeping(text) => {
                self.push_text(TextChunk::start_message(text))
            }
            Ending::AskedUser(questions) => return Ok(self.push_questions(&questions)),
            Ending::Cancelled(_) => return Ok(json!({"type": "cancelled"})),
            Ending::Failed(error) => return Err(error),
        }
        Ok(json!({"type": "success"}))
    }

    fn push_questions(&mut self, questions: &[OpenQuestion]) -> Value {
        let (calls, interrupts): (Vec<_>, Vec<_>) = questions
            .iter()
            .map(|open| &open.question)
            .partition(|question| question.kind == ClientTool::QUESTION_KIND);
        for Question { payload, .. } in &calls {
            let [id, tool] = ["id", "tool"].map(|key| payload[key].as_str().unwrap_or_default());
            if !self.call_ids.contains(id) {
                self.push_tool_call(id, tool, &payload["arguments"]);
            }
        }
        match interrupts.is_empty() {
            true => {
                json!({"type": "success", "pendingToolCallIds": calls.iter().map(|call| &call.payload["id"]).collect::<Vec<_>>()})
            }
            false => {
                json!({"type": "interrupt", "interrupts": interrupts.into_iter().map(create_interrupt).collect::<Value>()})
            }
        }
    }
}

impl StreamFormat for RunEvents {
    fn format_start(&mut self) -> Vec<String> {
        self.push_event(
            "RUN_STARTED",
            json!({"threadId": self.thread_id, "runId": self.run_id, "protocolVersion": PROTOCOL_VERSION}),
        );
        std::mem::take(&mut self.output)
    }

    fn format_text(&mut self, chunk: TextChunk) -> Vec<String> {
        self.push_text(chunk);
        std::mem::take(&mut self.output)
    }

    fn format_event(&mut self, event: &Event) -> Vec<String> {
        match (&event.data, event.turn_id) {
            (EventData::ToolCall { id, tool, arguments }, _) => self.push_tool_call(id, tool, arguments),
            (EventData::ToolResult { id, text, .. }, _) if !self.answered_call_ids.contains(id) => {
                self.push_event("TOOL_CALL_RESULT", json!({"messageId": threads::new_id(), "toolCallId": id, "content": text, "role": "tool"}));
            }
            (EventData::AgentStart {}, Some(id)) if self.turn_ids.insert(id) => {
                self.start_subagent(id, &event.path)
            }
            (EventData::AgentEnd { .. }, Some(id))
                if let Some(index) = self.open_turns.iter().position(|(open_id, _)| *open_id == id) =>
            {
                self.open_turns.remove(index);
                self.push_event("SUBAGENT_FINISHED", json!({"subagentRunId": id.to_string()}));
            }
            _ => {}
        }
        std::mem::take(&mut self.output)
    }

    fn format_end(&mut self, ticket: &Ticket, result: Result<Report, ApiError>) -> Vec<String> {
        let is_waiting = result.as_ref().is_ok_and(|report| report.status == Status::Waiting);
        let outcome = result.and_then(|report| self.push_ending(ticket, report.into()));
        self.end_message();
        while let Some((id, _)) = self.open_turns.pop() {
            match is_waiting {
                true => self.push_event(
                    "SUBAGENT_FINISHED",
                    json!({"subagentRunId": id.to_string(), "outcome": {"type": "suspended"}}),
                ),
                false => self.push_event(
                    "SUBAGENT_ERROR",
                    json!({"subagentRunId": id.to_string(), "message": "its turn did not finish"}),
                ),
            }
        }
        match outcome {
            Ok(outcome) => self.push_event(
                "RUN_FINISHED",
                json!({"threadId": self.thread_id, "runId": self.run_id, "outcome": outcome}),
            ),
            Err(error) => self.push_event("RUN_ERROR", json!({"message": error.message, "code": error.code})),
        }
        std::mem::take(&mut self.output)
    }
}

fn create_interrupt(question: &Question) -> Value {
    let (reason, schema) = if is_approval(question) {
        let properties = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
        ("confirmation", json!({"type": "object", "properties": properties, "required": ["approved"]}))
    } else {
        ("input_required", question.schema.as_object().cloned().into())
    };
    let mut interrupt = json!({
        "id": question.id,
        "reason": reason,
        "message": question.prompt,
        "responseSchema": schema,
        "expiresAt": question.deadline,
        "metadata": {"kind": question.kind, "payload": question.payload},
    });
    remove_null_fields(&mut interrupt);
    interrupt
}

fn remove_null_fields(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
}
