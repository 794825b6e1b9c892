//! `check`, `graph` and `replay`, which call no model.

use std::path::Path;

use consort_agent::inspect::{DeployCheck, check_deploy, format_request_diff};
use consort_core::store::{Checkpointer, Query};
use consort_core::{History, RunError, threads};
use consort_team::{SuiteFile, TeamFile};

use super::setup;
use crate::arguments::{Drawing, StoreOptions};
use crate::failure::{Exit, FAILED, Failure};
use crate::output::text::{harmless, indented, print, tell};

pub(super) fn check(file: &Path) -> Exit {
    if SuiteFile::is_suite(file) {
        SuiteFile::load(file, &[]).map(drop)?
    } else {
        TeamFile::check(file)?.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    }
    print(format_args!("{} is valid", file.display())).map(|()| 0)
}

pub(super) fn graph(file: &Path, format: Drawing) -> Exit {
    let shape = TeamFile::load(file)?.team.shape();
    let drawing = match format {
        Drawing::Mermaid => shape.to_mermaid(),
        Drawing::Dot => shape.to_dot(),
        Drawing::Svg => shape.to_svg(),
    };
    print(drawing.trim_end()).map(|()| 0)
}

pub(super) async fn check_threads(file: &Path, team: Option<String>, store: &StoreOptions) -> Exit {
    let shape = TeamFile::load(file)?.team.shape();
    let (store, mut query) = (store.open_existing().await?, Query::default());
    let name = team.clone().unwrap_or_else(|| setup::team_name(file));
    (query.team, query.limit) = (Some(name.clone()), Some(1));
    if store.query_threads(&query).await?.is_empty() {
        if team.is_some() {
            return Err(Failure::usage(format_args!(
                "the store has no thread of the team `{name}`; check --team"
            )));
        }
        // The file may be a renamed copy of the one that is deployed.
        tell(format_args!(
            "the store has no thread of the team `{name}`, so all teams' threads are checked; --team selects one"
        ));
        query.team = None;
    }
    query.limit = None;
    let DeployCheck { checked, unresumable, .. } = check_deploy(&store, &query, &shape).await?;
    for thread in &unresumable {
        print(harmless(&format!("{}: {}", thread.thread, indented(&thread.reason))))?;
    }
    print(format_args!(
        "{} is valid, and can resume {} of {checked} unfinished threads",
        file.display(),
        checked - unresumable.len()
    ))?;
    Ok(if unresumable.is_empty() { 0 } else { FAILED })
}

pub(super) async fn replay(sources: &[String], team: Option<&Path>, store: &StoreOptions) -> Exit {
    let mut exit_code = 0;
    for source in sources {
        let prefix = if sources.len() > 1 { format!("{source}: ") } else { String::new() };
        let history = load_history(source, store).await?;
        let runner = setup::runner_for(&history, team, None)?;
        let Some(divergence) = consort_core::replay(&runner, &history).await? else {
            print(format_args!("{prefix}every request is the same"))?;
            continue;
        };
        tell(format_args!("thread `{source}` no longer replays"));
        let details = match (format_request_diff(&history, &divergence)?, &divergence.request) {
            (Some(diff), _) => format!("\n{}", diff.trim_end()),
            (None, Some(request)) => {
                format!("\nThere is no recorded request to compare with. It is now:\n{request:#}")
            }
            (None, None) => String::new(),
        };
        print(harmless(&format!("{prefix}{divergence}{details}")))?;
        exit_code = FAILED;
    }
    Ok(exit_code)
}

/// `source` is a thread's id or, if the store has no such thread, the path of an export.
async fn load_history(source: &str, store: &StoreOptions) -> Result<History, Failure> {
    let is_file = Path::new(source).is_file();
    if !is_file || store.exists()? {
        match History::load(&store.open_existing().await?, source).await {
            Err(RunError::NoSuchThread(_)) if is_file => {}
            Err(RunError::NoSuchThread(_)) => {
                return Err(Failure::usage(format_args!(
                    "`{source}` is neither a thread in this store nor a file"
                )));
            }
            history => return Ok(history?),
        }
    }
    let exported = super::threads::read_export(source.as_ref())?;
    threads::read_export(&exported).map_err(|error| Failure::usage(format_args!("{source}: {error}")))
}
