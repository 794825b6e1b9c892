use std::fmt::Display;

/// Every error found while building a graph, an agent or a team.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct BuildError(Vec<String>);

impl BuildError {
    /// `Ok` if there are no problems.
    pub fn check(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    /// Puts `location` in front of each problem.
    #[must_use]
    pub fn within(self, location: impl Display) -> Self {
        Self(self.0.into_iter().map(|problem| format!("{location}: {problem}")).collect())
    }

    /// One sentence for each error.
    pub fn problems(&self) -> &[String] {
        &self.0
    }
}
