use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{Interval, Scores, Tally, mean};
use crate::judge::STANDARD;
use crate::{Grade, Trial};

/// The figures of an evaluation. `consort eval --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many scenarios there are.
    pub scenarios: usize,
    /// How many trials there are: the sum of the next four.
    pub trials: usize,
    /// See [`Grade`](crate::Grade).
    pub passed: usize,
    /// See [`Grade`](crate::Grade).
    pub failed: usize,
    /// See [`Grade`](crate::Grade).
    pub errored: usize,
    /// See [`Grade`](crate::Grade).
    pub unscored: usize,
    /// The mean over scenarios of the share of their scored trials that passed. Its interval allows for
    /// any outcome of the trials that are errored or unscored.
    pub pass_rate: Interval,
    /// The pass rate if all errored and unscored trials had failed.
    pub worst_case_pass_rate: Option<f64>,
    /// The chance that 1, 2, 3... trials of one scenario all pass.
    pub pass_k: Vec<f64>,
    /// For each of those, how many scenarios have enough scored trials to count in it.
    pub pass_k_scenarios: Vec<usize>,
    /// The means of the final verdicts: `<criterion>_avg` and `goal_completion_rate`.
    pub metrics: IndexMap<String, Option<f64>>,
    /// Each criterion's mean over scenarios, with its interval.
    pub scores: IndexMap<String, Interval>,
    /// What the team spent on a scored trial.
    pub per_trial: PerTrial,
    /// How long the team was at work on a scored trial.
    pub latency: Latency,
    /// What all trials cost in US dollars, with the simulated user and the judge. `None` is unknown.
    pub total_usd: Option<f64>,
    /// How often a scored transcript's grade equals its label, if any has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agreement: Option<Interval>,
    /// The required scenarios of which a trial did not pass.
    pub missed_required: Vec<String>,
    /// How many trials errored because their cassette lacks a call.
    pub cassette_misses: usize,
}

/// Percentiles of a trial's time, in seconds. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Latency {
    /// The 50th.
    pub median: Option<f64>,
    /// The 95th.
    pub p95: Option<f64>,
}

/// Means over scored trials. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PerTrial {
    /// Input and output tokens.
    pub tokens: Option<f64>,
    /// US dollars.
    pub usd: Option<f64>,
    /// Time at work.
    pub seconds: Option<f64>,
    /// The user's messages.
    pub turns: Option<f64>,
}

impl Summary {
    /// Of bare grades, which have no verdicts and no usage.
    pub fn of_scores(scores: &Scores) -> Self {
        let (passed, scored) = scores
            .scored()
            .fold((0, 0), |(passed, scored), tally| (passed + tally.passed, scored + tally.scored));
        let rates: Vec<_> = scores.scored().filter_map(Tally::rate).collect();
        let names =
            STANDARD.iter().map(|(name, _)| format!("{name}_avg")).chain(["goal_completion_rate".to_owned()]);
        let trial_count = scored + scores.errored + scores.unscored;
        let list_rates =
            |compute_rate: fn(Tally) -> f64| scores.scenarios.values().copied().map(compute_rate);
        let mut pass_rate = Interval::of_rates(&rates, scored);
        if scored < trial_count {
            let [worst_case, best_case] =
                [Tally::compute_worst_rate, Tally::compute_best_rate].map(|compute_rate| {
                    Interval::of_rates(&Vec::from_iter(list_rates(compute_rate)), trial_count)
                });
            pass_rate = pass_rate.widen_to(worst_case, best_case);
        }
        let (pass_k, pass_k_scenarios) = compute_pass_k(scores);
        Self {
            scenarios: scores.scenarios.len(),
            trials: trial_count,
            passed,
            failed: scored - passed,
            errored: scores.errored,
            unscored: scores.unscored,
            pass_rate,
            worst_case_pass_rate: mean(list_rates(Tally::compute_worst_rate)),
            pass_k,
            pass_k_scenarios,
            metrics: names.map(|name| (name, None)).collect(),
            scores: IndexMap::new(),
            per_trial: PerTrial::default(),
            latency: Latency::default(),
            total_usd: None,
            agreement: None,
            missed_required: Vec::new(),
            cassette_misses: 0,
        }
    }

    /// How many trials are errored or unscored.
    pub fn count_missing(&self) -> usize {
        self.errored + self.unscored
    }

