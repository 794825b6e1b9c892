//! `batch`.

use consort_core::{CancellationToken, Status};
use consort_dispatch::{Batch, BatchError, BatchProgress};
use consort_team::{TeamFile, read_batch_rows};

use super::setup;
use crate::arguments::{self, StoreOptions};
use crate::failure::{Exit, Failure, exit_code};
use crate::output::batch::{BatchDisplay, print_summary};
use crate::signals::cancel_on_signal;

pub(super) async fn run_batch(arguments: arguments::Batch, store: &StoreOptions) -> Exit {
    let arguments::Batch { file, input, output, concurrency, max_usd, template, model, temporal } = arguments;
    let load_team = if max_usd.is_some() { TeamFile::load_with_prices } else { TeamFile::load_with_model };
    let team = load_team(&file, model.as_deref())?;
    let rows = read_batch_rows(&input, template.as_deref())?;
    let runner = setup::create_runner(&team, &file, model.as_deref())?.store(store.open().await?);
    super::serve::allow_more_connections();

    let (cancel, display) = (CancellationToken::new(), BatchDisplay::new());
    let _listener = cancel_on_signal(cancel.clone())?;
    let mut batch = Batch::new(runner, &(team.version() + &model.unwrap_or_default()))
        .concurrency(concurrency)
        .cancel_on(cancel.clone())
        .on_progress(move |progress| display.show_progress(progress));
    if let Some(max_usd) = max_usd {
        batch = batch.max_usd(max_usd);
    }
    let batch = super::temporal::delegate_batch(&temporal, batch, &setup::team_name(&file)).await?;
    let progress = batch.run(rows, &output).await.map_err(|error| match error {
        BatchError::Write(_) => Failure::failed(error),
        _ => Failure::usage(error),
    })?;
    drop(batch);
    print_summary(&progress, &output, &setup::same_place(store, Some(&temporal)));
    Ok(exit_code(match progress {
        _ if progress.skipped_count + progress.done_count == progress.row_count => Status::Done,
        _ if cancel.is_cancelled() => Status::Cancelled,
        BatchProgress { is_at_cost_limit: true, .. } => Status::Limit,
        BatchProgress { failed_count: 0, .. } => Status::Waiting,
        _ => Status::Failed,
    }))
}
