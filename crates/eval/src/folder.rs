//! The directory that an evaluation's results are kept in.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use consort_core::threads;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::value::RawValue;

use crate::error::describe_json_error;
use crate::files::{create_private_directory, open_text, remove_if_present, replace_file};
use crate::report::{write_html, write_junit};
use crate::{EvalError, Results, RunInfo, Trial};

pub(crate) const RESULTS: &str = "results.jsonl";
const INFO: &str = "evaluation.json";
pub(crate) const REPORT: &str = "report.html";
const JUNIT: &str = "junit.xml";
const WORKSPACES: &str = "trials";
/// What only resuming and comparing need.
const PROGRESS: &str = "progress";
const UNFINISHED: &str = "progress/unfinished";
/// Also the lock.
const ID: &str = "progress/id";
/// The names of the directories of the last evaluation's teams, if it had several.
const TEAMS: &str = "progress/teams";
const PREVIOUS: &str = "progress/previous";

/// A directory with `results.jsonl`, `report.html` and `junit.xml`, held by one evaluation at a time.
#[derive(Debug)]
pub struct ResultsFolder {
    pub(crate) directory: ResultsDirectory,
    _lock: File,
}

/// The files of a [`ResultsFolder`], without its lock.
#[derive(Clone, Debug)]
pub(crate) struct ResultsDirectory(PathBuf);

impl ResultsFolder {
    /// Opens the directory, or creates it. Only its owner can read what is written there.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, EvalError> {
        let open_directory = |path: &Path| {
            let path = std::path::absolute(path)?;
            create_private_directory(&path.join(PROGRESS))?;
            let lock = File::options().append(true).create(true).open(path.join(ID))?;
            lock.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => io::Error::other("another evaluation is using this directory"),
                TryLockError::Error(error) => error,
            })?;
            io::Result::Ok(Self { directory: ResultsDirectory(path), _lock: lock })
        };
        open_directory(path.as_ref()).map_err(|error| EvalError::file(path.as_ref(), error))
    }

    /// Reads the results in a directory, or in a `results.jsonl`.
    pub fn read(path: impl AsRef<Path>) -> Result<Results, EvalError> {
        let path = path.as_ref();
        let directory = if path.ends_with(RESULTS) { path.parent().unwrap_or(path) } else { path };
        if directory.join(UNFINISHED).exists() {
            return Err(EvalError::file(
                path,
                "its evaluation has not finished; run the same `consort eval` again",
            ));
        }
        if !path.is_dir() && !path.ends_with(RESULTS) {
            return read_trials(path, true).map(Results::new);
        }
        let problem =
            format!("it has no {RESULTS}; if several teams were evaluated, give one's own directory in it");
        read_results(directory, true)?.ok_or_else(|| EvalError::file(path, problem))
    }

    /// Writes the results and their reports. Each file is replaced whole or not at all.
    pub fn save(&self, title: &str, results: &Results) -> Result<(), EvalError> {
        self.directory.save_results(title, results)
    }

    /// The path of `report.html`.
    pub fn report(&self) -> PathBuf {
        self.directory.0.join(REPORT)
    }

    /// A path for the store that keeps the examiners' calls.
    pub fn journal(&self) -> PathBuf {
        self.directory.0.join(PROGRESS).join("examiners.db")
    }
}

impl ResultsDirectory {
    /// The id of the current evaluation, and when it began.
    pub(crate) fn read_identity(&self) -> Result<(String, SystemTime), EvalError> {
        let path = self.0.join(ID);
        let read_file = || io::Result::Ok((fs::read_to_string(&path)?, path.metadata()?.modified()?));
        read_file().map_err(|error| EvalError::file(&path, error))
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.0.join(UNFINISHED).exists()
    }

    /// Removes the reports, so that none is mistaken for this evaluation's. Unless it `resumes`, the saved results become the previous ones.
    pub(crate) fn begin_evaluation(&self, resumes: bool) -> Result<(), EvalError> {
        self.remove_reports()?;
        let update_files = || {
            // Before the marker, or a kill could make the next start resume the old evaluation.
            if !resumes || fs::metadata(self.0.join(ID))?.len() == 0 {
                fs::write(self.0.join(ID), threads::new_id())?;
            }
            if !resumes {
                self.archive_results()?;
            }
            create_private_directory(&self.0.join(WORKSPACES))?;
            fs::write(self.0.join(UNFINISHED), "")
        };
        update_files().map_err(|error| EvalError::file(&self.0, error))
    }

