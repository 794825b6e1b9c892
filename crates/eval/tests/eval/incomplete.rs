//! Errored trials never improve a rate, a rank or a comparison; and rounding never hides one.

use consort_eval::format::{format_number, format_p_value, format_percent, format_points};
use consort_eval::{Comparison, Conclusion, Gate, Grade, Ranking, Results, Scores, Summary};

/// One scenario for each letter: `p`assed, `f`ailed or `e`rrored.
fn create_scores(grades: &str) -> Scores {
    let mut scores = Scores::default();
    for (index, letter) in grades.chars().enumerate() {
        scores.add(
            &index.to_string(),
            [Grade::Passed, Grade::Failed, Grade::Errored]["pfe".find(letter).unwrap()],
        );
    }
    scores
}

#[test]
fn an_incomplete_team_is_not_ranked_above_a_complete_one() {
    let teams = ["ppee", "pppe", "pfff", "pppf"].map(|grades| {
        let mut results = Results::from_scores(create_scores(grades));
        results.info.team = grades.into();
        results
    });
    let names: Vec<_> =
        Ranking::new(teams.into()).teams.into_iter().map(|results| results.info.team).collect();
    assert_eq!(names, ["pppf", "pfff", "pppe", "ppee"]);
}

#[test]
fn replacing_a_grade_with_an_error_never_improves_a_bound_or_a_verdict() {
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..300 {
        let [a, b] = [rng.f64(), rng.f64()]
            .map(|rate| (0..40).map(|_| if rng.f64() < rate { 'p' } else { 'f' }).collect::<String>());
        let broken: String =
            b.chars().map(|grade| if grade == 'f' && rng.bool() { 'e' } else { grade }).collect();
        let [whole_summary, broken_summary] =
            [&b, &broken].map(|grades| Summary::of_scores(&create_scores(grades)));
        assert!(broken_summary.pass_rate.low <= whole_summary.pass_rate.low, "{broken}");
        assert_eq!(broken_summary.worst_case_pass_rate, whole_summary.pass_rate.mean);
        let [whole, partial] = [&b, &broken]
            .map(|grades| Comparison::of_scores(&create_scores(&a), &create_scores(grades)).unwrap());
        assert!(partial.difference.low <= whole.difference.low, "{a} {broken}");
        assert!(partial.verdict != Conclusion::Better || whole.verdict == Conclusion::Better, "{a} {broken}");
        assert!(partial.may_be_worse || whole.verdict != Conclusion::Worse, "{a} {broken}");
    }
}

#[test]
fn a_margin_is_missed_if_half_the_trials_errored() {
    let comparison =
        Comparison::of_scores(&create_scores(&"p".repeat(200)), &create_scores(&"pe".repeat(100))).unwrap();
    assert_eq!((comparison.is_within(0.1), comparison.b.missing), (false, 100));
    let truncated =
        Comparison::of_scores(&create_scores(&"p".repeat(200)), &create_scores(&"p".repeat(100))).unwrap();
    assert!(!truncated.is_within(0.1));
}

#[test]
fn pass_k_has_every_k_over_the_scenarios_that_have_it() {
    let mut scores = create_scores("f");
    [Grade::Passed, Grade::Passed, Grade::Failed].into_iter().for_each(|grade| scores.add("thrice", grade));
    let summary = Summary::of_scores(&scores);
    assert_eq!((summary.pass_k, summary.pass_k_scenarios), (vec![1.0 / 3.0, 1.0 / 3.0, 0.0], vec![2, 1, 1]));
}

#[test]
fn rounding_never_says_all_or_nothing() {
    assert_eq!(
        [0.996, 0.9999, 1.0, 0.0001, 0.0].map(|share| format_percent(Some(share))),
        ["99.6%", ">99.9%", "100%", "<0.1%", "0%"]
    );
    assert_eq!(
        [0.000_042, 0.5, 12.0].map(|usd| format_number(Some(usd), 4)),
        ["0.000042", "0.5000", "12.0000"]
    );
    assert_eq!([format_p_value(1e-9), format_points(Some(-0.0002))], ["p < 0.001", "-0.02"]);
    for (pass_count, trial_count, expected) in
        [(199, 250, "79.6%, below 80.0%"), (7999, 10_000, "79.99000%, below 80.00000%")]
    {
        let summary = Summary::of_scores(&create_scores(
            &("p".repeat(pass_count) + &"f".repeat(trial_count - pass_count)),
        ));
        assert_eq!(Gate::new(0.8, 0).missed_by(&summary).unwrap(), format!("the pass rate is {expected}"));
    }
}
