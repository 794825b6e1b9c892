//! `eval`.

use std::path::Path;
use std::sync::Arc;

use consort_checkpoint::Sqlite;
use consort_core::CancellationToken;
use consort_eval::{
    Cassette, EvalError, Evaluation, Judge, Ranking, RecordMode, ResultsFolder, evaluate_teams,
};
use consort_llm::Progress as Loading;
use consort_team::{Contender, SuiteFile};
use parking_lot::Mutex;
use serde_json::json;

use super::setup;
use super::store::Store;
use crate::arguments::{Eval, RecordModeOption, StoreOptions};
use crate::failure::{Exit, FAILED, Failure};
use crate::output::figures;
use crate::output::progress::{Progress, trial_bar};
use crate::output::text::{print, print_json, tell};
use crate::signals::cancel_on_signal;

pub(super) async fn eval(arguments: Eval, store: &StoreOptions) -> Exit {
    let file = arguments.suite.as_ref().map(|suite| SuiteFile::load(suite, &arguments.team)).transpose()?;
    let (mut file, output_path) = match (file, &arguments.out) {
        (Some(file), Some(path)) if !arguments.calibrate => (file, path),
        (file, _) => return check_judge(file, arguments.json).await,
    };
    if let Some(threads) = &file.threads {
        file.suite = file.suite.add_scenarios(threads.load_scenarios(&store.open_existing().await?).await?);
    }
    if !arguments.only.is_empty() {
        file.suite = file.suite.select_scenarios(&arguments.only)?;
    }
    print_warnings(&file);
    let (output, names) = (ResultsFolder::open(output_path)?, folder_names(&file.contenders));
    let team_folders = names
        .iter()
        .map(|name| ResultsFolder::open(output_path.join(name)))
        .collect::<Result<Vec<_>, _>>()?;
    if !arguments.rejudge
        && arguments.temporal.temporal.is_none()
        && arguments.record_mode != RecordModeOption::None
    {
        load_models(&file).await?;
    }

    let team_store = if file.contenders.is_empty() { None } else { Some(store.open().await?) };
    let (cancel, mut evaluations) = (CancellationToken::new(), Vec::new());
    for index in 0..file.contenders.len().max(1) {
        let (folder, team) =
            (team_folders.get(index).unwrap_or(&output), file.contenders.get(index).zip(team_store.as_ref()));
        let mut evaluation = create_evaluation(&arguments, &file, team, folder).await?;
        if let Some(directory) = &arguments.cassette {
            // A lone team may be one of several that the cassette was recorded with.
            let own_name =
                file.contenders.get(index).map(|contender| setup::team_name(Path::new(&contender.name)));
            let name = names.get(index).cloned().or(own_name.filter(|name| directory.join(name).is_dir()));
            let directory = directory.join(name.unwrap_or_default());
            evaluation = evaluation.with_cassette(Cassette::new(directory, arguments.record_mode.into()));
        }
        let suite_name =
            arguments.suite.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        evaluations.push(
            evaluation
                .describe_source(&suite_name, &setup::format_store_option(store))
                .cancel_on(cancel.clone()),
        );
    }
    drop(file);
    let _listener = cancel_on_signal(cancel)?;
    let result = evaluate_teams(evaluations, &output).await;
    if let (Err(EvalError::BudgetSpent { reason, scored_count, trial_count }), true) =
        (&result, arguments.json)
    {
        print_json(
            &json!({"status": "limit", "error": reason, "scored": scored_count, "trials": trial_count}),
        )?;
    }
    let ranking = result?;

    ranking.teams.iter().for_each(figures::print_missing_trials);
    tell(format_args!("report: {}", output.report().display()));
    print_ranking(&ranking, arguments.json)?;
    let misses: Vec<_> = ranking
        .teams
        .iter()
        .filter_map(|results| Some((&results.info.team, results.find_gate_miss()?)))
        .collect();
    misses.iter().for_each(|(name, reason)| tell(format_args!("{name} misses the gate: {reason}")));
    Ok(if misses.is_empty() { 0 } else { FAILED })
}

