//! The figures of evaluations, for people to read.

use std::collections::HashMap;

use consort_eval::format::{format_number, format_percent};
use consort_eval::{Calibration, Change, Comparison, Grade, Interval, PerTrial, Ranking, Results, Summary};

use super::text::{brief, harmless, start_of, table, tell};

/// The report has the rest.
const MAX_LISTED: usize = 10;

/// The scenarios that did not always pass, and the summary.
pub(crate) fn format_results(results: &Results) -> String {
    let mut first_reasons = HashMap::new();
    for trial in results.trials.iter().filter(|trial| trial.status != Grade::Passed) {
        first_reasons.entry(&*trial.scenario).or_insert(trial.reasons.first().map_or("", String::as_str));
    }
    let rows = results.scores.scenarios().filter_map(|(name, passed, scored)| {
        Some([start_of(name, 48), format!("{passed}/{scored}"), brief(first_reasons.get(name)?)])
    });
    let mut text = String::new();
    if !first_reasons.is_empty() {
        text = table(["SCENARIO", "PASSED", "WHY NOT"], rows.take(MAX_LISTED));
        if first_reasons.len() > MAX_LISTED {
            text += &format!("\nand {} more", first_reasons.len() - MAX_LISTED);
        }
        text += "\n\n";
    }
    text + &format_summary(&results.summary, results.change.as_ref())
}

fn format_summary(summary: &Summary, change: Option<&Change>) -> String {
    let Summary { scenarios, trials, passed, failed, errored, unscored, latency, .. } = summary;
    let format_pass_k = |(k, (chance, scenario_count)): (usize, (&f64, &usize))| {
        let coverage = if scenario_count < scenarios {
            format!(" (of {scenario_count} scenarios)")
        } else {
            String::new()
        };
        format!("k={k} {}{coverage}", format_percent(Some(*chance)))
    };
    let pass_k: Vec<_> = (1..=MAX_LISTED)
        .zip(summary.pass_k.iter().zip(&summary.pass_k_scenarios))
        .map(format_pass_k)
        .collect();
    let scores: Vec<_> = summary
        .scores
        .iter()
        .map(|(name, score)| format!("{} {}", brief(name), format_number(score.mean, 1)))
        .collect();
    let [tokens, usd, _] = format_spending(&summary.per_trial);
    let [median, p95] = [latency.median, latency.p95].map(|seconds| format_number(seconds, 2));
    let comparison = change.and_then(|change| change.comparison.as_ref());
    let lines = [
        ("pass rate", Some(format_pass_rate(summary))),
        (
            "trials",
            Some(format!(
                "{trials} (scenarios: {scenarios}): {passed} passed, {failed} failed, {errored} errored, {unscored} unscored"
            )),
        ),
        ("pass^k", Some(pass_k.join("  "))),
        ("agreement", summary.agreement.map(format_interval)),
        ("judge", Some(scores.join("  "))),
        (
            "per trial",
            latency.median.map(|_| {
                format!("tokens {tokens}  usd {usd}  seconds {median} (median), {p95} (95th percentile)")
            }),
        ),
        (
            "total",
            summary
                .total_usd
                .filter(|usd| *usd > 0.0)
                .map(|usd| format!("usd {}", format_number(Some(usd), 2))),
        ),
        (
            "change",
            comparison.map(|comparison| {
                format!("{} since the last run: {}", comparison.verdict, comparison.format_difference())
            }),
        ),
    ];
    let lines: Vec<_> = lines
        .into_iter()
        .filter_map(|(name, text)| Some(format!("{name:<10} {}", text.filter(|text| !text.is_empty())?)))
        .collect();
    harmless(&lines.join("\n"))
}

