use std::sync::Arc;

use consort_agent::pattern::{Session, Team};
use consort_agent::{AgentHandle, BuildError, Context, HandoffRecord, Input, Result};
use consort_core::{Command, END, State};

use crate::relay::{Relay, Seat, relay_settings};

/// One agent is active at a time. It answers, or transfers the conversation to another.
///
/// An answer ends the run, and that agent stays active for the thread's next message.
#[derive(Debug)]
#[must_use]
pub struct Handoff {
    relay: Relay,
}

impl Handoff {
    /// Until any connection is declared, each member can transfer to all. After that, one with no
    /// connections can only answer.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        let mut team = Team::new("handoff", name, members).keeping_active();
        team.set_user_facing(team.names());
        Self { relay: Relay::new(team) }
    }

    relay_settings!();

    /// Checks the team, and reports every mistake in it.
    pub fn build(mut self) -> Result<AgentHandle, BuildError> {
        let graph = self.relay.wire(true, turn);
        self.relay.team.build(graph)
    }
}

async fn turn(seat: Arc<Seat>, session: Arc<Session>, mut cx: Context) -> Result<Command<Session>> {
    let reply = Session::dispatch(
        &seat.member,
        Input::from(session.transcript()).with_targets(seat.exits.clone()),
        &mut cx,
    )
    .await?;
    match seat.next(&session, &reply, reply.transfer.clone()) {
        (Some(transfer), _) => {
            Team::set_active(&transfer.to, &mut cx)?;
            seat.pass(transfer, Session::update().turn(&seat.member, reply), &mut cx)
        }
        (None, stop_reason) => {
            // The agent was told that its transfer was made, so it holds for the next message.
            let transfer = reply.transfer.clone();
            let missing_answer =
                stop_reason.clone().filter(|_| transfer.is_some() && reply.text.trim().is_empty());
            let mut update = session.record_answer(&seat.member, reply).stop_reason(stop_reason);
            // A team cannot transfer, so it would otherwise get every later message.
            if transfer.is_none() && seat.is_team {
                Team::clear_active(&mut cx)?;
            }
            if let Some(transfer) = transfer {
                Team::set_active(&transfer.to, &mut cx)?;
                update = update.entries(vec![HandoffRecord::record(seat.member.name(), transfer, &mut cx)?]);
            }
            if let Some(condition) = missing_answer {
                let member = seat.member.name();
                return Err(cx.limit(&condition, format_args!("the stop condition `{condition}` was met when `{member}` had only transferred, so there is no answer; relax `stop_when`, and resume")));
            }
            Ok(Command::goto(END).update(update))
        }
    }
}
