//! Several teams' results of one suite, in order.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use super::write_html;
use crate::files::replace_file;
use crate::folder::{REPORT, RESULTS};
use crate::{EvalError, Results};

/// Teams, best first. One with errored or unscored trials is never above one without.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ranking {
    /// Each team's name is in its [`info`](Results::info).
    pub teams: Vec<Results>,
}

impl Ranking {
    /// Sorts by completeness, then by the worst-case pass rate, its lower bound and the fewest tokens.
    pub fn new(mut teams: Vec<Results>) -> Self {
        let get_sort_key = |Results { summary, .. }: &Results| {
            (
                summary.count_missing() == 0,
                summary.worst_case_pass_rate,
                summary.pass_rate.low,
                summary.per_trial.tokens.map(|tokens| -tokens),
            )
        };
        teams.sort_by(|one, other| {
            get_sort_key(other).partial_cmp(&get_sort_key(one)).unwrap_or(Ordering::Equal)
        });
        Self { teams }
    }

    /// Writes one `report.html` for all teams in `directory`, and returns its path.
    pub fn save_report(&self, directory: impl AsRef<Path>) -> Result<PathBuf, EvalError> {
        let (directory, path) = (directory.as_ref(), directory.as_ref().join(REPORT));
        if directory.join(RESULTS).exists() {
            return Err(EvalError::file(
                directory,
                "it holds an evaluation, whose report would be replaced; give another directory",
            ));
        }
        replace_file(&path, |file| write_html(self.get_title(), &self.teams.iter().collect::<Vec<_>>(), file))
            .map(|()| path)
    }

    pub(crate) fn get_title(&self) -> &str {
        self.teams
            .iter()
            .map(|team| &*team.info.suite)
            .find(|suite| !suite.is_empty())
            .unwrap_or("Comparison")
    }
}
