//! 95% intervals that take the scenario as their unit, because one scenario's trials are alike.

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF, StudentsT};

use super::mean;

const TAIL: f64 = 0.025;
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

/// A mean and its 95% interval. All are `None` if nothing was scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Interval {
    /// The estimate.
    pub mean: Option<f64>,
    /// The lower bound.
    pub low: Option<f64>,
    /// The upper bound.
    pub high: Option<f64>,
}

impl Interval {
    /// For each scenario's mean, from 0 to 1, over `trials` in all: Korn and Graubard's interval.
    /// That is Clopper and Pearson's, for as many independent trials as these are worth.
    pub(crate) fn of_rates(rates: &[f64], trials: usize) -> Self {
        let Some(rate) = mean(rates.iter().copied()) else { return Self::default() };
        let count = rates.len() as f64;
        let variance = rates.iter().map(|each| (each - rate).powi(2)).sum::<f64>() / (count - 1.0) / count;
        let worth = match students(count - 1.0) {
            Some(students) if rate > 0.0 && rate < 1.0 => {
                let seen = (rate * (1.0 - rate) / variance).min(trials as f64);
                (seen * (NORMAL_QUANTILE / students.inverse_cdf(1.0 - TAIL)).powi(2)).max(count)
            }
            _ => count,
        };
        let (passed, failed) = (worth * rate, worth * (1.0 - rate));
        let bound = |passed, failed, tail, edge| {
            Beta::new(passed, failed).map_or(edge, |beta| beta.inverse_cdf(tail))
        };
        Self::new(rate, bound(passed, failed + 1.0, TAIL, 0.0), bound(passed + 1.0, failed, 1.0 - TAIL, 1.0))
    }

    /// For each scenario's difference, from -1 to 1, with the p-value of there being none: Student's,
    /// after Agresti and Min's half a win, half a loss and one tie are added. Without those, a few
    /// scenarios that happen to agree would look certain.
    pub(super) fn of_differences(differences: &[f64]) -> Option<(Self, f64)> {
        let (difference, count) = (mean(differences.iter().copied())?, differences.len() as f64);
        let Some(students) = students(count - 1.0) else {
            return Some((Self::new(difference, -1.0, 1.0), 1.0));
        };
        let (padded, squares) = (count + 2.0, differences.iter().map(|each| each * each).sum::<f64>() + 1.0);
        let centre = difference * count / padded;
        let error = ((squares / padded - centre * centre) / padded).sqrt();
        let reach = students.inverse_cdf(1.0 - TAIL) * error;
        let interval = Self::new(difference, (centre - reach).max(-1.0), (centre + reach).min(1.0));
        Some((interval, 2.0 * students.sf(centre.abs() / error)))
    }

    /// Extends it to the lower bound of `worst_case` and the upper bound of `best_case`.
    pub(super) fn widen_to(self, worst_case: Self, best_case: Self) -> Self {
        let low = self.low.zip(worst_case.low).map(|(own, other)| own.min(other));
        Self { low, high: self.high.zip(best_case.high).map(|(own, other)| own.max(other)), ..self }
    }

    /// From the scale of 0 to 1 to that of 1 to 5.
    pub(crate) fn as_score(self) -> Self {
        let [mean, low, high] =
            [self.mean, self.low, self.high].map(|share| share.map(|share| 1.0 + 4.0 * share));
        Self { mean, low, high }
    }

    fn new(mean: f64, low: f64, high: f64) -> Self {
        Self { mean: Some(mean), low: Some(low.min(mean)), high: Some(high.max(mean)) }
    }
}

fn students(freedom: f64) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, freedom).ok()
}
