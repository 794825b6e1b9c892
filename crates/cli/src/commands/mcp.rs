//! `mcp`.

use std::path::Path;

use super::setup;
use crate::arguments::StoreOptions;
use crate::failure::Exit;

pub(super) async fn offer(file: &Path, store: &StoreOptions) -> Exit {
    let runner = setup::runner(file, None)?.store(store.open().await?);
    let name = setup::team_name(file);
    let stop = consort_core::CancellationToken::new();
    let _listener = crate::signals::cancel_on_signal(stop.clone())?;
    let served = stop
        .run_until_cancelled(consort_mcp::offer(&name, runner, tokio::io::stdin(), tokio::io::stdout()))
        .await;
    Ok(served.transpose()?.map_or(crate::failure::CANCELLED, |()| 0))
}
