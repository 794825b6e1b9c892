use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::{Digest, now_ms};
use crate::{Question, Status};

/// Something that happened in a run. Events are not stored, and never affect the run.
///
/// It serialises as `{type, data, path, time}`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub data: EventData,
    /// The agent that it happened to: names from the outermost inwards.
    pub path: Arc<[String]>,
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    /// The innermost graph node or workflow step that it happened in.
    #[serde(skip)]
    pub node: Option<Arc<str>>,
    /// The innermost agent call or node execution that it happened in.
    #[serde(skip)]
    pub turn_id: Option<TurnId>,
    /// The model reply that it is part of.
    #[serde(skip)]
    pub message_id: Option<MessageId>,
}

/// Identifies one call of an agent, or one execution of a node. A resume does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(pub(crate) Digest);

/// Identifies one reply of a model. A resume does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MessageId(pub(crate) Digest);

/// The kind of an [`Event`], with its details.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventData {
    /// A team gives a member work.
    Dispatch {
        /// The member's name.
        agent: String,
    },
    /// An agent begins a turn.
    AgentStart {},
    /// An agent has finished a turn.
    AgentEnd {
        /// Its answer.
        text: String,
    },
    /// An agent's turn ended with a failure or a halt.
    #[serde(rename = "agent_end")]
    AgentStopped {
        /// The error's code.
        #[serde(rename = "stopped")]
        code: String,
        /// The error's message.
        error: String,
    },
    /// The next chunk of a reply.
    Text {
        /// The chunk.
        text: String,
        /// Whether the agent has no tools, so that the chunk is part of its final answer.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_answer: bool,
        /// Whether it is part of a message of the agent, and not of a model call that a tool or a function makes.
        #[serde(skip)]
        is_message: bool,
    },
    /// The next chunk of a model's reasoning.
    Thought {
        /// The chunk.
        text: String,
    },
    /// A call or a node is tried again. Discard the chunks since it began.
    Retry {
        /// The attempt that failed, from 1.
        attempt: u32,
        /// The delay before the next.
        seconds: f64,
        /// Why it failed.
        error: String,
    },
    /// A request was shortened to fit its model's context window.
    Compacted {
        /// The number of entries that were not sent.
        left_out: usize,
        /// The number of tool results that were truncated.
        cut_results: usize,
        /// Whether a summary replaces the entries.
        summarized: bool,
    },
    /// A model call has reported its usage.
    Cost {
        /// The model's id.
        model: String,
        /// Input and output tokens, if they are known.
        #[serde(skip)]
        token_count: Option<u64>,
        /// The cost in US dollars, if it is known.
        #[serde(skip)]
        usd: Option<f64>,
        /// All counts, which deserialise as `consort_llm::Usage`.
        usage: Value,
    },
    /// A tool is called.
    ToolCall {
        /// The call's id.
        id: String,
        /// The tool's name.
        tool: String,
        /// Its arguments.
        arguments: Value,
    },
    /// A tool call has ended.
    ToolResult {
        /// The call's id.
        id: String,
        /// The tool's name.
        tool: String,
        /// What the model is told.
        text: String,
        /// Whether `text` describes a failure.
        is_error: bool,
    },
    /// An agent passes control to another.
    Handoff {
        /// The agent that had control.
        from: String,
        /// The agent that gets it.
        to: String,
        /// Why.
        reason: String,
    },
    /// A map-reduce starts a subtask.
    Subtask {
        /// The subtask's id.
        id: String,
        /// Its position, from 1.
        number: usize,
        /// The number of subtasks.
        total: usize,
    },
    /// The run needs an answer.
    Question(Box<Question>),
    /// A graph has committed a step.
    Step {
        /// The step's number.
        step: u64,
        /// The nodes that ran in it.
        nodes: Vec<String>,
        /// Their updates, in the order that they were applied. It is empty for a graph inside an
        /// agent, whose state may hold private turns.
        #[serde(skip)]
        updates: Vec<NodeUpdate>,
    },
    /// A node has failed.
    NodeFailed {
        /// Its name.
        node: String,
        /// The error's message.
        error: String,
    },
    /// A team has assembled its answer.
    Merge {
        /// The team's pattern.
        pattern: String,
        /// The number of members or subtasks that answered.
        parts: usize,
        /// The number that failed.
        failures: usize,
    },
    /// An in-process model is being downloaded or loaded.
    Loading {
        /// What is being done.
        stage: String,
        /// The bytes so far.
        done: u64,
        /// The bytes in all, or 0 if that is unknown.
        total: u64,
    },
    /// A recorded value was kept, though its request is different now.
    RequestChanged {
        /// The effect's name.
        effect: String,
    },
    /// The subscriber fell behind by more than its backlog.
    Lagged {
        /// The number of events that it missed.
        lost: u64,
    },
    /// A team or the whole run has stopped.
    Done {
        /// Its status.
        status: Status,
        /// The condition, limit or kind of error that stopped it.
        stop_reason: String,
    },
    /// From [`Context::emit`](crate::Context::emit).
    #[serde(untagged)]
    Custom {
        /// Its `type` in JSON.
        #[serde(rename = "type")]
        kind: String,
        /// Its `data` in JSON.
        #[serde(rename = "data")]
        payload: Value,
    },
}

/// What one node changed in a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeUpdate {
    /// The node's name.
    pub node: String,
    /// It deserialises as the state's update type. It is null if JSON cannot represent the update.
    pub update: Value,
}

impl Event {
    /// An event that happens now, outside any agent or node.
    pub fn new(data: EventData) -> Self {
        Self { data, path: Arc::default(), time: now_ms(), node: None, turn_id: None, message_id: None }
    }
}

impl fmt::Display for TurnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.hex())
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.hex())
    }
}
