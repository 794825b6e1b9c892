use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Interval, PerTrial, Scores, Tally, mean};
use crate::format::{format_p_value, format_points};
use crate::{EvalError, Fingerprints, Results};

/// B against A, paired by scenario. `consort compare --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// B's pass rate minus A's. Its interval allows for any outcome of the trials that are errored or unscored.
    pub difference: Interval,
    /// The chance of a difference at least this large between equal teams.
    pub p_value: f64,
    /// Whether the interval lies above zero, below it, or across it.
    pub verdict: Conclusion,
    /// Whether the verdict would be `worse` if B's errored and unscored trials had failed, and A's had passed.
    pub may_be_worse: bool,
    /// How many scenarios both have scored.
    pub paired: usize,
    /// How many others there are, which are left out.
    pub unpaired: usize,
    /// The paired scenarios in which B passed more often.
    pub improved: Vec<String>,
    /// Those in which it passed less often.
    pub regressed: Vec<String>,
    /// A, over the paired scenarios.
    pub a: Side,
    /// B, over the paired scenarios.
    pub b: Side,
    /// The lower bound of the difference if B had also failed every scenario that only A has.
    #[serde(skip)]
    lowest_difference: Option<f64>,
}

/// One of the two that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// The mean pass rate.
    pub pass_rate: Option<f64>,
    /// How many of its trials are errored or unscored, in the scenarios that both have.
    pub missing: usize,
    /// What a trial cost.
    #[serde(flatten)]
    pub per_trial: PerTrial,
}

/// What B is, beside A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Conclusion {
    Better,
    Worse,
    Unclear,
}

impl Comparison {
    /// Compares two evaluations. It refuses if their examiners differ, or a scenario was edited between them.
    pub fn of(a: &Results, b: &Results) -> Result<Self, EvalError> {
        let mismatch = list_mismatches(a, b).next();
        match mismatch {
            Some((_, problem)) => Err(EvalError::Mismatch(format!("these results come from {problem}"))),
            None => Self::compare_unchanged(a, b),
        }
    }

    /// Compares bare grades.
    pub fn of_scores(a: &Scores, b: &Scores) -> Result<Self, EvalError> {
        Self::compare_scores(a, b, &HashSet::new())
    }

    /// Leaves out the scenarios that were edited, or had different examiners.
    pub(crate) fn compare_unchanged(a: &Results, b: &Results) -> Result<Self, EvalError> {
        let excluded: HashSet<_> = list_mismatches(a, b).map(|(name, _)| name).collect();
        let mut comparison = Self::compare_scores(&a.scores, &b.scores, &excluded)?;
        for (side, own, other) in [(&mut comparison.a, a, b), (&mut comparison.b, b, a)] {
            let is_paired = |name: &str| {
                !excluded.contains(name) && other.scores.get_tally(name).is_some_and(|tally| tally.scored > 0)
            };
            side.per_trial = PerTrial::of(
                own.trials.iter().filter(|trial| trial.status.is_scored() && is_paired(&trial.scenario)),
            );
        }
        Ok(comparison)
    }

