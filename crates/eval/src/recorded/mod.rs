//! Conversations that have already happened. Each is graded as one trial, and no team runs.

mod draft;
mod messages;
mod threads;
mod transcripts;

use std::sync::Arc;

use serde::Serialize;

pub use self::draft::ScenarioDraft;
pub use self::messages::parse_input_messages;
pub use self::threads::ThreadSelection;
pub use self::transcripts::read_transcripts;
use crate::{Scenario, Trial};

#[derive(Debug, Serialize)]
pub(crate) struct Recording {
    /// Not graded. Its clones share the transcript.
    #[serde(skip)]
    pub(crate) trial: Trial,
    /// Changes when the conversation or its label does.
    hash: String,
}

impl Scenario {
    fn from_recording(name: String, trial: Trial) -> Self {
        let hash = crate::digest(&(&trial.transcript, trial.label, &trial.error));
        Self { name, recording: Some(Arc::new(Recording { trial, hash })), ..Self::default() }
    }
}
