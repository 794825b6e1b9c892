//! From arguments to a runner.

use std::path::{Path, PathBuf};

use consort_agent::{AgentHandle, Runner};
use consort_core::History;
use consort_dispatch::TeamRegistry;
use consort_team::TeamFile;

use super::store::address;
use crate::arguments::{Conversation, StoreOptions, Temporal};
use crate::failure::Failure;

/// The labels under which a run remembers how it was started.
const TEAM: &str = "team_file";
const MODEL: &str = "model";

impl Conversation {
    pub(super) async fn runner(&self, store: &StoreOptions) -> Result<Runner<AgentHandle>, Failure> {
        let runner = runner(&self.file, self.model.as_deref())?;
        let runner = runner.thread(self.thread.clone().unwrap_or_else(consort_core::threads::new_id));
        let runner = self.context.iter().cloned().fold(runner, Runner::context);
        Ok(if self.no_store { runner } else { runner.store(store.open().await?) })
    }
}

/// A runner with the team file and the model of the thread's latest run, unless others are given.
pub(super) fn runner_for(
    history: &History,
    team: Option<&Path>,
    model: Option<&str>,
) -> Result<Runner<AgentHandle>, Failure> {
    let label = |key| history.runs().last()?.label(key);
    let file = team.or(label(TEAM).map(Path::new));
    let file = file.ok_or_else(|| {
        Failure::usage(
            "this thread was not started from a team file; give --team, or use the program that started it",
        )
    })?;
    if team.is_none() && !file.exists() {
        return Err(Failure::usage(format_args!(
            "the thread's team file, {}, is gone; give --team",
            file.display()
        )));
    }
    Ok(runner(file, model.or(label(MODEL)))?.thread(history.thread()))
}

pub(super) fn runner(file: &Path, model: Option<&str>) -> Result<Runner<AgentHandle>, Failure> {
    create_runner(&TeamFile::load_with_model(file, model)?, file, model)
}

/// `team` has been loaded from `file`, with `model`.
pub(super) fn create_runner(
    team: &TeamFile,
    file: &Path,
    model: Option<&str>,
) -> Result<Runner<AgentHandle>, Failure> {
    Ok(model.into_iter().fold(labelled(team.runner(), file)?, |runner, model| runner.label(MODEL, model)))
}

/// Each team is named after its file.
pub(super) fn load_teams(files: &[PathBuf], model: Option<&str>) -> Result<TeamRegistry, Failure> {
    let mut teams = TeamRegistry::default();
    for file in files {
        teams.add_team(&team_name(file), runner(file, model)?)?;
    }
    Ok(teams)
}

/// Has its runs remember their team file, for `resume` and `replay`.
pub(super) fn labelled(runner: Runner<AgentHandle>, file: &Path) -> Result<Runner<AgentHandle>, Failure> {
    Ok(runner.label(TEAM, std::path::absolute(file).map_err(Failure::usage)?.to_string_lossy()))
}

/// What a team is called as a model, as a tool and on workers.
pub(super) fn team_name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name of the team that the runner's runs are labelled with.
pub(super) fn team_name_of(runner: &Runner<AgentHandle>) -> String {
    runner
        .labels()
        .find(|(key, _)| *key == TEAM)
        .map(|(_, file)| team_name(file.as_ref()))
        .unwrap_or_default()
}

/// The options with which a later command finds the same store and workers.
pub(super) fn same_place(store: &StoreOptions, temporal: Option<&Temporal>) -> String {
    // An address may have a password in it.
    let db = store.db.as_ref().map(|db| address(db).map_or(db.to_string_lossy(), |_| "STORE".into()));
    let mut options = vec![("--db", db.as_deref())];
    if let Some(Temporal { temporal: Some(address), task_queue }) = temporal {
        options.extend([("--temporal", Some(&**address)), ("--task-queue", Some(&**task_queue))]);
    }
    let spelt =
        |(option, value): (_, Option<_>)| Some(format!(" {option} {}", shlex::try_quote(value?).ok()?));
    options.into_iter().filter_map(spelt).collect()
}

/// The `--db` option for a reader who may not have this process's `CONSORT_DB` or working directory.
pub(super) fn format_store_option(store: &StoreOptions) -> String {
    let is_default = store.db.is_none() && std::env::var_os("CONSORT_DB").is_none();
    let path = store.path().ok().filter(|_| !is_default);
    let db = path
        .map(|path| if address(&path).is_some() { path } else { std::path::absolute(&path).unwrap_or(path) });
    same_place(&StoreOptions { db, ..*store }, None)
}