pub(crate) fn format_ranking(ranking: &Ranking) -> String {
    let format_row = |(rank, Results { summary, info, .. }): (usize, &Results)| {
        let [tokens, usd, _] = format_spending(&summary.per_trial);
        let scored = format!("{}/{}", summary.passed + summary.failed, summary.trials);
        [
            rank.to_string(),
            info.team.clone(),
            format_pass_rate(summary),
            scored,
            tokens,
            usd,
            format_number(summary.latency.median, 2),
        ]
    };
    table(
        ["#", "TEAM", "PASS RATE", "SCORED", "TOKENS", "USD", "MEDIAN SECONDS"],
        (1..).zip(&ranking.teams).map(format_row),
    )
}

pub(crate) fn format_comparison(comparison: &Comparison) -> String {
    let Comparison { verdict, paired, improved, regressed, .. } = comparison;
    let sides = [("A", comparison.a), ("B", comparison.b)].map(|(name, side)| {
        let [tokens, usd, seconds] = format_spending(&side.per_trial);
        [name.to_owned(), format_percent(side.pass_rate), side.missing.to_string(), tokens, usd, seconds]
    });
    let list_names = |label: &str, names: &[String]| -> String {
        names.iter().take(MAX_LISTED).map(|name| format!("\n  {label}: {}", harmless(&brief(name)))).collect()
    };
    format!(
        "{}\n\n{verdict}: B minus A is {}\nscenarios: {paired} paired, {} better, {} worse{}{}",
        table(["", "PASS RATE", "NOT SCORED", "TOKENS", "USD", "SECONDS"], sides),
        comparison.format_difference(),
        improved.len(),
        regressed.len(),
        list_names("better", improved),
        list_names("worse", regressed),
    )
}

pub(crate) fn calibration(calibration: &Calibration) -> String {
    let word = |is_met: Option<bool>| {
        is_met.map_or("no verdict", |is_met| if is_met { "met" } else { "not met" }).to_owned()
    };
    let rows = calibration.probes.iter().map(|probe| {
        let said = probe.verdict.goal_completion.map(|completion| completion == 1);
        [
            probe.name.clone(),
            word(Some(probe.goal_met)),
            word(said),
            if probe.agrees { "" } else { "WRONG" }.to_owned(),
        ]
    });
    let advice =
        if calibration.trusted { "It passes this least of tests." } else { "Do not trust its verdicts." };
    let Calibration { judge, labels, .. } = calibration;
    let agreement = format_percent(Some(calibration.agreement));
    format!(
        "{}\n\n{} agrees with {agreement} of these {labels} conversations. {advice}",
        table(["CONVERSATION", "GOAL", "JUDGE", ""], rows),
        harmless(judge)
    )
}

/// Says why trials are in no mean, even where the output is JSON.
pub(crate) fn print_missing_trials(results: &Results) {
    for (grade, count) in
        [(Grade::Errored, results.summary.errored), (Grade::Unscored, results.summary.unscored)]
    {
        if let Some(first) = results.trials.iter().find(|trial| trial.status == grade) {
            tell(format_args!(
                "warning: {}: {count} {grade}, which the same command tries again; the first: {}",
                results.info.team,
                first.reasons.join("; ")
            ));
        }
    }
}

fn format_pass_rate(summary: &Summary) -> String {
    let rate = format_interval(summary.pass_rate);
    match summary.count_missing() {
        missing_count @ 1.. if summary.pass_rate.mean.is_some() => format!(
            "{rate}, or {} if the {missing_count} not scored had failed",
            format_percent(summary.worst_case_pass_rate)
        ),
        _ => rate,
    }
}

fn format_interval(Interval { mean, low, high, .. }: Interval) -> String {
    mean.map_or("unknown".into(), |_| {
        format!("{} (95%: {} to {})", format_percent(mean), format_percent(low), format_percent(high))
    })
}

fn format_spending(per_trial: &PerTrial) -> [String; 3] {
    [format_number(per_trial.tokens, 0), format_number(per_trial.usd, 4), format_number(per_trial.seconds, 2)]
}
