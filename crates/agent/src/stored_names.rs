//! Names and texts that are written to journals. A resume treats an unknown path as new work, so
//! changing one of these can repeat a tool call.
//!
//! Also stored: serde's field and variant names, the fields of `Session` with the reducer name
//! `keep_first`, and the prompts in `tool_call::questions`, which are hashed into question ids.

/// Segments of journal paths.
pub(crate) mod path {
    pub(crate) const FUNCTION: &str = "fn";
    pub(crate) const GUARD: &str = "guard";
    pub(crate) const DIRECT_MODEL_CALL: &str = "request";
    pub(crate) const MODEL_CALL: &str = "model";
    pub(crate) const TASK_OVERFLOWS: &str = "overflows";
    pub(crate) const TOOL_LISTING: &str = "tools";
    pub(crate) const PRIVATE_WORK: &str = "apart";
    pub(crate) const TOOL_CALL: &str = "call";
    pub(crate) const TOOL_HOOKS: &str = "hooks";
    pub(crate) const TOOL_DECISION: &str = "gate";
    pub(crate) const TOOL_WORK: &str = "work";
    pub(crate) const TOOL_ATTEMPT: &str = "tool";
    pub(crate) const TOOL_INPUT: &str = "input";
    pub(crate) const TOOL_ANNOUNCED: &str = "announced";
    pub(crate) const TOOL_OUTCOME: &str = "ending";
    pub(crate) const TOOL_FAILURE_SEEN: &str = "failure_seen";
    pub(crate) const TOOL_RETRY: &str = "retry";
    pub(crate) const TOOL_IDEMPOTENT: &str = "idempotent";
}

/// Kinds of notes.
pub(crate) mod note {
    pub(crate) const ENTRY: &str = "entry";
    pub(crate) const RETRY: &str = "retry";
    pub(crate) const HANDOFF: &str = "handoff";
    pub(crate) const NOT_RUN: &str = "not_run";
    pub(crate) const PARTIAL: &str = "partial";
    pub(crate) const RAN: &str = "ran";
    pub(crate) const REPLY: &str = "reply";
    pub(crate) const TOOL_METRICS: &str = "tool";
    pub(crate) const TURN: &str = "turn";
    pub(crate) const USAGE: &str = "usage";
}

/// Prefixes of the keys of thread values.
pub(crate) mod key {
    pub(crate) const ACTIVE_MEMBER: &str = "active:";
    pub(crate) const SUMMARY: &str = "summary:";
}

/// Texts that are recognised when a conversation is read back.
pub(crate) mod text {
    /// The stop reason of a rejected run.
    pub(crate) const REJECTED: &str = "rejected";
    /// The explanation that an output guard gives.
    pub(crate) const WITHHELD: &str = "I cannot give you that answer.";
    /// The owner of the entry that holds a rejected message.
    pub(crate) const GUARD_OWNER: &str = "(guard)";
    /// The error result for a handoff after the first of a reply.
    pub(crate) const SECOND_TRANSFER: &str = "not made: an earlier transfer in this reply was";
    /// How the part begins that is put before the result of an edited call.
    pub(crate) const EDITED_CALL_PREFIX: &str = "A person changed the arguments to ";
    /// How the error result for a call to an unknown tool begins.
    pub(crate) const UNKNOWN_TOOL_PREFIX: &str = "there is no tool called `";
}
