use std::fmt;
use std::sync::Arc;

use consort_agent::pattern::{Rules, Session, SessionUpdate, Team};
use consort_agent::{
    AgentHandle, Assignment, BuildError, Context, Entry, HandoffTarget, Input, MemberOutput, ReplyMode,
    Result, StopWhen,
};
use consort_core::{Command, END, Graph, State};
use consort_llm::Message;

/// The model decides how many tasks a round has.
const WORKERS_AT_ONCE: usize = 32;

/// A supervisor gives workers tasks, in rounds, and then answers. The tasks of one round run at once,
/// and each worker sees only its own, with the user's attachments.
#[must_use]
pub struct Supervisor {
    team: Team,
    lead: Lead,
}

struct Lead {
    agent: AgentHandle,
    workers: Arc<[HandoffTarget]>,
    max_rounds: u32,
    stop: StopWhen,
    rules: Rules,
    route: Option<Route>,
}

type Route = Box<dyn Fn(&str, &[MemberOutput]) -> Option<String> + Send + Sync>;

impl Supervisor {
    /// The supervisor gets one `ask_<name>` tool for each worker.
    pub fn new(name: &str, supervisor: AgentHandle, workers: impl IntoIterator<Item = AgentHandle>) -> Self {
        let mut team = Team::new("supervisor", name, workers);
        team.add_coordinator("supervisor", &supervisor);
        team.set_user_facing([supervisor.name().to_owned()]);
        let workers = team
            .members()
            .iter()
            .map(|worker| HandoffTarget::new(worker.name(), worker.description()))
            .collect();
        let (stop, rules, route) = Default::default();
        Self { team, lead: Lead { agent: supervisor, workers, max_rounds: 5, stop, rules, route } }
    }

    /// After this many rounds, the supervisor is asked to answer with no tools. The default is 5.
    pub fn max_rounds(mut self, max_rounds: u32) -> Self {
        self.lead.max_rounds = max_rounds;
        self
    }

    /// It is asked so sooner, once a round has met this.
    pub fn stop_when(mut self, stop: StopWhen) -> Self {
        self.lead.stop = stop;
        self
    }

    /// With rules, they pick each round's worker, and the supervisor only writes the answer. The first
    /// round matches them against the task, and each later one against the latest worker's reply.
    /// The rounds end when none matches.
    pub fn rule(mut self, expression: &str, to: &str) -> Self {
        self.lead.rules.add(expression, to, &mut self.team);
        self
    }

    /// As [`rule`](Self::rule), with a function from the task and the workers' results so far to a worker's name.
    pub fn by_fn<N: Into<String>>(
        mut self,
        route: impl Fn(&str, &[MemberOutput]) -> Option<N> + Send + Sync + 'static,
    ) -> Self {
        self.lead.route = Some(Box::new(move |task, results| route(task, results).map(Into::into)));
        self
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let (mut team, lead) = (self.team, Arc::new(self.lead));
        team.require_limit("max_rounds", lead.max_rounds);
        team.require_valid_stop_condition(&lead.stop);
        if !lead.is_ruled() {
            team.require_free_tool_names(&lead.agent, "ask_", &lead.workers);
        }
        team.require(
            lead.rules.is_empty() || lead.route.is_none(),
            "it can have rules or a function, not both",
        );
        let name = lead.agent.name().to_owned();
        let targets = team.names();
        let mut graph =
            Graph::builder().start_at(&name).routes(&name, targets.iter().map(String::as_str).chain([END]));
        for worker in team.members() {
            let (own, worker, lead) = (worker.name().to_owned(), worker.clone(), lead.clone());
            graph = graph.edge(&own, &name).worker(&own, move |index, session, cx| {
                work(worker.clone(), lead.clone(), index, session, cx)
            });
        }
        team.build(
            graph
                .concurrency(WORKERS_AT_ONCE)
                .node(&name, move |session, cx| lead.clone().round(session, cx)),
        )
    }
}

impl Lead {
    fn is_ruled(&self) -> bool {
        self.route.is_some() || !self.rules.is_empty()
    }

    async fn round(self: Arc<Self>, session: Arc<Session>, mut cx: Context) -> Result<Command<Session>> {
        let stop_reason = session.stop_reason.clone().or_else(|| self.stop.met(&session, None));
        let stop_reason =
            stop_reason.or_else(|| (session.rounds >= self.max_rounds).then(|| "max_rounds".to_owned()));
        let latest = session.replies.last().map_or(&*session.task, String::as_str);
        let picked = self.route.as_ref().map_or_else(
            || self.rules.pick(latest).map(String::from),
            |route| route(&session.task, &session.parts),
        );
        if let Some(worker) = picked.filter(|_| stop_reason.is_none()) {
            return Ok(Session::update().assign_tasks(vec![Assignment::new(&worker, "", &*session.task)]));
        }

        let input = match Input::from(session.transcript()) {
            input if self.is_ruled() || stop_reason.is_some() => input.with_reply_mode(ReplyMode::Answer),
            input => input.with_targets(self.workers.clone()).with_reply_mode(ReplyMode::Delegation),
        };
        let mut reply = Session::dispatch(&self.agent, input, &mut cx).await?;
        Ok(match std::mem::take(&mut reply.assignments) {
            plan if plan.is_empty() => Command::goto(END).update(
                Session::update().answer_with(&reply).turn(&self.agent, reply).stop_reason(stop_reason),
            ),
            plan => Session::update().turn(&self.agent, reply).assign_tasks(plan),
        })
    }
}

async fn work(
    worker: AgentHandle,
    lead: Arc<Lead>,
    index: usize,
    session: Arc<Session>,
    mut cx: Context,
) -> Result<SessionUpdate> {
    let assignment = &session.plan[index];
    // A worker that a rule picked was given no words of its own, so it sees the conversation.
    let input = if lead.is_ruled() { session.transcript() } else { session.given.delegate(&assignment.task) };
    let reply = Session::dispatch_privately(&worker, input, &mut cx).await?;
    let result = match &*assignment.id {
        "" => Entry::aside(worker.name(), Vec::new(), reply.text.clone()),
        _ => Entry::said(lead.agent.name(), Message::results([assignment.answered(&reply.text)])),
    };
    let part = MemberOutput::new(worker.name(), worker.name(), &assignment.task, &reply);
    let update = Session::add(result, &mut cx)?.parts(vec![part]);
    Ok(if reply.stops { update.stop_reason(Some("stop_message".into())) } else { update }.count(reply))
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor").field("team", &self.team).finish_non_exhaustive()
    }
}
