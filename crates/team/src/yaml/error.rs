use std::fmt;
use std::path::PathBuf;

use serde_saphyr::Location;

/// Everything that is wrong with a file. It prints one `file:line:column: message` for each problem.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// Its problems, from the top down.
    pub problems: Vec<Problem>,
}

/// One thing that is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Problem {
    /// The line and the column, from 1, unless it concerns the whole file.
    pub place: Option<(u64, u64)>,
    /// The cause, and the fix where one is known.
    pub message: String,
}

impl Problem {
    pub(super) fn new(location: Option<Location>, message: String) -> Self {
        let place =
            location.map(|location| (location.line(), location.column())).filter(|(line, _)| *line > 0);
        Self { place, message }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { place, message }) in self.problems.iter().enumerate() {
            let place = place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
            write!(f, "{}{}{place}: {message}", if index > 0 { "\n" } else { "" }, self.path.display())?;
        }
        Ok(())
    }
}

impl std::error::Error for FileError {}
