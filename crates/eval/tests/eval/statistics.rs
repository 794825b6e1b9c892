//! Seeded simulations of the intervals. `--nocapture` shows the figures.

use consort_eval::{Comparison, Conclusion, Gate, Grade, Interval, Scores, Summary};
use fastrand::Rng;

const REPEATS: usize = 1000;
const SIZES: [usize; 3] = [5, 20, 100];

/// Scenarios whose chances of passing have this mean, and whose trials are correlated so strongly.
#[derive(Clone, Copy, Debug)]
struct World {
    rate: f64,
    correlation: f64,
    trials: usize,
}

fn worlds() -> impl Iterator<Item = World> {
    let kinds = [(0.1, 8), (0.5, 4), (0.9, 4), (0.5, 1)];
    [0.2, 0.5, 0.8, 0.95]
        .into_iter()
        .flat_map(move |rate| kinds.map(|(correlation, trials)| World { rate, correlation, trials }))
}

impl World {
    /// Each team's trials of one scenario are drawn from one Pólya urn, which makes them beta-binomial.
    fn draw<const TEAMS: usize>(self, scenarios: usize, random: &mut Rng) -> [Scores; TEAMS] {
        let mut teams = std::array::from_fn(|_| Scores::default());
        for scenario in 0..scenarios {
            let (name, mut all) = (scenario.to_string(), 1.0 / self.correlation - 1.0);
            let mut good = all * self.rate;
            for team in (0..TEAMS).cycle().take(TEAMS * self.trials) {
                let passes = random.f64() * all < good;
                (good, all) = (good + f64::from(passes), all + 1.0);
                teams[team].add(&name, if passes { Grade::Passed } else { Grade::Failed });
            }
        }
        teams
    }
}

fn share(mut happens: impl FnMut() -> bool) -> f64 {
    (0..REPEATS).filter(|_| happens()).count() as f64 / REPEATS as f64
}

fn covers(interval: Interval, truth: f64) -> bool {
    (interval.low.unwrap()..=interval.high.unwrap()).contains(&truth)
}

#[test]
fn intervals_cover_the_truth() {
    let mut random = Rng::with_seed(1);
    for size in SIZES {
        let coverage = |world: World| {
            share(|| covers(Summary::of_scores(&world.draw::<1>(size, &mut random)[0]).pass_rate, world.rate))
        };
        let lowest = worlds().map(coverage).fold(1.0, f64::min);
        println!("{size} scenarios: lowest coverage {lowest}");
        assert!(lowest >= 0.93);
    }
}

#[test]
fn equal_teams_are_rarely_called_different() {
    let mut random = Rng::with_seed(2);
    for size in SIZES {
        let mut alarms = |world: World, is_paired: bool| {
            share(|| {
                let [a, b] = if is_paired {
                    world.draw(size, &mut random)
                } else {
                    [(); 2].map(|()| world.draw::<1>(size, &mut random)[0].clone())
                };
                Comparison::of_scores(&a, &b).unwrap().verdict != Conclusion::Unclear
            })
        };
        let highest = worlds()
            .zip([true, false, false].into_iter().cycle())
            .map(|(world, is_paired)| alarms(world, is_paired))
            .fold(0.0, f64::max);
        println!("{size} scenarios: most false alarms {highest}");
        assert!(highest <= 0.06);
    }
}

#[test]
fn a_real_difference_is_found_and_covered() {
    let (mut random, world) = (Rng::with_seed(3), World { rate: 0.6, correlation: 0.5, trials: 4 });
    let mut compare = || {
        let ([a], [b]) = (world.draw(100, &mut random), World { rate: 0.8, ..world }.draw(100, &mut random));
        Comparison::of_scores(&a, &b).unwrap()
    };
    let (power, coverage) =
        (share(|| compare().verdict == Conclusion::Better), share(|| covers(compare().difference, 0.2)));
    println!("power {power}, coverage {coverage}");
    assert!(power > 0.9 && coverage >= 0.93);
}

fn scores(scenarios: &[&str]) -> Scores {
    let mut scores = Scores::default();
    for (name, trials) in scenarios.iter().enumerate() {
        let grade = |letter| {
            [Grade::Passed, Grade::Failed, Grade::Errored, Grade::Unscored]["pfeu".find(letter).unwrap()]
        };
        trials.chars().for_each(|letter| scores.add(&name.to_string(), grade(letter)));
    }
    scores
}

#[test]
fn pass_k_and_the_gate_leave_out_what_was_not_scored() {
    let summary = Summary::of_scores(&scores(&["pppf", "pfe", "uu"]));
    assert_eq!(
        (&summary.pass_k[..], summary.pass_rate.mean, summary.trials),
        (&[0.625, 0.25, 0.25, 0.0][..], Some(0.625), 9)
    );
    let missed = |pass_rate, max_errored| Gate::new(pass_rate, max_errored).missed_by(&summary).is_some();
    assert_eq!([missed(0.625, 3), missed(0.63, 3), missed(0.0, 2)], [false, true, true]);
    let tenths = Summary::of_scores(&scores(&["ppppf"; 10]));
    assert_eq!(Gate::new(0.8, 0).missed_by(&tenths), None);
}

#[test]
fn agreement_among_a_few_is_no_certainty() {
    // Clopper and Pearson's lower bound for five of five.
    let low = Summary::of_scores(&scores(&["pppp"; 5])).pass_rate.low.unwrap();
    assert!((low - 0.025_f64.powf(0.2)).abs() < 1e-4, "{low}");
    let same = Comparison::of_scores(&scores(&["p"; 5]), &scores(&["p"; 6])).unwrap();
    assert_eq!((same.is_within(0.1), same.p_value, same.unpaired), (false, 1.0, 1));
    assert_eq!(Comparison::of_scores(&scores(&["f"]), &scores(&["p"])).unwrap().verdict, Conclusion::Unclear);
}

#[test]
fn a_million_trials_have_a_narrow_interval() {
    let Interval { low, high, .. } =
        Summary::of_scores(&scores(&["p", "p", "p", "f"].repeat(250_000))).pass_rate;
    assert!(
        (low.unwrap() - 0.749_15).abs() < 1e-4 && (high.unwrap() - 0.750_85).abs() < 1e-4,
        "{low:?} {high:?}"
    );
}
