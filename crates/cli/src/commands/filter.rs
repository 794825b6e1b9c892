//! From filter options to a filter.

use consort_agent::inspect::ThreadFilter;

use crate::arguments::FilterOptions;
use crate::failure::Failure;

impl FilterOptions {
    pub(super) fn parse_filter(&self) -> Result<ThreadFilter, Failure> {
        let Self { status, team, context, search, since } = self;
        let options = [
            ("status", status.as_slice()),
            ("team", team.as_slice()),
            ("context", context),
            ("search", search.as_slice()),
            ("since", since.as_slice()),
        ];
        let mut filter = ThreadFilter::default();
        for (name, values) in options {
            for value in values {
                filter
                    .add_condition(name, value)
                    .map_err(|error| Failure::usage(format_args!("--{name} {}", error.problem)))?;
            }
        }
        Ok(filter)
    }
}
