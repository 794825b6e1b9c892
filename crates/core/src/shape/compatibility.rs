//! Decides whether an unfinished run can resume under a changed shape.

use std::collections::BTreeSet;

use crate::journal::path::escape_name;
use crate::{Error, RunError, RunLog, Shape};

impl RunLog {
    /// Fails with [`RunError::ShapeChanged`] unless a program with `shape` can resume this run. It can
    /// if every pending node still exists, and every state field around one keeps its reducer.
    pub fn check_shape(&self, shape: &Shape) -> Result<(), RunError> {
        let recorded: Shape = serde_json::from_str(self.get_shape_json()).map_err(Error::from)?;
        let mut comparison =
            Comparison { allows_new_steps: self.has_content_keys(), changes: BTreeSet::new() };
        if recorded.name != shape.name {
            comparison.changes.insert(format!("{} `{}` is gone", recorded.kind, recorded.name));
        } else if comparison.compare_node(&recorded, shape, &recorded.name) {
            for node_names in self.list_pending_nodes()? {
                comparison.compare_descendants(&recorded, shape, &recorded.name, &node_names);
            }
        }
        if comparison.changes.is_empty() {
            Ok(())
        } else {
            Err(RunError::ShapeChanged(comparison.changes.into_iter().collect()))
        }
    }
}

struct Comparison {
    /// Format 1 numbered a workflow's jobs across all steps, so a new step would renumber them.
    allows_new_steps: bool,
    changes: BTreeSet<String>,
}

impl Comparison {
    /// `node_names` leads from `old` down to a pending node.
    fn compare_descendants(&mut self, old: &Shape, new: &Shape, path: &str, node_names: &[String]) {
        let Some((name, inner_names)) = node_names.split_first() else { return };
        let has_name = |node: &&Shape| escape_name(&node.name) == **name;
        // A graph that a node invokes is in the shape only if the node declares it.
        let Some(old) = old.nodes.iter().find(has_name) else { return };
        let path = join_path(path, &old.name);
        match new.nodes.iter().find(has_name) {
            None => _ = self.changes.insert(format!("{} `{path}` is gone", old.kind)),
            Some(new) if self.compare_node(old, new, &path) => {
                self.compare_descendants(old, new, &path, inner_names)
            }
            Some(_) => {}
        }
    }

    /// Returns whether the two are of one kind.
    fn compare_node(&mut self, old: &Shape, new: &Shape, path: &str) -> bool {
        let location = if path.is_empty() { String::new() } else { format!(" in `{path}`") };
        if old.kind != new.kind {
            self.changes.insert(format!("{} `{path}` is now of the kind `{}`", old.kind, new.kind));
            return false;
        }
        if old.version != new.version {
            self.changes.insert(format!("state version {}{location} is now {}", old.version, new.version));
        }
        for (field, reducer) in &old.fields {
            let Some(name) = new.former_fields.get(field).map_or(Some(field), Option::as_ref) else {
                continue;
            };
            match new.fields.get(name) {
                Some(new_reducer) if new_reducer == reducer => {}
                Some(new_reducer) => {
                    _ = self.changes.insert(format!(
                        "field `{field}` ({reducer}){location} now has the reducer `{new_reducer}`"
                    ))
                }
                None => _ = self.changes.insert(format!("field `{field}` ({reducer}){location} is gone")),
            }
        }
        if new.revisits_nodes {
            let (old_elements, new_elements) = (list_elements(old, path), list_elements(new, path));
            self.changes
                .extend(old_elements.difference(&new_elements).map(|element| format!("{element} is gone")));
            if !self.allows_new_steps {
                self.changes.extend(
                    new_elements.difference(&old_elements).map(|element| format!("{element} is new")),
                );
            }
        }
        true
    }
}

fn list_elements(shape: &Shape, path: &str) -> BTreeSet<String> {
    let nodes = shape.nodes.iter().map(|node| format!("{} `{}`", node.kind, join_path(path, &node.name)));
    let links = shape.links.iter().flat_map(|link| {
        link.to.iter().map(move |to| format!("the link from `{}` to `{to}` in `{path}`", link.from))
    });
    nodes.chain(links).collect()
}

fn join_path(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}/{name}") }
}