/// `team` is `None` if all conversations are recorded.
async fn create_evaluation(
    arguments: &Eval,
    file: &SuiteFile,
    team: Option<(&Contender, &Store)>,
    folder: &ResultsFolder,
) -> Result<Evaluation, Failure> {
    let (evaluation, name, version) = match team {
        Some((Contender { name, file: path, runner, version, .. }, store)) => {
            let runner = path.iter().try_fold(runner.clone().store(store.clone()), |runner, path| {
                setup::labelled(runner, path)
            })?;
            (Evaluation::new(file.suite.clone(), runner), &**name, &**version)
        }
        None => (Evaluation::without_team(file.suite.clone()), "recorded", ""),
    };
    let journal: Store = match team {
        // Workers on other machines must be able to read it.
        Some((_, store)) if arguments.temporal.temporal.is_some() => store.clone(),
        _ => Arc::new(Sqlite::open(folder.journal()).await?),
    };
    let evaluation =
        super::temporal::delegate(&arguments.temporal, evaluation.resuming(folder, journal, version)?)
            .await?;
    Ok(evaluation.named(name).with_rejudge(arguments.rejudge).observe(trial_bar(name)))
}

fn print_warnings(file: &SuiteFile) {
    let is_built_in =
        |judge: &Judge| consort_models::get_built_in_model_id().is_ok_and(|id| id == judge.id());
    if file.judge.as_ref().is_some_and(is_built_in) {
        tell("warning: the judge is the built-in model, which fails `consort eval --calibrate`");
    }
    if let count @ 1.. = file.suite.unchecked_count() {
        tell(format_args!("warning: scenarios with no check and no judge, which pass on any reply: {count}"));
    }
}

fn print_ranking(ranking: &Ranking, is_json: bool) -> Result<(), Failure> {
    match (&ranking.teams[..], is_json) {
        ([only], true) => print_json(&only.summary),
        ([only], false) => print(figures::format_results(only)),
        (teams, true) => {
            let teams: Vec<_> = teams
                .iter()
                .map(|results| json!({"team": results.info.team, "summary": results.summary}))
                .collect();
            print_json(&json!({"teams": teams}))
        }
        (_, false) => print(figures::format_ranking(ranking)),
    }
}

impl From<RecordModeOption> for RecordMode {
    fn from(option: RecordModeOption) -> Self {
        match option {
            RecordModeOption::None => Self::None,
            RecordModeOption::Once => Self::Once,
            RecordModeOption::NewEpisodes => Self::NewEpisodes,
            RecordModeOption::All => Self::All,
        }
    }
}

/// A lone team's results go straight into `--out`. Each of several has a folder named after its
/// file, or after its whole path where files share a name.
fn folder_names(contenders: &[Contender]) -> Vec<String> {
    let stem = |contender: &Contender| setup::team_name(Path::new(&contender.name));
    let name = |contender: &Contender| match contenders
        .iter()
        .filter(|other| stem(other).eq_ignore_ascii_case(&stem(contender)))
        .count()
    {
        1 => stem(contender),
        _ => contender.name.replace(['/', '\\', ':', '.'], "-").trim_matches('-').to_owned(),
    };
    if contenders.len() == 1 { Vec::new() } else { contenders.iter().map(name).collect() }
}

async fn load_models(file: &SuiteFile) -> Result<(), Failure> {
    let progress = Mutex::new(Progress::new());
    let observer = |news: Loading<'_>| {
        if let Loading::Loading { stage, done, total } = news {
            progress.lock().show_loading(stage, done, total);
        }
    };
    let loaded = file.load_models(&observer).await;
    progress.into_inner().finish();
    loaded.map_err(Failure::failed)
}

async fn check_judge(file: Option<SuiteFile>, json: bool) -> Exit {
    let judge = match file {
        Some(file) => {
            file.judge.ok_or_else(|| EvalError::Mismatch("this suite has no judge to calibrate".into()))?
        }
        None => Judge::new(consort_models::build_built_in_model().map_err(Failure::usage)?),
    };
    tell(format_args!("asking {} about each conversation", judge.id()));
    let calibration = consort_eval::calibrate(&judge).await?;
    if json {
        print_json(&calibration)?
    } else {
        print(figures::calibration(&calibration))?
    }
    Ok(if calibration.trusted { 0 } else { FAILED })
}
