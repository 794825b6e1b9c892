//! From grades to figures. `docs/evaluation.md` gives the method.

mod compare;
mod gate;
mod interval;
mod summary;

pub use compare::{Comparison, Conclusion, Side};
pub use gate::Gate;
use indexmap::IndexMap;
pub use interval::Interval;
pub use summary::{Latency, PerTrial, Summary};

use crate::Grade;

/// How often each scenario passed.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    scenarios: IndexMap<String, Tally>,
    errored: usize,
    unscored: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) passed: usize,
    pub(crate) scored: usize,
    /// Errored or unscored.
    pub(crate) missing: usize,
}

impl Scores {
    /// Counts one trial.
    pub fn add(&mut self, scenario: &str, grade: Grade) {
        let index = self.scenarios.get_index_of(scenario);
        let index =
            index.unwrap_or_else(|| self.scenarios.insert_full(scenario.to_owned(), Tally::default()).0);
        self.scenarios[index].passed += usize::from(grade == Grade::Passed);
        self.scenarios[index].scored += usize::from(grade.is_scored());
        self.scenarios[index].missing += usize::from(!grade.is_scored());
        self.errored += usize::from(grade == Grade::Errored);
        self.unscored += usize::from(grade == Grade::Unscored);
    }

    /// Each scenario's name, with how many of its trials passed and how many were scored.
    pub fn scenarios(&self) -> impl Iterator<Item = (&str, usize, usize)> {
        self.scenarios.iter().map(|(name, tally)| (&**name, tally.passed, tally.scored))
    }

    pub(crate) fn get_tally(&self, scenario: &str) -> Option<Tally> {
        self.scenarios.get(scenario).copied()
    }

    fn scored(&self) -> impl Iterator<Item = Tally> + Clone {
        self.scenarios.values().copied().filter(|tally| tally.scored > 0)
    }
}

impl Tally {
    /// The pass rate if every missing trial had failed.
    fn compute_worst_rate(self) -> f64 {
        self.passed as f64 / (self.scored + self.missing) as f64
    }

    /// The pass rate if every missing trial had passed.
    fn compute_best_rate(self) -> f64 {
        (self.passed + self.missing) as f64 / (self.scored + self.missing) as f64
    }

    fn rate(self) -> Option<f64> {
        (self.scored > 0).then(|| self.passed as f64 / self.scored as f64)
    }
}

/// `None` if there are no values, or one of them is unknown.
fn mean(values: impl IntoIterator<Item = impl Into<Option<f64>>>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .try_fold((0.0, 0.0), |(sum, count), value| Some((sum + value.into()?, count + 1.0)))?;
    (count > 0.0).then(|| sum / count)
}
