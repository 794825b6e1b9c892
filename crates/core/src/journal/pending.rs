//! Finds the tasks that an unfinished run still has to execute, without its program.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Deserialize;

use super::path::{format_task_path, parse_task_segment, split_segments};
use super::{Head, RunLog};
use crate::Result;

#[derive(Deserialize)]
struct NextTasks {
    next: Vec<NextTask>,
}

#[derive(Deserialize)]
struct NextTask {
    node: String,
    #[serde(default)]
    since: Option<(u64, u32)>,
}

impl RunLog {
    /// For each pending task, the escaped names of the nodes from the outermost graph down to its own.
    pub(crate) fn list_pending_nodes(&self) -> Result<BTreeSet<Vec<String>>> {
        let (mut last_steps, mut saved_paths) = (HashMap::new(), HashSet::new());
        for record in &self.records {
            match &record.head {
                Head::Step { path, .. } => {
                    let (step_count, body) = last_steps.entry(path.as_str()).or_insert((0, &record.body));
                    (*step_count, *body) = (*step_count + 1, &record.body);
                }
                Head::Kept { path } => _ = saved_paths.insert(path.as_str()),
                _ => {}
            }
        }
        let mut task_paths = HashSet::new();
        for (graph_path, (step_count, body)) in &last_steps {
            for (index, task) in (0..).zip(body.read::<NextTasks>()?.next) {
                let (step, index) = task.since.unwrap_or((*step_count, index));
                task_paths.insert(format_task_path(graph_path, step, index, &task.node));
            }
        }
        // A graph inside a task that timed out or failed keeps its last step, but never continues.
        let is_inside_ended_task = |path: &str| {
            split_segments(path).any(|(parent, segment)| {
                let ancestor = &path[..parent.len() + 1 + segment.len()];
                ancestor != path
                    && last_steps.contains_key(parent)
                    && (!task_paths.contains(ancestor) || saved_paths.contains(ancestor))
            })
        };
        let list_nodes =
            |path: &String| path.split('/').filter_map(parse_task_segment).map(String::from).collect();
        Ok(task_paths.iter().filter(|path| !is_inside_ended_task(path)).map(list_nodes).collect())
    }
}
