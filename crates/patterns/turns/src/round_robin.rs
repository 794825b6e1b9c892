use consort_agent::pattern::Team;
use consort_agent::{AgentHandle, BuildError};

use crate::table::{Table, table_settings};

/// One conversation, in which the members speak in order. The last reply is the answer.
#[derive(Debug)]
#[must_use]
pub struct RoundRobin {
    table: Table,
}

impl RoundRobin {
    /// The first member opens.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { table: Table::new(Team::new("round_robin", name, members), ("max_turns", 10)) }
    }

    table_settings!(max_turns, "The team is done after this many turns. The default is 10.");

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        self.table.in_order()
    }
}
