//! From a table's header to the positions of its columns.

use crate::yaml::find_nearest;

/// The columns to read. Any other is the user's own note, unless it looks like a check or a misspelt name.
pub(crate) struct Columns<const N: usize> {
    pub(crate) names: [&'static str; N],
    /// How many of the first `names` must be there.
    pub(crate) required_count: usize,
    /// Whether a column of another name is read too.
    pub(crate) is_extra: fn(&str) -> bool,
    /// Whether a column of another name is an error, because skipping it would change a result.
    pub(crate) is_unsupported: fn(&str) -> bool,
    /// The index of the column that stands for the first of `names`, in a header that lacks it.
    pub(crate) find_substitute: fn(&[String]) -> Result<Option<usize>, String>,
    pub(crate) max_rows: usize,
}

pub(crate) struct Layout<const N: usize> {
    /// Parallel to [`Columns::names`].
    pub(crate) indices: [Option<usize>; N],
    pub(crate) extra_columns: Vec<(String, usize)>,
}

impl<const N: usize> Columns<N> {
    pub(crate) fn resolve_header<'a>(
        &self,
        header: impl Iterator<Item = &'a str>,
    ) -> Result<Layout<N>, String> {
        let header: Vec<_> = header.map(normalize_name).collect();
        let mut layout = Layout {
            indices: self.names.map(|known| header.iter().position(|name| name == known)),
            extra_columns: Vec::new(),
        };
        if layout.indices[0].is_none() {
            layout.indices[0] = (self.find_substitute)(&header)?;
        }
        let absent_names: Vec<_> = self
            .names
            .iter()
            .zip(layout.indices)
            .filter(|(_, index)| index.is_none())
            .map(|(name, _)| *name)
            .collect();
        for (index, name) in header.into_iter().enumerate() {
            if (self.is_extra)(&name) {
                layout.extra_columns.push((name, index));
            } else if layout.indices.contains(&Some(index)) {
                continue;
            } else if self.names.contains(&&*name) {
                return Err(format!("there are two columns `{name}`"));
            } else if (self.is_unsupported)(&name) {
                return Err(format!(
                    "the column `{name}` would be ignored; remove it, or use the columns `{}`",
                    self.names[1..].join("`, `")
                ));
            } else if let Some((nearest, true)) = find_nearest(&name, &self.names) {
                // `must_contain` is nearest to `not_contains`, which is its opposite.
                let intended =
                    nearest.strip_prefix("not_").filter(|_| !name.contains("no")).unwrap_or(nearest);
                if absent_names.contains(&intended) {
                    return Err(format!(
                        "unknown column `{name}`; did you mean `{intended}`? If not, rename it"
                    ));
                }
            }
        }
        match absent_names.iter().find(|name| self.names[..self.required_count].contains(name)) {
            Some(name) => Err(self.describe_missing(name)),
            None => Ok(layout),
        }
    }

    pub(crate) fn describe_missing(&self, name: &str) -> String {
        format!(
            "there is no column `{name}`; expected CSV with a header, or JSON Lines, with the columns `{}`",
            self.names.join("`, `")
        )
    }
}

pub(crate) fn normalize_name(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}
