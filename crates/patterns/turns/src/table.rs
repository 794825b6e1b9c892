//! The loop that these patterns share: one conversation, and one member speaks at a time.

use std::sync::Arc;

use consort_agent::pattern::{Session, Team};
use consort_agent::{AgentHandle, BuildError, Context, Result, StopWhen};
use consort_core::{Command, END, Graph, GraphBuilder};

const PICK: &str = "(pick)";

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) team: Team,
    pub(crate) stop: StopWhen,
    /// After this many turns the team is done, with the setting's name as its stop reason.
    pub(crate) limit: (&'static str, u32),
}

impl Table {
    pub(crate) fn new(team: Team, limit: (&'static str, u32)) -> Self {
        Self { team, stop: StopWhen::default(), limit }
    }

    /// The members speak in their declared order, again and again.
    pub(crate) fn in_order(mut self) -> Result<AgentHandle, BuildError> {
        let names = self.team.names();
        let graph = names.iter().take(1).fold(self.speakers(), |graph, first| graph.start_at(first));
        self.team.build(
            names
                .iter()
                .zip(names.iter().cycle().skip(1))
                .fold(graph, |graph, (name, next)| graph.edge(name, next)),
        )
    }

    /// Before each turn, `pick` is given the members' names and names one, or [`END`].
    pub(crate) fn picked_by<F>(
        mut self,
        pick: impl Fn(Arc<[String]>, Arc<Session>, Context) -> F + Send + Sync + 'static,
    ) -> Result<AgentHandle, BuildError>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let names: Arc<[String]> = self.team.names().into();
        let graph = names.iter().fold(self.speakers(), |graph, name| graph.edge(name, PICK));
        let graph = graph.start_at(PICK).routes(PICK, names.iter().map(String::as_str).chain([END]));
        self.team.build(graph.node(PICK, move |session, cx| {
            let picked = pick(names.clone(), session, cx);
            async { picked.await.map(Command::goto) }
        }))
    }

    fn speakers(&mut self) -> GraphBuilder<Session> {
        let limit = self.limit;
        self.team.require_limit(limit.0, limit.1);
        self.team.require_valid_stop_condition(&self.stop);
        self.team.members().iter().cloned().fold(Graph::builder(), |graph, member| {
            let (name, stop) = (member.name().to_owned(), self.stop.clone());
            graph
                .routes(&name, [END])
                .node(&name, move |session, cx| speak(member.clone(), stop.clone(), limit, session, cx))
        })
    }
}

async fn speak(
    member: AgentHandle,
    stop: StopWhen,
    (setting, most): (&str, u32),
    session: Arc<Session>,
    mut cx: Context,
) -> Result<Command<Session>> {
    let reply = Session::dispatch(&member, session.transcript(), &mut cx).await?;
    let stop_reason = stop
        .met(&session, Some(&reply))
        .or_else(|| (session.turns() + 1 >= most).then(|| setting.to_owned()));
    let update = session.record_answer(&member, reply);
    Ok(if stop_reason.is_some() {
        Command::goto(END).update(update.stop_reason(stop_reason))
    } else {
        update.into()
    })
}

/// Writes the builder methods of a team with a [`Table`] in its field `table`.
macro_rules! table_settings {
    ($limit:ident, $doc:literal) => {
        #[doc = $doc]
        pub fn $limit(mut self, $limit: u32) -> Self {
            self.table.limit.1 = $limit;
            self
        }

        /// Ends the team sooner, once this is met.
        pub fn stop_when(mut self, stop: consort_agent::StopWhen) -> Self {
            self.table.stop = stop;
            self
        }
    };
}
pub(crate) use table_settings;
