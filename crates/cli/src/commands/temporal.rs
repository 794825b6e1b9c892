//! `worker` and `--temporal`.

use std::time::Duration;

use consort_agent::{AgentHandle, Report, Runner};
use consort_core::CancellationToken;
use consort_dispatch::Batch;
use consort_eval::{Evaluation, Examiner};
use consort_team::SuiteFile;
use consort_temporal::TemporalError;

use super::run::Action;
use super::setup;
use crate::arguments::{StoreOptions, Temporal, Worker};
use crate::failure::{Exit, Failure};
use crate::output::text::tell;
use crate::signals::cancel_on_signal;

const WORKER_LEASE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn work(
    Worker { files, concurrency, trial_dir, grace, temporal }: Worker,
    store: &StoreOptions,
) -> Exit {
    let (suites, teams): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| SuiteFile::is_suite(file));
    let folder = trial_dir
        .or_else(|| Some(dirs::cache_dir()?.join("consort-trials")))
        .ok_or_else(|| Failure::usage("there is no home folder; give --trial-dir"))?;
    let registry = setup::load_teams(&teams, None)?;
    let store = StoreOptions {
        db: store.db.clone(),
        lease_timeout: store.lease_timeout.or(Some(WORKER_LEASE_TIMEOUT)),
    };
    let mut worker = consort_temporal::Worker::new(connect(&temporal).await?, store.open().await?)
        .concurrency(concurrency.get())
        .grace(grace)
        .trial_folder(std::path::absolute(folder).map_err(Failure::usage)?)
        .on_trouble(|trouble| tell(trouble));
    for team in registry.list_teams() {
        worker = worker.team(&team.name, team.runner.clone());
    }
    for file in &suites {
        // With its own team, and with each that `eval --team` might name.
        for teams in [&[][..]].into_iter().chain((!teams.is_empty()).then_some(&teams[..])) {
            let SuiteFile { suite, contenders, .. } = SuiteFile::load(file, teams)?;
            for contender in contenders {
                let runner = contender
                    .file
                    .iter()
                    .try_fold(contender.runner, |runner, path| setup::labelled(runner, path))?;
                worker = worker.examiner(Examiner::new(suite.clone(), runner, &contender.version));
            }
        }
    }
    let stop = CancellationToken::new();
    let _listener = cancel_on_signal(stop.clone())?;
    tell(format_args!("working on the task queue `{}`", temporal.task_queue));
    Ok(worker.run(stop).await.map(|()| 0)?)
}

pub(super) async fn send(
    options: &Temporal,
    team: &str,
    runner: &Runner<AgentHandle>,
    action: Action,
) -> Result<Report, Failure> {
    let (temporal, cancel) = (connect(options).await?, CancellationToken::new());
    let _listener = cancel_on_signal(cancel.clone())?;
    tell(format_args!("sending it to the workers on the task queue `{}`", options.task_queue));
    Ok(match action {
        Action::Run(task) => temporal.run(team, runner, task, &cancel).await?,
        Action::Answer(answers) => temporal.answer(team, runner, answers, &cancel).await?,
    })
}

pub(super) async fn delegate(options: &Temporal, evaluation: Evaluation) -> Result<Evaluation, Failure> {
    Ok(if options.temporal.is_some() { evaluation.delegating(connect(options).await?) } else { evaluation })
}

pub(super) async fn delegate_batch(options: &Temporal, batch: Batch, team: &str) -> Result<Batch, Failure> {
    Ok(if options.temporal.is_some() { batch.delegate_to(connect(options).await?, team) } else { batch })
}

async fn connect(
    Temporal { temporal, task_queue }: &Temporal,
) -> Result<consort_temporal::Temporal, Failure> {
    Ok(consort_temporal::Temporal::connect(temporal.as_deref().unwrap_or_default())
        .await?
        .task_queue(task_queue))
}

impl From<TemporalError> for Failure {
    fn from(error: TemporalError) -> Self {
        if let TemporalError::Run(error) = error { error.into() } else { Self::failed(error) }
    }
}