    /// For a directory whose teams each have one of their own in it.
    pub(crate) fn prepare_for_teams<'a>(
        &self,
        teams: impl Iterator<Item = &'a Self>,
    ) -> Result<(), EvalError> {
        self.remove_reports()?;
        let names: Vec<_> = teams.filter_map(|team| team.0.strip_prefix(&self.0).ok()?.to_str()).collect();
        fs::write(self.0.join(TEAMS), names.join("\n"))
            .and_then(|()| self.archive_results())
            .map_err(|error| EvalError::file(&self.0, error))?;
        remove_if_present(&self.0.join(UNFINISHED))
    }

    /// Returns the path of the log, which is emptied unless the evaluation `resumes`.
    pub(crate) fn prepare_spending_log(&self, resumes: bool) -> Result<PathBuf, EvalError> {
        let path = self.0.join(PROGRESS).join("spending.jsonl");
        if !resumes {
            remove_if_present(&path)?;
        }
        Ok(path)
    }

    pub(crate) fn get_workspace_directory(&self) -> PathBuf {
        self.0.join(WORKSPACES)
    }

    pub(crate) fn get_results_revision(&self) -> String {
        format!("{:?}", fs::metadata(self.0.join(RESULTS)).and_then(|file| file.modified()).ok())
    }

    pub(crate) fn read_saved_trials(&self, with_transcripts: bool) -> Result<Vec<Trial>, EvalError> {
        let path = self.0.join(RESULTS);
        if path.exists() { read_trials(&path, with_transcripts) } else { Ok(Vec::new()) }
    }

    /// Without transcripts.
    pub(crate) fn read_previous_results(&self) -> Result<Option<Results>, EvalError> {
        read_results(&self.0.join(PREVIOUS), false)
    }

    pub(crate) fn save_results(&self, title: &str, results: &Results) -> Result<(), EvalError> {
        std::thread::scope(|scope| {
            let reports = scope.spawn(|| self.save_reports(title, &[results]));
            replace_file(&self.0.join(INFO), |file| Ok(serde_json::to_writer_pretty(file, &results.info)?))?;
            replace_file(&self.0.join(RESULTS), |file| {
                results.trials.iter().try_for_each(|trial| {
                    serde_json::to_writer(&mut *file, trial)?;
                    writeln!(file)
                })
            })?;
            reports.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        remove_if_present(&self.0.join(UNFINISHED))
    }

    pub(crate) fn save_reports(&self, title: &str, teams: &[&Results]) -> Result<(), EvalError> {
        replace_file(&self.0.join(JUNIT), |file| write_junit(title, teams, file))?;
        replace_file(&self.0.join(REPORT), |file| write_html(title, teams, file))
    }

    fn remove_reports(&self) -> Result<(), EvalError> {
        let team_names = fs::read_to_string(self.0.join(TEAMS)).unwrap_or_default();
        for directory in team_names.lines().chain([""]) {
            [REPORT, JUNIT]
                .iter()
                .try_for_each(|name| remove_if_present(&self.0.join(directory).join(name)))?;
        }
        remove_if_present(&self.0.join(TEAMS))
    }

    fn archive_results(&self) -> io::Result<()> {
        if !self.0.join(RESULTS).exists() {
            return Ok(());
        }
        let archive = self.0.join(PREVIOUS);
        if archive.exists() && read_info(&self.0).is_ok_and(|info| info.is_partial) {
            // The results of a few scenarios must not replace those of the whole suite.
            return [RESULTS, INFO].iter().try_for_each(|name| fs::remove_file(self.0.join(name)));
        } else if archive.exists() {
            fs::remove_dir_all(&archive)?;
        }
        create_private_directory(&archive)?;
        [RESULTS, INFO]
            .iter()
            .filter(|name| self.0.join(name).exists())
            .try_for_each(|name| fs::rename(self.0.join(name), archive.join(name)))
    }
}

/// `None` if `directory` has no results.
fn read_results(directory: &Path, with_transcripts: bool) -> Result<Option<Results>, EvalError> {
    let path = directory.join(RESULTS);
    if !path.exists() {
        return Ok(None);
    }
    let mut results = Results::new(read_trials(&path, with_transcripts)?);
    // Format 1 had no such file.
    if directory.join(INFO).exists() {
        results.info = read_info(directory)?;
    }
    Ok(Some(results))
}

fn read_info(directory: &Path) -> Result<RunInfo, EvalError> {
    let path = directory.join(INFO);
    serde_json::from_reader(open_text(&path)?).map_err(|error| EvalError::file(&path, error))
}

fn read_trials(path: &Path, with_transcripts: bool) -> Result<Vec<Trial>, EvalError> {
    let parse_trial = |line: &str| {
        if with_transcripts {
            return serde_json::from_str(line);
        }
        let fields: IndexMap<&str, &RawValue> = serde_json::from_str(line)?;
        Trial::deserialize(MapDeserializer::new(fields.into_iter().filter(|(name, _)| *name != "transcript")))
    };
    let mut trials = Vec::new();
    for (line_number, line) in (1..).zip(open_text(path)?.lines()) {
        let line = line.map_err(|error| EvalError::from_line(path, line_number, error))?;
        if !line.trim().is_empty() {
            trials.push(parse_trial(&line).map_err(|error| {
                let problem = format!(
                    "it is not a trial's result ({}); repair it, or move the file away",
                    describe_json_error(&error)
                );
                EvalError::from_line(path, line_number, problem)
            })?);
        }
    }
    Ok(trials)
}
