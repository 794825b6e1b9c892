use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use consort_agent::pattern::{Session, SessionUpdate, Team};
use consort_agent::{AgentHandle, BuildError, Context, Entry, Failure, MemberOutput, Reply, Result};
use consort_core::State;
use consort_llm::Message;

use crate::parallel::{MERGE, all_at_once, labelled};

/// All members get the task at once, and their answers are merged into one.
///
/// The merge runs if any member answered. The others are the result's `failures`.
#[derive(Debug)]
#[must_use]
pub struct Ensemble {
    team: Team,
    timeout: Option<Duration>,
    merge: Merge,
}

/// How an [`Ensemble`] makes one answer of several. A tie goes to the first declared.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Merge {
    /// All of them, labelled.
    #[default]
    Join,
    /// The most common, regardless of case, spacing and a final full stop.
    Vote,
    /// The one with the most characters.
    Longest,
    /// What this agent writes, given the task and the answers.
    Agent(AgentHandle),
    /// See [`Merge::with`].
    Function(Arc<MergeFn>),
}

type MergeFn = dyn Fn(&[MemberOutput]) -> String + Send + Sync;

impl Merge {
    /// What a function makes of the answers, which are in declared order.
    pub fn with(merge: impl Fn(&[MemberOutput]) -> String + Send + Sync + 'static) -> Self {
        Self::Function(Arc::new(merge))
    }
}

impl Ensemble {
    /// An ensemble that joins its members' answers, and waits for all of them.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { team: Team::new("ensemble", name, members), timeout: None, merge: Merge::default() }
    }

    /// Cancels the members that take longer than this.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how the answers are merged.
    pub fn merge(self, merge: Merge) -> Self {
        Self { merge, ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let Self { mut team, timeout, merge } = self;
        team.require_limit("timeout", timeout.map_or(1, |timeout| timeout.as_nanos()));
        let (name, names) = (Arc::<str>::from(team.name()), team.names());
        let mut graph =
            all_at_once(&team).node(MERGE, move |session, cx| merge.clone().apply(name.clone(), session, cx));
        for (name, timeout) in names.iter().zip(timeout.into_iter().cycle()) {
            graph = graph.timeout(name, timeout);
        }
        team.build(graph.tolerate_with_names(&names, names.len().saturating_sub(1), |_, _, name, error| {
            Session::update().failures(vec![Failure::new(name, name, error)])
        }))
    }
}

impl Merge {
    async fn apply(self, team: Arc<str>, session: Arc<Session>, mut cx: Context) -> Result<SessionUpdate> {
        let parts = &session.parts;
        let reply = match self {
            Self::Join => labelled(parts).into(),
            Self::Longest => best(parts, |part| part.output.chars().count()),
            Self::Vote => {
                let mut votes = HashMap::new();
                parts.iter().for_each(|part| *votes.entry(ballot(part)).or_insert(0) += 1);
                best(parts, |part| votes[&ballot(part)])
            }
            Self::Function(merge) => merge(parts).into(),
            Self::Agent(agent) => {
                let answers =
                    Entry::User(Message::user(format!("Answers to merge into one:\n\n{}", labelled(parts))));
                Session::dispatch_privately(&agent, session.given.with([answers]), &mut cx).await?
            }
        };
        Ok(session.record_merged_answer(&team, reply))
    }
}

fn best(parts: &[MemberOutput], score: impl Fn(&MemberOutput) -> usize) -> Reply {
    // Of equals, `max_by_key` takes the last.
    let Some(winner) = parts.iter().rev().max_by_key(|part| score(part)) else { return Reply::default() };
    let mut reply = Reply::from(&*winner.output);
    reply.data.clone_from(&winner.data);
    reply
}

fn ballot(part: &MemberOutput) -> String {
    match part.data.clone() {
        Some(mut data) => {
            data.sort_all_objects();
            data.to_string()
        }
        None => {
            part.output.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_lowercase()
        }
    }
}

impl fmt::Debug for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Join => "Join",
            Self::Vote => "Vote",
            Self::Longest => "Longest",
            Self::Agent(agent) => agent.name(),
            Self::Function(_) => "Function",
        })
    }
}
