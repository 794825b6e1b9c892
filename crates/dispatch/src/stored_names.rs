//! The labels of runs. They are stored, so they cannot change.

/// Names the team of a run that a dispatcher executes.
pub(crate) const TEAM_LABEL: &str = "served_team";
/// The label that names the team of a run that is sent to workers.
pub const WORKER_TEAM_LABEL: &str = "worker_team";
/// The thread that a dispatcher executed the run in. In a fork it is not the thread's own id.
pub(crate) const THREAD_LABEL: &str = "served_thread";
pub(crate) const MESSAGE_LABEL: &str = "message_id";
/// The id of the message whose answers resumed the run.
pub(crate) const ANSWER_LABEL: &str = "answer_id";
