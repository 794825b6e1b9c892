//! `score` and `compare`.

use std::path::Path;

use consort_eval::{Comparison, Conclusion, Ranking, Results, ResultsFolder};

use crate::failure::{Exit, FAILED, Failure};
use crate::output::figures;
use crate::output::text::{print, print_json, tell};

pub(super) fn score(path: &Path, json: bool) -> Exit {
    let results = read_results(path)?;
    if json { print_json(&results.summary) } else { print(figures::format_results(&results)) }.map(|()| 0)
}

pub(super) fn compare(
    a: &Path,
    b: &Path,
    margin: Option<f64>,
    output_directory: Option<&Path>,
    json: bool,
) -> Exit {
    let mut sides = [read_results(a)?, read_results(b)?];
    let comparison = Comparison::of(&sides[0], &sides[1])?;
    if json {
        print_json(&comparison)?
    } else {
        print(figures::format_comparison(&comparison))?
    }
    if let Some(directory) = output_directory {
        for (results, (letter, path)) in sides.iter_mut().zip([("A", a), ("B", b)]) {
            results.info.team = format!("{letter}: {}", path.display());
        }
        tell(format_args!("report: {}", Ranking::new(sides.into()).save_report(directory)?.display()));
    }
    if comparison.unpaired > 0 {
        tell(format_args!(
            "warning: scenarios that are not scored in both are left out: {}",
            comparison.unpaired
        ));
    }
    let missed_margin = margin.filter(|margin| !comparison.is_within(*margin));
    if let Some(margin) = missed_margin {
        tell(format_args!("B is not shown to be within {margin} of A"));
    }
    if comparison.may_be_worse && comparison.verdict != Conclusion::Worse {
        tell("errored or unscored trials may hide that B is worse; run the evaluation again to finish them");
    }
    Ok(if comparison.may_be_worse || missed_margin.is_some() { FAILED } else { 0 })
}

/// An evaluation's results, or else a table of rewards.
fn read_results(path: &Path) -> Result<Results, Failure> {
    match ResultsFolder::read(path) {
        Ok(results) if !results.trials.is_empty() => Ok(results),
        Err(error)
            if path.is_dir()
                || path.with_file_name("progress").is_dir() && path.ends_with("results.jsonl") =>
        {
            Err(error.into())
        }
        _ => Ok(Results::from_scores(consort_team::read_scores(path)?)),
    }
}
