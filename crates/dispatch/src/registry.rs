use std::collections::BTreeMap;

use consort_agent::{AgentHandle, Runner};
use consort_core::{History, Shape};

use crate::DispatchError;
use crate::stored_names::{TEAM_LABEL, WORKER_TEAM_LABEL};

/// The teams that a process can run, by name. It decides which of them a thread belongs to.
#[derive(Clone, Debug, Default)]
pub struct TeamRegistry(BTreeMap<String, Team>);

/// One team of a [`TeamRegistry`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Team {
    /// Its name.
    pub name: String,
    /// Its agent, with its budget and extensions.
    pub runner: Runner<AgentHandle>,
    /// Its structure.
    pub shape: Shape,
}

impl TeamRegistry {
    /// Fails if `name` is taken.
    pub fn add_team(&mut self, name: &str, runner: Runner<AgentHandle>) -> Result<(), DispatchError> {
        if self.0.contains_key(name) {
            return Err(DispatchError::DuplicateTeam(name.to_owned()));
        }
        self.0
            .insert(name.to_owned(), Team { name: name.to_owned(), shape: runner.program().shape(), runner });
        Ok(())
    }

    /// The team with this name.
    pub fn get_team(&self, name: &str) -> Result<&Team, DispatchError> {
        self.0.get(name).ok_or_else(|| DispatchError::UnknownTeam {
            name: name.to_owned(),
            known: self.0.keys().cloned().collect(),
        })
    }

    /// The teams, by name.
    pub fn list_teams(&self) -> impl Iterator<Item = &Team> {
        self.0.values()
    }

    /// The team that the thread's latest run names. If it names none, the team whose runner has the labels of that run, such as its file.
    pub fn find_team(&self, history: &History) -> Result<&Team, DispatchError> {
        let team = history.runs().last().and_then(|run| {
            match run.label(TEAM_LABEL).or(run.label(WORKER_TEAM_LABEL)) {
                Some(name) => self.0.get(name),
                None => self.0.values().find(|Team { runner, .. }| {
                    runner.labels().next().is_some()
                        && runner.labels().all(|(key, value)| run.label(key) == Some(value))
                }),
            }
        });
        team.ok_or_else(|| DispatchError::OtherTeam(history.thread().to_owned()))
    }

    /// Fails if the thread has begun, and is not that of the team `name`.
    pub(crate) fn check_owner(&self, name: &str, history: Option<&History>) -> Result<(), DispatchError> {
        match history {
            Some(history) if self.find_team(history)?.name != name => {
                Err(DispatchError::OtherTeam(history.thread().to_owned()))
            }
            _ => Ok(()),
        }
    }
}
