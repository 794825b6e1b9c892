use consort_agent::pattern::Team;
use consort_agent::{AgentHandle, BuildError, StopWhen};

use crate::table::{Table, table_settings};

/// In rounds, each member reads the whole board and adds an entry. The last entry is the answer, and
/// the board is the result's `parts`.
#[derive(Debug)]
#[must_use]
pub struct Blackboard {
    table: Table,
    until: Option<StopWhen>,
}

impl Blackboard {
    /// The members write in their declared order.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { table: Table::new(Team::new("blackboard", name, members), ("max_rounds", 5)), until: None }
    }

    table_settings!(max_rounds, "The team is done after this many rounds. The default is 5.");

    /// Also ends the team once `is_done` accepts the whole board: its entries, with a blank line between them.
    pub fn until(self, is_done: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { until: Some(StopWhen::custom("board", move |entries| is_done(&entries.join("\n\n")))), ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let Self { mut table, until } = self;
        table.stop = until.into_iter().fold(table.stop, |stop, until| stop | until);
        table.limit.1 =
            table.limit.1.saturating_mul(table.team.members().len().max(1).try_into().unwrap_or(u32::MAX));
        table.in_order()
    }
}
