//! What the agents of a run said and did, at any depth, for people and checks to read.

use std::collections::{HashMap, HashSet};

use consort_core::{Note, Result, RunLog};
use consort_llm::{Message, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::target;
use crate::stored_names::note::{ENTRY, HANDOFF, RAN, TOOL_METRICS};
use crate::{Entry, HandoffRecord};

/// One thing that an agent did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// It wrote text, for the user or for its peers.
    Said {
        /// The agent's name.
        agent: String,
        /// What it wrote.
        text: String,
    },
    /// It called a tool.
    Tool(ToolUse),
    /// It passed control.
    Handoff(HandoffRecord),
}

/// A tool call, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolUse {
    /// The agent's name.
    pub agent: String,
    /// The tool's name.
    pub tool: String,
    /// The arguments, as a person changed them if one did.
    pub arguments: Value,
    /// The arguments that the model wrote, if a person or a hook changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_arguments: Option<Value>,
    /// Whether the tool was started. It is not if the call was invalid or rejected, or awaits approval.
    pub ran: bool,
    /// What the model was told, once the call has ended.
    pub result: Option<String>,
    /// Whether that describes a failure.
    pub is_error: bool,
}

impl ToolUse {
    /// A call that was executed, and whose result is not known.
    pub fn new(agent: &str, tool: String, arguments: Value) -> Self {
        Self {
            agent: agent.to_owned(),
            tool,
            arguments,
            original_arguments: None,
            ran: true,
            result: None,
            is_error: false,
        }
    }
}

impl Activity {
    /// All of a run's, finished or not. Work that ran at once is in declared order.
    pub fn of(run: &RunLog) -> Result<Vec<Self>> {
        let timeline = Timeline::read_run(run)?;
        // A tool of the agent's own has a `RAN` note, unless it was invalid or is waiting.
        let is_handoff = |call: &ToolUse| {
            call.result.as_ref().is_some_and(|result| target::is_handoff_call(&call.tool, result, |_| true))
        };
        let activities = timeline.activities.into_iter().enumerate().filter(|(index, activity)| {
            !matches!(activity, Activity::Tool(call) if is_handoff(call) && !timeline.executed_indices.contains(index))
        });
        Ok(activities.map(|(_, activity)| activity).collect())
    }
}

/// Each tool call that has ended: the note with its metrics, and the call if the thread can identify it.
pub(crate) fn list_measured_calls(run: &RunLog) -> Result<Vec<(Note<'_>, Option<ToolUse>)>> {
    let Timeline { activities, measured_calls, .. } = Timeline::read_run(run)?;
    let get_call =
        |index: usize| if let Activity::Tool(call) = &activities[index] { Some(call.clone()) } else { None };
    Ok(measured_calls.into_iter().map(|(note, index)| (note, index.and_then(get_call))).collect())
}

#[derive(Default)]
struct Timeline<'a> {
    /// Each `TOOL_METRICS` note, with the index of its call in `activities`.
    measured_calls: Vec<(Note<'a>, Option<usize>)>,
    activities: Vec<Activity>,
    /// Where each agent's latest call with an id is.
    calls: HashMap<(String, String), usize>,
    /// The calls in `activities` that have a `RAN` note.
    executed_indices: HashSet<usize>,
}

impl<'a> Timeline<'a> {
    fn read_run(run: &'a RunLog) -> Result<Self> {
        let mut timeline = Self::default();
        for note in run.notes_among(&[ENTRY, HANDOFF, RAN, TOOL_METRICS]) {
            let get_agent = || note.path().last().cloned().unwrap_or_default();
            match note.kind() {
                HANDOFF => timeline.activities.push(Activity::Handoff(note.read()?)),
                RAN => timeline.mark_executed(get_agent(), note.read()?),
                TOOL_METRICS => {
                    let index = note
                        .read::<Option<String>>()?
                        .and_then(|id| timeline.calls.get(&(get_agent(), id)).copied());
                    timeline.measured_calls.push((note, index));
                }
                _ => timeline.add_entry(note.read()?),
            }
        }
        Ok(timeline)
    }

    fn mark_executed(&mut self, agent: String, ToolCall { id, arguments, .. }: ToolCall) {
        if let Some(call) = self.find_call(&agent, &id) {
            call.ran = true;
            if call.arguments != arguments {
                call.original_arguments = Some(std::mem::replace(&mut call.arguments, arguments));
            }
        }
        self.executed_indices.extend(self.calls.get(&(agent, id)));
    }

    fn add_entry(&mut self, entry: Entry) {
        match entry {
            Entry::Said { agent, message } => self.add_message(&agent, &message),
            Entry::Aside { entries, .. } => entries.into_iter().for_each(|entry| self.add_entry(entry)),
            _ => {}
        }
    }

    fn add_message(&mut self, agent: &str, message: &Message) {
        let text = Some(message.text()).filter(|text| !text.trim().is_empty());
        self.activities.extend(text.map(|text| Activity::Said { agent: agent.to_owned(), text }));
        for ToolCall { id, name, arguments, .. } in message.calls() {
            self.calls.insert((agent.to_owned(), id.clone()), self.activities.len());
            self.activities.push(Activity::Tool(ToolUse {
                ran: false,
                ..ToolUse::new(agent, name.clone(), arguments.clone())
            }));
        }
        for result in message.tool_results() {
            if let Some(call) = self.find_call(agent, &result.id) {
                (call.result, call.is_error) = (Some(result.text()), result.is_error);
                // A supervisor's call runs a worker, and no tool.
                call.ran |= !result.is_error;
            }
        }
    }

    fn find_call(&mut self, agent: &str, id: &str) -> Option<&mut ToolUse> {
        let index = *self.calls.get(&(agent.to_owned(), id.to_owned()))?;
        if let Activity::Tool(call) = &mut self.activities[index] { Some(call) } else { None }
    }
}
