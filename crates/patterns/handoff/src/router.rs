use std::fmt;
use std::sync::Arc;

use consort_agent::pattern::{Rules, Session, Team};
use consort_agent::{AgentHandle, BuildError, Context, Error, Failure, Result};
use consort_core::{Command, ErrorCode, State};
use consort_llm::{ErrorKind, Schema};
use serde_json::Value;

use crate::relay::answering;

const ROUTE: &str = "(route)";

/// Exactly one member runs, on the unchanged task. An agent, a function or rules pick it.
#[must_use]
pub struct Router {
    team: Team,
    pickers: Vec<Picker>,
    rules: Rules,
    default: Option<String>,
}

enum Picker {
    Agent { agent: AgentHandle, question: String, schema: Schema },
    Function(Box<dyn Fn(&str) -> String + Send + Sync>),
    Rules(Rules),
}

impl Router {
    /// A router that must still be told how to pick.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self {
            team: Team::new("router", name, members),
            pickers: Vec::new(),
            rules: Rules::default(),
            default: None,
        }
    }

    /// Has an agent pick, from the members' names and descriptions. That is no turn.
    pub fn by_agent(mut self, agent: AgentHandle) -> Self {
        self.team.require_no_tools("router", &agent);
        let menu: String = self
            .team
            .members()
            .iter()
            .map(|member| format!("\n- {}: {}", member.name(), member.description()))
            .collect();
        let schema = Schema::choice(
            "agent",
            self.team.members().iter().map(|member| (member.name(), member.description())),
        );
        self.pickers.push(Picker::Agent {
            agent,
            question: format!("Choose the agent who should handle the user's last message:{menu}"),
            schema,
        });
        self
    }

    /// Has a function of the task give the member's name.
    pub fn by_fn<N: Into<String>>(mut self, pick: impl Fn(&str) -> N + Send + Sync + 'static) -> Self {
        self.pickers.push(Picker::Function(Box::new(move |task| pick(task).into())));
        self
    }

    /// Picks `to` if the regular expression matches the task, and no earlier rule's does.
    pub fn rule(mut self, expression: &str, to: &str) -> Self {
        self.rules.add(expression, to, &mut self.team);
        self
    }

    /// The member that runs if no rule matches, or the choice cannot be used. Without one, the run fails then.
    pub fn default(mut self, member: &str) -> Self {
        self.team.member(member, "`default`");
        Self { default: Some(member.to_owned()), ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let Self { mut team, mut pickers, rules, default } = self;

        team.require(
            pickers.len() + usize::from(!rules.is_empty()) == 1,
            "it needs one way to pick: a router, or rules",
        );
        team.set_user_facing(team.names());
        let routing = Arc::new((pickers.pop().unwrap_or(Picker::Rules(rules)), team.names(), default));
        let graph = answering(&team).start_at(ROUTE).routes(ROUTE, team.names()).node(
            ROUTE,
            move |session: Arc<Session>, mut cx| {
                let routing = routing.clone();
                async move {
                    let (picker, names, default) = &*routing;
                    match (picker.pick(&session, names, &mut cx).await, default) {
                        (Err(error), Some(default))
                            if error.has_code(ErrorKind::BadOutput) || error.has_code(ErrorCode::Route) =>
                        {
                            Ok(Command::goto(default.clone())
                                .update(Session::update().failures(picker.failure(&error))))
                        }
                        (picked, _) => picked.map(Command::goto),
                    }
                }
            },
        );
        team.build(graph)
    }
}

impl Picker {
    /// An agent that could not choose has failed. Rules that match nothing have not.
    fn failure(&self, error: &Error) -> Vec<Failure> {
        let Self::Agent { agent, .. } = self else { return Vec::new() };
        vec![Failure::new(agent.name(), ROUTE, error)]
    }

    async fn pick(&self, session: &Session, names: &[String], cx: &mut Context) -> Result<String> {
        let name = match self {
            Self::Agent { agent, question, schema } => {
                let choice: Value = agent.decide(session.given.clone(), question, schema.clone(), cx).await?;
                choice["agent"].as_str().unwrap_or_default().to_owned()
            }
            Self::Function(pick) => pick(&session.task),
            Self::Rules(rules) => rules
                .pick(&session.task)
                .ok_or_else(|| Error::new(ErrorCode::Route, "no rule matches the task; add a `default`"))?
                .to_owned(),
        };
        if names.contains(&name) {
            Ok(name)
        } else {
            Err(Error::new(ErrorCode::Route, format_args!("`{name}` is not a member")))
        }
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("team", &self.team).finish_non_exhaustive()
    }
}
