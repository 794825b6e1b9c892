//! A table of rewards, as other evaluation tools write them.

use std::collections::HashSet;
use std::path::Path;

use consort_eval::{Grade, Scores};
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::table::{Columns, Row, read_table_text};
use crate::{FileError, Problem};

const COLUMNS: Columns<3> = Columns {
    names: ["task_id", "reward", "trial"],
    required_count: 2,
    is_extra: |_| false,
    is_unsupported: |_| false,
    find_substitute: |_| Ok(None),
    max_rows: 5_000_000,
};
/// How near to 1 a reward must be, as in tau-bench.
const TOLERANCE: f64 = 1e-6;

/// The results file of tau2-bench.
#[derive(Deserialize)]
struct Tau2Results {
    simulations: Vec<Simulation>,
}

#[derive(Deserialize)]
struct Simulation {
    task_id: String,
    termination_reason: Option<String>,
    #[serde(default)]
    reward_info: Value,
}

/// Reads a table with `task_id`, `trial` and `reward`, or tau2-bench's results. A reward of 1 passes, a lower one
/// fails, and an empty one is unscored.
pub fn read_scores(path: impl AsRef<Path>) -> Result<Scores, FileError> {
    let (mut scores, mut seen) = (Scores::default(), HashSet::new());
    let (path, text) = (path.as_ref(), read_table_text(path.as_ref())?);
    if text.trim_start().starts_with('{')
        && let Ok(results) = serde_json::from_str(&text)
    {
        return convert_simulations(results).map_err(|message| FileError {
            path: path.to_owned(),
            problems: vec![Problem { place: None, message }],
        });
    }
    COLUMNS.parse_rows(path, &text, |Row { cells: [task, reward, trial], .. }| {
        if task.text.is_empty() {
            return Err("its `task_id` is empty".into());
        }
        // A digest, because a million small strings are slow to keep.
        let pair = xxh3_128([&*task.text, "\0", &trial.text].concat().as_bytes());
        if !trial.text.is_empty() && !seen.insert(pair) {
            return Err(format!("an earlier row has trial `{}` of task `{}` too", trial.text, task.text));
        }
        parse_reward(&reward.text).map(|grade| scores.add(&task.text, grade))
    })?;
    Ok(scores)
}

fn convert_simulations(results: Tau2Results) -> Result<Scores, String> {
    if results.simulations.is_empty() {
        return Err("it has no simulations".into());
    }
    let mut scores = Scores::default();
    for Simulation { task_id, termination_reason, reward_info } in results.simulations {
        let grade = match &reward_info["reward"] {
            _ if termination_reason.is_some_and(|reason| reason == "infrastructure_error") => Grade::Errored,
            Value::Null => Grade::Unscored,
            reward => {
                parse_reward(&reward.to_string()).map_err(|problem| format!("task `{task_id}`: {problem}"))?
            }
        };
        scores.add(&task_id, grade);
    }
    Ok(scores)
}

fn parse_reward(reward: &str) -> Result<Grade, String> {
    match reward.replace(',', ".").parse::<f64>() {
        _ if reward.is_empty() => Ok(Grade::Unscored),
        _ if reward.eq_ignore_ascii_case("true") => Ok(Grade::Passed),
        _ if reward.eq_ignore_ascii_case("false") => Ok(Grade::Failed),
        Ok(number) if (number - 1.0).abs() <= TOLERANCE => Ok(Grade::Passed),
        Ok(number) if (0.0..1.0).contains(&number) => Ok(Grade::Failed),
        _ => Err(format!("expected a reward from 0 to 1, but found `{reward}`")),
    }
}
