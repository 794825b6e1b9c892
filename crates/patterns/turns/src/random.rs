use consort_agent::pattern::Team;
use consort_agent::{AgentHandle, BuildError};
use fastrand::Rng;

use crate::table::{Table, table_settings};

/// One conversation, in which each turn's speaker is picked uniformly. The last reply is the answer.
#[derive(Debug)]
#[must_use]
pub struct Random {
    table: Table,
    seed: Option<u64>,
}

impl Random {
    /// A resumed run keeps the picks that were already made.
    pub fn new(name: &str, members: impl IntoIterator<Item = AgentHandle>) -> Self {
        Self { table: Table::new(Team::new("random", name, members), ("max_turns", 1)), seed: None }
    }

    table_settings!(max_turns, "The team is done after this many turns. The default is 1.");

    /// Makes the picks the same in every conversation that has come equally far.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the team, and reports every mistake in it.
    pub fn build(self) -> Result<AgentHandle, BuildError> {
        let seed = self.seed;
        self.table.picked_by(move |names, session, mut cx| async move {
            let place = (session.given.entries().count() as u64) << 32 | u64::from(session.turns());
            let mut random = seed.map_or_else(Rng::new, |seed| {
                Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(place).u64(..))
            });
            cx.remember("pick", || names[random.usize(..names.len())].clone())
        })
    }
}
