use std::cell::RefCell;
use std::path::{Path, PathBuf};

use serde_saphyr::Location;

use super::{FileError, Problem, Type, read_file, tree};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) struct Document {
    pub(super) path: PathBuf,
    /// Absolute, so that it stays valid if the working directory changes.
    pub(super) directory: PathBuf,
    pub(super) text: String,
    pub(super) root: tree::Node,
    pub(super) root_type: &'static Type,
    pub(super) problems: RefCell<Vec<Problem>>,
    pub(super) warnings: RefCell<Vec<Problem>>,
    /// Whether a likely mistake that a run can tolerate is a problem too.
    pub(crate) is_strict: bool,
    /// Each with the location of its name.
    pub(super) included: Vec<(Location, Document)>,
    /// The other files that determine what it describes.
    pub(crate) sources: RefCell<Vec<PathBuf>>,
}

impl Document {
    pub(crate) fn read(path: &Path, root_type: &'static Type) -> Result<Self, FileError> {
        Self::parse(path, read_file(path, MAX_FILE_BYTES)?, root_type)
    }

    /// A JSON Lines file as a list. Each line stays where it is, so that problems are located.
    pub(crate) fn read_lines(path: &Path, root_type: &'static Type) -> Result<Self, FileError> {
        let item = |line: &str| {
            if line.trim().is_empty() { "\n".to_owned() } else { format!("- {}\n", line.trim()) }
        };
        Self::parse(path, read_file(path, MAX_FILE_BYTES)?.lines().map(item).collect(), root_type)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    fn parse(path: &Path, text: String, root_type: &'static Type) -> Result<Self, FileError> {
        let fail = |location, message| FileError {
            path: path.to_owned(),
            problems: vec![Problem::new(location, message)],
        };
        let root = tree::parse(&text).map_err(|(location, message)| fail(location, message))?;
        let absolute = std::path::absolute(path).map_err(|error| fail(None, error.to_string()))?;
        let directory = absolute.parent().unwrap_or(&absolute).to_owned();
        let (problems, warnings, is_strict, included, sources) = Default::default();
        Ok(Self {
            path: path.to_owned(),
            directory,
            text,
            root,
            root_type,
            problems,
            warnings,
            is_strict,
            included,
            sources,
        })
    }

    /// `value`, unless there was a problem.
    pub(crate) fn finish<T>(self, value: Option<T>) -> Result<T, FileError> {
        let error = self.collect_problems(|document| &document.problems);
        value.filter(|_| error.problems.is_empty()).ok_or(error)
    }

    /// Each as `file:line:column: message`.
    pub(crate) fn list_warnings(&self) -> Vec<String> {
        self.collect_problems(|document| &document.warnings).to_string().lines().map(String::from).collect()
    }

    fn collect_problems(&self, select: fn(&Self) -> &RefCell<Vec<Problem>>) -> FileError {
        let mut problems = select(self).borrow().clone();
        for (location, document) in &self.included {
            let text = document.collect_problems(select).to_string();
            problems.extend(text.lines().map(|line| Problem::new(Some(*location), line.to_owned())));
        }
        // Stable, because an included file's problems share one position and are in order already.
        problems.sort_by_key(|problem| problem.place);
        FileError {
            path: self.path.clone(),
            problems: indexmap::IndexSet::<_>::from_iter(problems).into_iter().collect(),
        }
    }

    pub(super) fn report(&self, location: Option<Location>, message: String) {
        self.problems.borrow_mut().push(Problem::new(location, message));
    }
}