    pub(crate) fn of(scores: &Scores, trials: &[Trial]) -> Self {
        let scored = || trials.iter().filter(|trial| trial.status.is_scored());
        let agreements: Vec<_> = scored()
            .filter_map(|trial| Some(f64::from(trial.label? == (trial.status == Grade::Passed))))
            .collect();
        let missed_required: IndexSet<_> = trials
            .iter()
            .filter(|trial| trial.required && trial.status != Grade::Passed)
            .map(|trial| &trial.scenario)
            .collect();
        let mut summary = Self {
            per_trial: PerTrial::of(scored()),
            latency: Latency::compute(scored()),
            total_usd: trials.iter().map(compute_cost).sum(),
            agreement: trials
                .iter()
                .any(|trial| trial.label.is_some())
                .then(|| Interval::of_rates(&agreements, agreements.len())),
            missed_required: missed_required.into_iter().cloned().collect(),
            cassette_misses: trials.iter().filter(|trial| trial.missed_cassette).count(),
            ..Self::of_scores(scores)
        };
        let mut criteria: IndexMap<&str, IndexMap<&str, Vec<f64>>> = IndexMap::new();
        for trial in scored() {
            for (name, score) in trial.verdict().iter().flat_map(|verdict| &verdict.scores) {
                criteria.entry(name).or_default().entry(&trial.scenario).or_default().push(f64::from(*score));
            }
        }
        for (name, scenarios) in criteria {
            let all = || scenarios.values().flatten().copied();
            let shares: Vec<_> = scenarios
                .values()
                .filter_map(|scores| Some((mean(scores.iter().copied())? - 1.0) / 4.0))
                .collect();
            summary.metrics.insert(format!("{name}_avg"), mean(all()));
            summary.scores.insert(name.to_owned(), Interval::of_rates(&shares, all().count()).as_score());
        }
        let completions = scored().filter_map(|trial| trial.verdict()?.goal_completion).map(f64::from);
        summary.metrics.insert("goal_completion_rate".into(), mean(completions));
        summary
    }
}

impl PerTrial {
    pub(super) fn of<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> Self {
        let compute_mean =
            |get_value: fn(&Trial) -> Option<f64>| mean(trials.clone().filter(has_usage).map(get_value));
        Self {
            tokens: compute_mean(|trial| trial.usage.team.tokens().map(|tokens| tokens as f64)),
            usd: compute_mean(|trial| trial.usage.team.cost()),
            seconds: compute_mean(|trial| Some(trial.seconds)),
            turns: mean(trials.clone().map(|trial| trial.turns as f64)),
        }
    }
}

impl Latency {
    fn compute<'a>(trials: impl Iterator<Item = &'a Trial>) -> Self {
        let mut seconds: Vec<_> = trials.filter(has_usage).map(|trial| trial.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let find_percentile =
            |percent: usize| seconds.get((seconds.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        Self { median: find_percentile(50), p95: find_percentile(95) }
    }
}

/// A transcript has no thread, and its usage and time are unknown.
fn has_usage(trial: &&Trial) -> bool {
    !trial.thread.is_empty()
}

/// A recorded conversation has no team fingerprint, and was paid for before the evaluation.
fn compute_cost(Trial { usage, fingerprints, .. }: &Trial) -> Option<f64> {
    let team_cost = if fingerprints.team.is_empty() { 0.0 } else { usage.team.cost()? };
    Some(team_cost + usage.simulator.cost()? + usage.judge.cost()?)
}

/// For each k, the mean of C(passed, k) / C(scored, k) over the scenarios that have k scored trials,
/// and their number. Each is a running product, which cannot overflow.
fn compute_pass_k(scores: &Scores) -> (Vec<f64>, Vec<usize>) {
    let mut chances: Vec<_> = scores.scored().map(|tally| (tally, 1.0)).collect();
    let compute_next = |drawn_count: usize| {
        chances.retain(|(tally, _)| tally.scored > drawn_count);
        for (tally, chance) in &mut chances {
            *chance *= tally.passed.saturating_sub(drawn_count) as f64 / (tally.scored - drawn_count) as f64;
        }
        Some((mean(chances.iter().map(|(_, chance)| *chance))?, chances.len()))
    };
    (0..).map_while(compute_next).unzip()
}
