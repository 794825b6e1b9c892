//! The conversation as one speaker's model sees it.

use std::collections::{HashMap, HashSet};

use consort_llm::{Message, Part, Role, ToolCall, ToolResult};

use super::speakers::Speakers;
use super::transcript::mark_optional;
use crate::agent::target;
use crate::{Entry, Transcript, Transfer};

const CONTINUE_PROMPT: &str = "Continue.";
const UNKNOWN_OUTCOME: &str = "outcome unknown: the run was interrupted before this call ended";

impl Transcript {
    /// The messages for a request by the agent called `speaker`, valid for any provider.
    ///
    /// Its own turns are the assistant's, and the others' are labelled user text. Each of its calls
    /// is followed by its result, or by "outcome unknown". Roles alternate, and it neither starts nor
    /// ends with the assistant. A longer transcript changes the view only at its end.
    pub fn view(&self, speaker: &str) -> Vec<Message> {
        let opened = self.expand_asides(speaker);
        let entries: Vec<_> = opened.entries().collect();
        let mut view = View {
            messages: Vec::new(),
            call_ids: HashSet::new(),
            speakers: Speakers::new(&opened, speaker),
        };
        let current_index =
            entries.iter().rposition(|entry| !matches!(entry, Entry::Said { agent, .. } if agent == speaker));
        for (index, (entry, results)) in entries.iter().zip(match_results(&entries)).enumerate() {
            match entry {
                Entry::User(message) => view.push_user_message(message, Some(index) == current_index),
                Entry::Said { message, .. } if message.role == Role::Tool => {}
                Entry::Said { agent, message } if agent == speaker => view.push_own(message, results),
                Entry::Said { agent, message } => view.push_other(agent, message, &results),
                Entry::Aside { owner, text, .. } => view.push_other(owner, &Message::assistant(text), &[]),
                Entry::Transferred { from, .. } if from == speaker => {}
                Entry::Transferred { from, transfer: Transfer { to, reason } } => {
                    let to = if to == speaker { "you" } else { to };
                    let reason = view.speakers.escape_labels(reason);
                    let reason = if reason.is_empty() { String::new() } else { format!(" Reason: {reason}") };
                    view.push_text(format!("[{from} transferred the conversation to {to}.{reason}]"));
                }
            }
        }
        view.end_on_user();
        view.messages
    }
}

/// For each entry, the results of its calls. They need not be the very next entries, because agents
/// and calls that ran at once may have been interrupted.
fn match_results(entries: &[&Entry]) -> Vec<Vec<ToolResult>> {
    let mut later: HashMap<(&str, &str), &ToolResult> = HashMap::new();
    let mut results = vec![Vec::new(); entries.len()];
    for (entry, results) in entries.iter().zip(&mut results).rev() {
        let Entry::Said { agent, message } = entry else { continue };
        later.extend(message.tool_results().map(|result| ((&**agent, &*result.id), result)));
        let unknown = |call: &ToolCall| call.result(vec![Part::Text(UNKNOWN_OUTCOME.into())], true);
        results.extend(
            message
                .calls()
                .map(|call| later.remove(&(agent, &call.id)).cloned().unwrap_or_else(|| unknown(call))),
        );
    }
    results
}

struct View<'a> {
    speakers: Speakers<'a>,
    messages: Vec<Message>,
    call_ids: HashSet<String>,
}

impl View<'_> {
    /// Only the attachments of the message being answered are required. Otherwise one that a model
    /// cannot read would fail every later turn of its thread.
    fn push_user_message(&mut self, message: &Message, is_current: bool) {
        let render_part = |part: &Part| match part {
            Part::Text(text) => Part::Text(self.speakers.escape_labels(text)),
            Part::File(media) if let Some(text) = media.render_as_text() => {
                Part::Text(self.speakers.escape_labels(&text))
            }
            other => other.clone(),
        };
        let mut parts: Vec<_> = message.parts.iter().map(render_part).collect();
        if !is_current {
            parts.iter_mut().for_each(mark_optional);
        }
        self.push_user(parts);
    }

    fn push_own(&mut self, message: &Message, mut results: Vec<ToolResult>) {
        let mut message = Message::clone(message);
        message.role = Role::Assistant;
        if results.is_empty() && message.text().trim().is_empty() {
            return;
        }
        let calls = message
            .parts
            .iter_mut()
            .filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None });
        for (call, result) in calls.zip(&mut results) {
            // Turns that were taken apart from each other may have been given the same id.
            while !self.call_ids.insert(call.id.clone()) {
                call.id = format!("{}x{}", call.id, self.call_ids.len());
                result.id.clone_from(&call.id);
            }
            // A worker's result is named without the hash that its tool's name may have.
            result.name.clone_from(&call.name);
        }
        self.end_on_user();
        self.messages.push(message);
        self.messages.extend((!results.is_empty()).then(|| Message::results(results)));
    }

    fn push_other(&mut self, agent: &str, message: &Message, results: &[ToolResult]) {
        let text = message.text();
        if !text.trim().is_empty() {
            self.push_text(format!("[{agent}]: {}", self.speakers.escape_labels(&text)));
        }
        for (call, result) in message.calls().zip(results) {
            let result = result.text();
            if !target::is_handoff_call(&call.name, &result, |name| self.speakers.get_names().contains(&name))
            {
                let description =
                    format!("{agent} called {}({}) and got: {result}", call.name, call.arguments);
                self.push_text(format!("[{}]", self.speakers.escape_labels(&description)));
            }
        }
    }

    fn push_text(&mut self, text: String) {
        self.push_user(vec![Part::Text(text)]);
    }

    fn push_user(&mut self, parts: Vec<Part>) {
        match self.messages.last_mut() {
            Some(last) if last.role == Role::User => last.parts.extend(parts),
            _ => self.messages.push(Message::new(Role::User, parts)),
        }
    }

    fn end_on_user(&mut self) {
        if self.messages.last().is_none_or(|last| last.role == Role::Assistant) {
            self.push_text(CONTINUE_PROMPT.into());
        }
    }
}
