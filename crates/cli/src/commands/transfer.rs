//! `threads move`.

use std::time::Duration;

use consort_core::store::{Checkpointer, Filter, StoreError};
use consort_core::{RunError, threads};

use crate::arguments::StoreOptions;
use crate::failure::{Exit, FAILED, Failure};
use crate::output::text::{print, tell};

/// Most busy threads are free a moment later.
const MAX_PASSES: usize = 10;
const PASS_INTERVAL: Duration = Duration::from_millis(200);

/// With no `ids`, it moves every thread. One that cannot be moved is reported, and stops no other.
pub(super) async fn move_threads(mut ids: Vec<String>, from: &StoreOptions, to: &StoreOptions) -> Exit {
    let resolve_path = |store: &StoreOptions| store.path().map(|path| path.canonicalize().unwrap_or(path));
    if resolve_path(from)? == resolve_path(to)? {
        return Err(Failure::usage("--to is the store that the threads are in"));
    }
    let source = from.open_existing().await?;
    for id in &ids {
        // An earlier attempt of this command may have moved it.
        if let Err(error) = threads::info(&source, id).await
            && !matches!(error, RunError::Store(StoreError::Moved(_)))
        {
            return Err(error.into());
        }
    }
    if ids.is_empty() {
        ids.extend(source.list(Filter::ALL).await?.into_iter().rev().map(|thread| thread.id));
    }
    let (target, mut exit_code) = (to.open().await?, 0);
    for pass in 1..=MAX_PASSES {
        for id in std::mem::take(&mut ids) {
            let problem = match threads::transfer(&source, &target, &id).await {
                Ok(()) => {
                    print(id)?;
                    continue;
                }
                // It has been moved or removed since it was listed.
                Err(RunError::NoSuchThread(_)) => continue,
                Err(RunError::Store(StoreError::Busy(_))) if pass < MAX_PASSES => {
                    ids.push(id);
                    continue;
                }
                Err(error @ RunError::Store(StoreError::Backend(_))) => return Err(Failure::failed(format_args!("{error}; run the same command again"))),
                Err(RunError::Store(StoreError::Busy(_))) => "it is busy; run the same command again later".to_owned(),
                Err(RunError::ThreadExists(_)) => "the other store has a different thread with its id; `export` it, and `import` it under another".to_owned(),
                Err(error) => error.to_string(),
            };
            tell(format_args!("skipped thread `{id}`: {problem}"));
            exit_code = FAILED;
        }
        if ids.is_empty() {
            break;
        }
        tokio::time::sleep(PASS_INTERVAL).await;
    }
    source.compact().await?;
    Ok(exit_code)
}
