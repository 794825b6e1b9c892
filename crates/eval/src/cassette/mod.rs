//! Records each trial's calls to a file, and replays them.

mod file;
mod tape;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use consort_llm::Redactor;

pub(crate) use self::file::{CallKey, CallKind, Outcome};
pub(crate) use self::tape::Tape;
use crate::{EvalError, digest};

const MAX_SLUG_LENGTH: usize = 40;

/// A directory with one JSON file for each trial: its model calls, tool calls and commands.
#[derive(Clone, Debug)]
pub struct Cassette {
    directory: PathBuf,
    mode: RecordMode,
    redactor: Redactor,
}

/// Which calls are replayed, and which are made and recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordMode {
    /// Nothing external is called. A call that is not recorded errors its trial.
    None,
    /// A trial with no file is recorded. Any other is replayed, as with `None`.
    Once,
    /// Recorded calls are replayed, and the others are made and recorded.
    NewEpisodes,
    /// Every trial is recorded again.
    All,
}

impl Cassette {
    /// The directory need not exist yet.
    pub fn new(directory: impl AsRef<Path>, mode: RecordMode) -> Self {
        Self { directory: directory.as_ref().to_owned(), mode, redactor: Redactor::from_environment() }
    }

    /// Fails if the trial's file is malformed. Returns whether there is one.
    pub(crate) fn check_file(&self, scenario: &str, trial_number: u32) -> Result<bool, EvalError> {
        let path = self.get_file_path(scenario, trial_number);
        if self.mode == RecordMode::All { Ok(path.exists()) } else { Ok(file::read_calls(&path)?.is_some()) }
    }

    /// `start_time` is when the evaluation began, before any resume. `is_stateful` means that the
    /// trial's tools share state with `setup` or `check`.
    pub(crate) fn open_tape(
        &self,
        scenario: &str,
        trial_number: u32,
        start_time: SystemTime,
        is_stateful: bool,
    ) -> Result<Tape, EvalError> {
        let path = self.get_file_path(scenario, trial_number);
        let is_outdated = self.mode == RecordMode::All
            && !path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > start_time);
        let recorded_calls = if is_outdated { None } else { file::read_calls(&path)? };
        let allows_live_calls = match self.mode {
            RecordMode::None => false,
            RecordMode::Once => recorded_calls.is_none(),
            RecordMode::NewEpisodes | RecordMode::All => true,
        };
        let mut recorded_calls = recorded_calls.unwrap_or_default();
        if allows_live_calls && is_stateful {
            // A live call would not see the effects of the replayed ones before it.
            recorded_calls.retain(|call| call.key.kind == CallKind::Model);
        }
        Ok(Tape::new(path, recorded_calls, allows_live_calls, self.redactor.clone()))
    }

    /// The hash keeps names apart that differ only in what a file's name cannot hold.
    fn get_file_path(&self, scenario: &str, trial_number: u32) -> PathBuf {
        let words = scenario
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let slug: String = words.flat_map(|word| word.chars().chain(['-'])).take(MAX_SLUG_LENGTH).collect();
        self.directory.join(format!(
            "{}{}-{trial_number}.json",
            slug.to_ascii_lowercase(),
            &digest(&scenario)[..12]
        ))
    }
}