    fn compare_scores(a: &Scores, b: &Scores, excluded: &HashSet<&str>) -> Result<Self, EvalError> {
        let mut tallies: Vec<_> =
            a.scenarios.iter().filter_map(|(name, tally)| Some((name, *tally, b.get_tally(name)?))).collect();
        let scenario_count = a.scenarios.len() + b.scenarios.len() - tallies.len();
        tallies.retain(|(name, ..)| !excluded.contains(name.as_str()));
        let pairs: Vec<_> =
            tallies.iter().filter_map(|(name, a, b)| Some((*name, a.rate()?, b.rate()?))).collect();
        let test_differences = |differences: Vec<f64>| {
            Interval::of_differences(&differences)
                .ok_or_else(|| EvalError::Mismatch("the two have no scored scenario in common".into()))
        };
        let test_bound = |subtract: fn(Tally, Tally) -> f64| {
            test_differences(tallies.iter().map(|(_, a, b)| subtract(*a, *b)).collect())
        };
        let (observed, observed_p) = test_differences(pairs.iter().map(|(_, a, b)| b - a).collect())?;
        let (worst_case, worst_p) = test_bound(|a, b| b.compute_worst_rate() - a.compute_best_rate())?;
        let (best_case, best_p) = test_bound(|a, b| b.compute_best_rate() - a.compute_worst_rate())?;
        let subtract_worst = |(name, a): (&String, &Tally)| {
            b.get_tally(name).map_or(0.0, Tally::compute_worst_rate) - a.compute_best_rate()
        };
        let (with_absent, _) = test_differences(
            a.scenarios
                .iter()
                .filter(|(name, _)| !excluded.contains(name.as_str()))
                .map(subtract_worst)
                .collect(),
        )?;
        let difference = observed.widen_to(worst_case, best_case);
        let verdict = match difference {
            Interval { low: Some(low), .. } if low > 0.0 => Conclusion::Better,
            Interval { high: Some(high), .. } if high < 0.0 => Conclusion::Worse,
            _ => Conclusion::Unclear,
        };
        let is_sign_unknown = worst_case.mean < Some(0.0) && best_case.mean > Some(0.0);
        let list_names = |is_selected: fn(&f64, &f64) -> bool| {
            pairs.iter().filter(|(_, a, b)| is_selected(b, a)).map(|(name, ..)| (*name).clone()).collect()
        };
        let create_side = |pass_rate, missing| Side { pass_rate, missing, per_trial: PerTrial::default() };
        Ok(Self {
            difference,
            p_value: if is_sign_unknown { 1.0 } else { observed_p.max(worst_p).max(best_p) },
            verdict,
            lowest_difference: difference.widen_to(with_absent, difference).low,
            may_be_worse: worst_case.high < Some(0.0) || observed.high < Some(0.0),
            paired: pairs.len(),
            unpaired: scenario_count - pairs.len(),
            improved: list_names(f64::gt),
            regressed: list_names(f64::lt),
            a: create_side(
                mean(pairs.iter().map(|pair| pair.1)),
                tallies.iter().map(|(_, a, _)| a.missing).sum(),
            ),
            b: create_side(
                mean(pairs.iter().map(|pair| pair.2)),
                tallies.iter().map(|(.., b)| b.missing).sum(),
            ),
        })
    }

    /// Such as `+12.5 points (95%: +3.0 to +22.0, p = 0.011)`.
    pub fn format_difference(&self) -> String {
        let [mean, low, high] =
            [self.difference.mean, self.difference.low, self.difference.high].map(format_points);
        format!("{mean} points (95%: {low} to {high}, {})", format_p_value(self.p_value))
    }

    /// Whether B is shown to be no more than `margin` below A, even if it would fail the scenarios that it lacks.
    pub fn is_within(&self, margin: f64) -> bool {
        self.lowest_difference.is_some_and(|low| low > -margin)
    }
}

/// For each trial of `b` that cannot be compared with those of `a`: its scenario, and why.
fn list_mismatches<'a>(a: &'a Results, b: &'a Results) -> impl Iterator<Item = (&'a str, String)> {
    let fingerprints: HashMap<_, _> =
        a.trials.iter().map(|trial| (&trial.scenario, &trial.fingerprints)).collect();
    b.trials.iter().filter_map(move |trial| {
        Some((
            &*trial.scenario,
            describe_mismatch(&trial.scenario, fingerprints.get(&trial.scenario)?, &trial.fingerprints)?,
        ))
    })
}

fn describe_mismatch(scenario: &str, one: &Fingerprints, other: &Fingerprints) -> Option<String> {
    if one.judge != other.judge {
        Some("different examiners: the judge, its criteria or the suite's goals changed; `--rejudge` one of them".into())
    } else if one.simulator != other.simulator {
        Some(
            "different examiners: the simulated user or `max_turns` changed; evaluate both with one suite"
                .into(),
        )
    } else {
        let is_edited = (&one.scenario, &one.checks) != (&other.scenario, &other.checks);
        is_edited.then(|| format!("different versions of the scenario `{scenario}`, its checks, `mocks` or `setup`; evaluate both with one suite"))
    }
}

impl std::fmt::Display for Conclusion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
