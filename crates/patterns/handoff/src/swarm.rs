use std::fmt;
use std::sync::Arc;

use consort_agent::pattern::{Session, Team};
use consort_agent::{
    AgentHandle, BuildError, Context, FollowUp, HandoffTarget, Input, ReplyMode, Result, Transfer,
};
use consort_core::{Command, END};
use serde_json::{Map, json};

use crate::relay::{Relay, Seat, relay_settings};

/// The choice, beside the targets, of a member that ends the swarm.
const FINISH: &str = "finish";

/// Each turn adds to a context that all later members see, and picks who is next or finishes.
///
/// A member may keep its work from its peers. The last contribution is the answer, and all of them
/// are the result's `parts`.
#[derive(Debug)]
#[must_use]
pub struct Swarm {
    relay: Relay,
    triggers: Vec<Trigger>,
}

struct Trigger {
    fires: Box<dyn Fn(&str) -> bool + Send + Sync>,
    to: String,
}

impl fmt::Debug for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trigger").field("to", &self.to).finish_non_exhaustive()
    }
}

impl Swarm {
    /// Members have no connections until they are given some. One with none is not asked who is next.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { relay: Relay::new(Team::new("swarm", name, members)), triggers: Vec::new() }
    }

    relay_settings!();

    /// Makes `to` next whenever another member's reply has `text` in it, whatever that member
    /// chose. Of several triggers, the first that was added wins.
    pub fn trigger(mut self, text: &str, to: &str) -> Self {
        self.relay.team.require(!text.is_empty(), "a trigger's text is empty");
        let text = text.to_owned();
        self.trigger_when(move |reply| reply.contains(&text), to)
    }

    /// As [`trigger`](Self::trigger), for the replies that a function accepts.
    pub fn trigger_when(mut self, fires: impl Fn(&str) -> bool + Send + Sync + 'static, to: &str) -> Self {
        self.relay.team.member(to, "a trigger");
        self.triggers.push(Trigger { fires: Box::new(fires), to: to.to_owned() });
        self
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let (mut relay, triggers) = (self.relay, Arc::<[Trigger]>::from(self.triggers));
        let (names, shared) = (relay.team.names(), triggers.clone());
        relay.team.require(
            !names.iter().any(|name| name == FINISH),
            "`finish` ends a swarm, so no member can be called that",
        );
        let graph = relay.wire(false, move |seat, session, cx| turn(seat, shared.clone(), session, cx));
        let triggered = |from: &str| {
            triggers.iter().map(|trigger| &*trigger.to).filter(|to| *to != from).collect::<Vec<_>>()
        };
        relay.team.build(names.iter().fold(graph, |graph, name| graph.routes(name, triggered(name))))
    }
}

async fn turn(
    seat: Arc<Seat>,
    triggers: Arc<[Trigger]>,
    session: Arc<Session>,
    mut cx: Context,
) -> Result<Command<Session>> {
    let follow_up = (!seat.exits.is_empty()).then(|| Arc::new(build_follow_up(&seat.exits)));
    let input = Input::from(session.transcript())
        .with_targets(seat.exits.clone())
        .with_reply_mode(ReplyMode::Contribution(follow_up));
    let mut reply = Session::dispatch_privately(&seat.member, input, &mut cx).await?;
    if let Some(decision) = reply.decision.take() {
        reply.private = decision["share"] == false;
        reply.transfer =
            decision["next"].as_str().filter(|next| *next != FINISH).map(|to| Transfer::new(to, ""));
    }
    let trigger =
        triggers.iter().find(|trigger| trigger.to != seat.member.name() && (trigger.fires)(&reply.text));
    // No reason is passed on, because it could give private work away.
    let next = trigger.map(|trigger| &trigger.to).or(reply.transfer.as_ref().map(|transfer| &transfer.to));
    let (next, stop_reason) = seat.next(&session, &reply, next.map(|to| Transfer::new(to, "")));
    let update = session.record_answer(&seat.member, reply);
    match next {
        Some(transfer) => seat.pass(transfer, update, &mut cx),
        None => Ok(Command::goto(END).update(update.stop_reason(stop_reason))),
    }
}

fn build_follow_up(targets: &[HandoffTarget]) -> FollowUp {
    let names: Vec<_> = targets.iter().map(|target| &*target.to).chain([FINISH]).collect();
    let options: String =
        targets.iter().map(|target| format!("- {}: {}\n", target.to, target.description)).collect();
    FollowUp {
        question: format!(
            "After your part, choose who goes next:\n{options}- {FINISH}: The whole task is done."
        ),
        properties: Map::from_iter([
            ("next".into(), json!({"type": "string", "enum": names})),
            (
                "share".into(),
                json!({"type": "boolean", "description": "true, unless your work must stay private."}),
            ),
        ]),
        answer_property: (
            "contribution".into(),
            json!({"type": "string", "minLength": 1, "description": "Your own part of the work, in full."}),
        ),
    }
}
