//! What these patterns share: one member at a time has control.

use std::sync::Arc;

use consort_agent::pattern::{Session, SessionUpdate, Team};
use consort_agent::{AgentHandle, Context, HandoffRecord, HandoffTarget, Reply, Result, StopWhen, Transfer};
use consort_core::{Command, END, Graph, GraphBuilder};

use crate::connections::Connections;

/// The settings of a team in which members pass control on until one of them ends it.
#[derive(Debug)]
pub(crate) struct Relay {
    pub(crate) team: Team,
    pub(crate) connections: Connections,
    pub(crate) max_turns: u32,
    pub(crate) stop: StopWhen,
}

/// One member's place in such a team.
pub(crate) struct Seat {
    pub(crate) member: AgentHandle,
    pub(crate) is_team: bool,
    pub(crate) exits: Arc<[HandoffTarget]>,
    max_turns: u32,
    stop: StopWhen,
}

impl Relay {
    pub(crate) fn new(team: Team) -> Self {
        Self { team, connections: Connections::default(), max_turns: 10, stop: StopWhen::default() }
    }

    /// A node for each member, which takes its `turn` unless the team has had too many.
    pub(crate) fn wire<F>(
        &mut self,
        all_to_all: bool,
        turn: impl Fn(Arc<Seat>, Arc<Session>, Context) -> F + Clone + Send + Sync + 'static,
    ) -> GraphBuilder<Session>
    where
        F: Future<Output = Result<Command<Session>>> + Send + 'static,
    {
        let Self { team, connections, max_turns, stop } = self;
        team.require_limit("max_turns", *max_turns);
        team.require_valid_stop_condition(stop);
        let mut graph = Graph::builder().start_at(&connections.entry(team));
        for (member, exits) in connections.exits(team, all_to_all) {
            // Only a handoff team connects all by default, and only it offers exits as tools.
            if all_to_all {
                team.require_free_tool_names(&member, "transfer_to_", &exits);
            }
            let (name, turn) = (member.name().to_owned(), turn.clone());
            graph = graph.routes(&name, exits.iter().map(|exit| &*exit.to).chain([END]));
            let seat = Arc::new(Seat {
                is_team: !member.shape().nodes.is_empty(),
                member,
                exits,
                max_turns: *max_turns,
                stop: stop.clone(),
            });
            graph = graph.node(&name, move |session: Arc<Session>, cx: Context| {
                let (seat, turn) = (seat.clone(), turn.clone());
                async move {
                    let most = seat.max_turns;
                    if session.turns() >= most {
                        return Err(cx.limit(
                            "max_turns",
                            format_args!(
                                "the team had not finished by turn {most}; raise `max_turns`, and resume"
                            ),
                        ));
                    }
                    turn(seat, session, cx).await
                }
            });
        }
        graph
    }
}

impl Seat {
    /// Who is next, unless a stop condition is met; and if one is, its name.
    pub(crate) fn next(
        &self,
        session: &Session,
        reply: &Reply,
        wanted: Option<Transfer>,
    ) -> (Option<Transfer>, Option<String>) {
        let stop_reason = self.stop.met(session, Some(reply));
        (wanted.filter(|_| stop_reason.is_none()), stop_reason)
    }

    pub(crate) fn pass(
        &self,
        transfer: Transfer,
        update: SessionUpdate,
        cx: &mut Context,
    ) -> Result<Command<Session>> {
        let next = transfer.to.clone();
        Ok(Command::goto(next).update(update.entries(vec![HandoffRecord::record(
            self.member.name(),
            transfer,
            cx,
        )?])))
    }
}

/// A node for each member, which answers the unchanged task and ends the run.
pub(crate) fn answering(team: &Team) -> GraphBuilder<Session> {
    team.members().iter().cloned().fold(Graph::builder(), |graph, member| {
        let name = member.name().to_owned();
        graph.edge(&name, END).node(&name, move |session: Arc<Session>, mut cx| {
            let member = member.clone();
            async move {
                let reply = Session::dispatch(&member, session.given.clone(), &mut cx).await?;
                let stop_reason = reply.stop_reason.clone();
                Ok(session.record_answer(&member, reply).stop_reason(stop_reason))
            }
        })
    })
}

/// Writes the builder methods that every team with a [`Relay`] in its field `relay` has.
macro_rules! relay_settings {
    () => {
        /// Makes this member the one that begins. The default is the first.
        pub fn entry(mut self, member: &str) -> Self {
            self.relay.connections.enter_at(member);
            self
        }

        /// Lets `from` pass control to these members.
        pub fn connect<'a>(mut self, from: &str, to: impl IntoIterator<Item = &'a str>) -> Self {
            self.relay.connections.add(from, None, None);
            to.into_iter().for_each(|to| self.relay.connections.add(from, Some(to), None));
            self
        }

        /// Lets `from` pass control to `to`, and tells it when to in these words, not by `to`'s description.
        pub fn connect_when(mut self, from: &str, to: &str, description: &str) -> Self {
            self.relay.connections.add(from, Some(to), Some(description));
            self
        }

        /// Ends the run as the limit `max_turns` if the team has not finished after this many. The default is 10.
        pub fn max_turns(mut self, max_turns: u32) -> Self {
            self.relay.max_turns = max_turns;
            self
        }

        /// Ends the team, with the last reply as its answer, once this is met.
        pub fn stop_when(mut self, stop: consort_agent::StopWhen) -> Self {
            self.relay.stop = stop;
            self
        }
    };
}
pub(crate) use relay_settings;
