//! Names that are written to journals. A resume treats an unknown path as new work, so changing one
//! of these can repeat an action. Serde's field and variant names in `journal` are stored too.

/// Where a run enters a graph.
pub const START: &str = "__start__";
/// Where a branch of a graph ends.
pub const END: &str = "__end__";

/// Segments of journal paths.
pub(crate) mod path {
    pub(crate) const GRAPH: &str = "graph";
    pub(crate) const RACE: &str = "race";
    pub(crate) const SELECT: &str = "select";
    pub(crate) const TIMED_WORK: &str = "timeout";
    pub(crate) const SLEEP: &str = "sleep";
    pub(crate) const CLOCK: &str = "clock";
    pub(crate) const DEADLINE: &str = "deadline";
    /// Holds how a `select`, a `timeout`, a `sleep` or a question with a timeout ended.
    pub(crate) const OUTCOME: &str = "%outcome";
    /// Follows the name in a segment that is keyed on content: `name%@key.detail`.
    pub(crate) const KEY_MARKER: &str = "%@";
    pub(crate) const GET_PREFIX: &str = "get:";
    pub(crate) const SET_PREFIX: &str = "set:";
    /// No escaped name begins with this `%`.
    pub(crate) const TIMEOUT: &str = "%timeout";
    pub(crate) const FINAL_NOTE_PREFIX: &str = "%final:";
}

/// The kind of the question that a pause asks, and its only answer.
pub(crate) const PAUSE: &str = "pause";
pub(crate) const CONTINUE: &str = "continue";

/// The reason's code for a run that is done because it was rejected.
pub(crate) const REJECTED: &str = "rejected";

/// The kind of the question that a long sleep asks, and the answer that ends it early.
pub(crate) const TIMER: &str = "timer";
pub(crate) const WAKE: &str = "wake";

/// Labels that hold the name of a run's team, in order of precedence.
pub(crate) const TEAM_LABELS: [&str; 2] = ["served_team", "worker_team"];
/// Otherwise the stem of the path in this label is the name.
pub(crate) const TEAM_FILE_LABEL: &str = "team_file";
/// Begins the id of a thread in which format 1 kept a queued message.
pub(crate) const FORMAT_1_QUEUE_PREFIX: &str = "queued:";
/// The kind of the notes that are format 1's only record of a model call's usage.
pub(crate) const FORMAT_1_USAGE_NOTE: &str = "usage";

/// The keys of a run's labels.
pub(crate) mod label {
    pub(crate) const TRACE_PARENT: &str = "traceparent";
    /// The `traceparent` of the execution's own root span.
    pub(crate) const SPAN: &str = "span";
}
