//! The one pattern that lives here, because `>>` must be implemented beside the handle.

use std::ops::Shr;
use std::sync::Arc;

use consort_core::{BuildError, Command, Context, END, Graph, Result};

use super::{Session, Team};
use crate::{AgentHandle, Entry, StopWhen};

/// Members run in order. Each sees the task and the output of the one before, and the last one's is
/// the answer. `a >> b >> c` makes one.
#[derive(Debug)]
#[must_use]
pub struct Sequence {
    name: Option<String>,
    members: Vec<AgentHandle>,
    stop: StopWhen,
}

impl Sequence {
    /// A sequence with a name.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self {
            name: Some(name.to_owned()),
            members: members.into_iter().collect(),
            stop: StopWhen::default(),
        }
    }

    /// Names it. One made by `>>` is otherwise called `a-b-c`.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// Skips the remaining members once this is met.
    pub fn stop_when(self, stop: StopWhen) -> Self {
        Self { stop, ..self }
    }

    /// Checks the team, and reports every error in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let name = self
            .name
            .unwrap_or_else(|| self.members.iter().map(AgentHandle::name).collect::<Vec<_>>().join("-"));
        let mut team = Team::new("sequence", &name, self.members);
        team.require_valid_stop_condition(&self.stop);
        let names = team.names();
        team.set_user_facing(names.last().cloned());
        let mut graph = names.iter().take(1).fold(Graph::builder(), |graph, first| graph.start_at(first));
        for (index, member) in team.members().iter().cloned().enumerate() {
            let (next, stop) = (names.get(index + 1), self.stop.clone());
            let is_last = next.is_none();
            graph = graph
                .edge(&names[index], next.map_or(END, String::as_str))
                .routes(&names[index], (!is_last).then_some(END))
                .node(&names[index], move |session, cx| {
                    run_stage(member.clone(), is_last, stop.clone(), session, cx)
                });
        }
        team.build(graph)
    }
}

async fn run_stage(
    member: AgentHandle,
    is_last: bool,
    stop: StopWhen,
    session: Arc<Session>,
    mut cx: Context,
) -> Result<Command<Session>> {
    let previous = session.parts.iter().rfind(|part| !part.output.is_empty());
    let previous = previous.map(|part| Entry::aside(&part.name, Vec::new(), part.output.clone()));
    let mut reply =
        Session::dispatch_privately(&member, session.given.with(previous.clone()), &mut cx).await?;
    let stop_reason = stop.met(&session, Some(&reply)).filter(|_| !is_last);
    // Each member remembers what it was given. Only the answer is for all to see.
    let answer =
        if (is_last || stop_reason.is_some()) && !reply.private { reply.text.clone() } else { String::new() };
    let work = Entry::aside(
        member.name(),
        previous.into_iter().chain(std::mem::take(&mut reply.entries)).collect(),
        answer,
    );
    let update =
        session.record_member_output(&member, &reply).answer_with(&reply).entries(vec![work]).count(reply);
    Ok(if stop_reason.is_some() {
        Command::goto(END).update(update.stop_reason(stop_reason))
    } else {
        update.into()
    })
}

impl Shr for AgentHandle {
    type Output = Sequence;

    fn shr(self, next: Self) -> Sequence {
        Sequence { name: None, members: vec![self, next], stop: StopWhen::default() }
    }
}

impl Shr<AgentHandle> for Sequence {
    type Output = Self;

    fn shr(mut self, next: AgentHandle) -> Self {
        self.members.push(next);
        self
    }
}
