//! Kills a process and its descendants, including those that `setsid` or `timeout` moved to another group.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// `root_id` leads a process group, and has not been reaped.
///
/// Every signal may fail, because its target may have just exited.
pub(super) fn kill_process_tree(root_id: i32, marker: &str) {
    let Some(root) = Pid::from_raw(root_id) else { return };
    // A stopped process cannot fork, and stays the parent of its children during the scan.
    let _ = kill_process_group(root, Signal::STOP);
    for descendant in stop_descendants(root_id, marker).into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process(descendant, Signal::KILL);
    }
    let _ = kill_process_group(root, Signal::KILL);
}

/// Scans until no new descendant appears. One whose parent has exited is known by its `marker`.
#[cfg(target_os = "linux")]
fn stop_descendants(root_id: i32, marker: &str) -> std::collections::HashSet<i32> {
    use std::ffi::OsStr;

    use procfs::process::{Process, all_processes};

    const MAX_SCANS: usize = 100;

    let mut tree = std::collections::HashSet::from([root_id]);
    let Ok(root) = Process::new(root_id).and_then(|root| root.stat()) else { return tree };
    let has_marker = |process: &Process| {
        process.environ().is_ok_and(|variables| {
            variables.get(OsStr::new(super::MARKER_VARIABLE)).is_some_and(|value| value == marker)
        })
    };
    for _ in 0..MAX_SCANS {
        let known_count = tree.len();
        for process in all_processes().into_iter().flatten().flatten() {
            let Ok(stat) = process.stat() else { continue };
            let is_candidate =
                stat.starttime >= root.starttime && stat.ppid != root.ppid && !tree.contains(&stat.pid);
            if is_candidate && (tree.contains(&stat.ppid) || stat.pgrp == root_id || has_marker(&process)) {
                tree.insert(stat.pid);
                let _ = Pid::from_raw(stat.pid).map(|descendant| kill_process(descendant, Signal::STOP));
            }
        }
        if tree.len() == known_count {
            break;
        }
    }
    tree
}

#[cfg(not(target_os = "linux"))]
fn stop_descendants(_root_id: i32, _marker: &str) -> Vec<i32> {
    Vec::new()
}
