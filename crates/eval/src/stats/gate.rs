use serde::{Deserialize, Serialize};

use super::Summary;
use crate::format::{format_list, format_percent, truncate_text};

/// A mean that equals the gate can come out a rounding error short of it.
const TOLERANCE: f64 = 1e-9;
const MAX_LIST_BYTES: usize = 400;

/// What results must reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// The lowest mean pass rate that will do.
    pub pass_rate: f64,
    /// How many trials may be errored or unscored.
    pub max_errored: usize,
}

impl Gate {
    /// A gate with these two bounds.
    pub fn new(pass_rate: f64, max_errored: usize) -> Self {
        Self { pass_rate, max_errored }
    }

    /// Every reason why these results miss it, if they do.
    pub fn missed_by(&self, summary: &Summary) -> Option<String> {
        let (mut reasons, missing_count) = (list_unconditional_misses(summary), summary.count_missing());
        if missing_count > self.max_errored {
            reasons.push(format!(
                "{missing_count} of {} trials are errored or unscored, and `max_errored` is {}",
                summary.trials, self.max_errored
            ));
        }
        match summary.pass_rate.mean {
            None => reasons.push("no trial was scored".into()),
            Some(rate) if rate + TOLERANCE < self.pass_rate => {
                let [mut actual, mut required] =
                    [rate, self.pass_rate].map(|share| format_percent(Some(share)));
                if actual == required {
                    [actual, required] = [rate, self.pass_rate].map(|share| format!("{:.5}%", share * 100.0));
                }
                reasons.push(format!("the pass rate is {actual}, below {required}"));
            }
            Some(_) => {}
        }
        join_reasons(&reasons)
    }

    /// With no `gate`, required scenarios and cassette misses still count.
    pub(crate) fn find_miss(gate: Option<Self>, summary: &Summary) -> Option<String> {
        gate.map_or_else(|| join_reasons(&list_unconditional_misses(summary)), |gate| gate.missed_by(summary))
    }
}

fn list_unconditional_misses(summary: &Summary) -> Vec<String> {
    let mut reasons = Vec::new();
    if !summary.missed_required.is_empty() {
        reasons.push(format!(
            "required scenarios did not pass every trial: {}",
            truncate_text(&format_list(&summary.missed_required), MAX_LIST_BYTES)
        ));
    }
    if summary.cassette_misses > 0 {
        reasons.push(format!(
            "the cassette lacks a call in {} of {} trials",
            summary.cassette_misses, summary.trials
        ));
    }
    reasons
}

fn join_reasons(reasons: &[String]) -> Option<String> {
    (!reasons.is_empty()).then(|| reasons.join("; "))
}
