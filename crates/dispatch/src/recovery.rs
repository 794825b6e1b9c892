//! Finds the work that no live process is doing: after a crash, a store error or a sleep, or behind another program's lease.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use consort_core::store::PendingThread;
use parking_lot::Mutex;

use crate::control::check_for_cancel;
use crate::local_thread::LocalThread;
use crate::notification::spawn_delivery;
use crate::plan::{Step, plan_step};
use crate::shared::{Shared, read_thread};
use crate::worker::Worker;
use crate::{DispatchError, RecoveryStep};

/// One query serves all threads.
const SCAN_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) async fn scan_store(shared: Arc<Shared>) {
    // What this process cannot do is read once, and again only after its teams have changed.
    let (mut skipped, mut teams) = (Arc::<Mutex<HashSet<PendingThread>>>::default(), shared.get_teams());
    while !shared.tasks.is_closed() {
        if !Arc::ptr_eq(&teams, &shared.get_teams()) {
            (skipped, teams) = (Arc::default(), shared.get_teams());
        }
        match list_pending_threads(&shared).await {
            Ok(pending) => schedule_threads(&shared, pending, &skipped),
            Err(error) => shared.log_store_failure(None, error),
        }
        tokio::time::sleep(SCAN_INTERVAL).await;
    }
}

async fn list_pending_threads(shared: &Shared) -> Result<HashSet<PendingThread>, DispatchError> {
    Ok(shared.get_inbox()?.list_pending_threads().await?.into_iter().collect())
}

fn schedule_threads(
    shared: &Arc<Shared>,
    mut pending: HashSet<PendingThread>,
    skipped: &Arc<Mutex<HashSet<PendingThread>>>,
) {
    skipped.lock().retain(|item| pending.remove(item));
    let mut capacity = shared.permits.available_permits();
    for item in pending {
        let (task_shared, thread, skipped) =
            (shared.clone(), shared.threads.get_or_create_thread(&item.id), skipped.clone());
        if thread.is_executing() {
            shared.spawn_task(async move { check_for_cancel(&task_shared, &thread).await });
        } else if capacity > 0 && !std::mem::replace(&mut thread.state.lock().is_recovering, true) {
            capacity -= 1;
            shared.spawn_task(async move {
                let is_possible = recover_thread(&task_shared, &thread).await;
                skipped.lock().extend((!is_possible).then_some(item));
                thread.state.lock().is_recovering = false;
            });
        }
    }
}

/// Returns false if this process can do nothing for the thread as it is.
async fn recover_thread(shared: &Arc<Shared>, thread: &Arc<LocalThread>) -> bool {
    // A delivery that is in progress has stored its own retry.
    if thread.delivery_lock.try_lock().is_ok() {
        spawn_delivery(shared, thread);
    }
    let run_worker = async {
        // Planned first without a claim, which would make a thread that is not this process's look busy to others.
        let (entries, history) = read_thread(&*shared.store, &thread.id).await?;
        match plan_step(history.as_ref(), &entries, &shared.get_teams())? {
            Step::Idle => return Ok(!entries.is_empty() || shared.options.notifier.is_some()),
            Step::Skip(error) => return Err(error),
            _ => drop((entries, history)),
        }
        Worker::new(shared.clone(), thread.clone()).run(None).await.map(|()| true)
    };
    run_worker.await.unwrap_or_else(|error| {
        if error.is_transient() {
            shared.log_store_failure(Some(&thread.id), &error);
        } else {
            shared.log_recovery(&thread.id, RecoveryStep::Skipped, Some(error.to_string()));
        }
        error.is_transient()
    })
}
