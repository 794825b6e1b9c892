//! Reads the files that `include` names.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Document, Item};

const MAX_INCLUDED_FILES: usize = 256;

impl Document {
    /// A file that several others include is read once.
    pub(crate) fn read_includes(mut self) -> Self {
        let path = std::fs::canonicalize(&self.path).unwrap_or_default();
        self.add_included_documents(&mut vec![path], &mut HashSet::new());
        self
    }

    /// This document, and then all that it includes.
    pub(crate) fn list_documents(&self) -> Vec<&Self> {
        [self]
            .into_iter()
            .chain(self.included.iter().flat_map(|(_, document)| document.list_documents()))
            .collect()
    }

    fn add_included_documents(&mut self, ancestors: &mut Vec<PathBuf>, read_paths: &mut HashSet<PathBuf>) {
        let mut read_document = |item: Item<'_>| {
            let path = item.path()?;
            let canonical_path = std::fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
            if ancestors.contains(&canonical_path) {
                return item
                    .fail(format_args!("{} includes this file, so including it is a cycle", path.display()));
            } else if read_paths.len() >= MAX_INCLUDED_FILES {
                return item.fail(format_args!("more than {MAX_INCLUDED_FILES} files are included"));
            } else if !read_paths.insert(canonical_path.clone()) {
                return None;
            }
            let mut document = item
                .report_included_errors(Self::read(&path, self.root_type).and_then(Self::expand_variables))?;
            document.is_strict = self.is_strict;
            ancestors.push(canonical_path);
            document.add_included_documents(ancestors, read_paths);
            ancestors.pop();
            Some((item.node.defined, document))
        };
        let items = self.root().find_value("include").and_then(|list| list.read_one_or_each(Some));
        self.included = items.into_iter().flatten().filter_map(&mut read_document).collect();
    }
}
