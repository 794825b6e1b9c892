use consort_agent::pattern::Team;
use consort_agent::{AgentHandle, BuildError};
use consort_core::{END, Question};
use serde_json::json;

use crate::table::{Table, table_settings};

const FINISH: &str = "finish";

/// One conversation, which waits before each turn for a person to name a member, or to say `finish`.
/// The last reply is the answer.
#[derive(Debug)]
#[must_use]
pub struct Manual {
    table: Table,
}

impl Manual {
    /// Its questions are of the kind `choice`.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { table: Table::new(Team::new("manual", name, members), ("max_turns", 10)) }
    }

    table_settings!(max_turns, "The team is done after this many turns. The default is 10.");

    /// Checks the team, and reports every mistake in it.
    pub fn build(mut self) -> Result<AgentHandle, BuildError> {
        let is_free = !self.table.team.names().iter().any(|name| name == FINISH);
        self.table.team.require(is_free, "`finish` ends the team, so no member can be called that");
        self.table.picked_by(async |names, session, mut cx| {
            let choices: Vec<_> = names.iter().map(String::as_str).chain([FINISH]).collect();
            let latest = session
                .parts
                .last()
                .map(|part| format!("{} said: {}\n", part.name, part.output))
                .unwrap_or_default();
            let question =
                Question::with_schema("choice", format!("{latest}Who is next?"), json!({"enum": choices}));
            let choice: String = cx
                .ask(question.about(json!({"choices": choices})).hint(format!("`{}`", choices.join("`, `"))))
                .await?;
            Ok(if choice == FINISH { END.to_owned() } else { choice })
        })
    }
}
