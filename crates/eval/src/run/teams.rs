//! One suite against several teams.

use super::Evaluation;
use super::plan::SavedState;
use crate::{EvalError, Ranking, ResultsFolder};

/// Runs the evaluations in turn, saves each in its own folder, and writes one report for all in `output`.
/// With one evaluation, `output` must be its folder.
///
/// They share the first one's budget, and resume together: a finished one runs again only once all have finished.
pub async fn evaluate_teams(
    mut evaluations: Vec<Evaluation>,
    output: &ResultsFolder,
) -> Result<Ranking, EvalError> {
    let states = evaluations.iter().map(Evaluation::inspect_saved).collect::<Result<Vec<_>, _>>()?;
    let (has_work_left, is_shared) = (states.contains(&SavedState::HasWorkLeft), evaluations.len() > 1);
    let list_resumes = || states.iter().map(|state| has_work_left && *state != SavedState::Unrelated);
    // Every check comes before the first change to a file.
    let plans = evaluations
        .iter()
        .zip(list_resumes())
        .map(|(evaluation, resumes)| evaluation.create_plan(resumes))
        .collect::<Result<Vec<_>, _>>()?;
    for (evaluation, resumes) in evaluations.iter_mut().zip(list_resumes()) {
        evaluation.prepare_directory(resumes)?;
    }
    if is_shared {
        output
            .directory
            .prepare_for_teams(evaluations.iter().flat_map(|evaluation| &evaluation.directory))?;
    }
    let budget = evaluations
        .first()
        .map(|first| first.open_budget(Some(&output.directory), has_work_left))
        .transpose()?
        .flatten();
    let mut all_results = Vec::new();
    for (evaluation, plan) in evaluations.into_iter().zip(plans) {
        let directory = evaluation.directory.clone();
        let results = evaluation.execute_plan(plan, budget.clone()).await?;
        directory.iter().try_for_each(|directory| directory.save_results(&results.info.suite, &results))?;
        all_results.push(results);
    }
    let ranking = Ranking::new(all_results);
    if is_shared {
        output.directory.save_reports(ranking.get_title(), &ranking.teams.iter().collect::<Vec<_>>())?;
    }
    Ok(ranking)
}
