//! `usage`.

use consort_agent::inspect::{GroupBy, summarize_usage};

use crate::arguments::{FilterOptions, Grouping, StoreOptions};
use crate::failure::Exit;
use crate::output::calls::format_usage;
use crate::output::text::{print, print_json};

pub(super) async fn print_usage(
    grouping: Grouping,
    filter: &FilterOptions,
    is_json: bool,
    store: &StoreOptions,
) -> Exit {
    let (group_by, heading) = match grouping {
        Grouping::Agent => (GroupBy::Agent, "AGENT"),
        Grouping::Model => (GroupBy::Model, "MODEL"),
        Grouping::Tool => (GroupBy::Tool, "TOOL"),
        Grouping::Team => (GroupBy::Team, "TEAM"),
        Grouping::Day => (GroupBy::Day, "DAY"),
    };
    let filter = filter.parse_filter()?;
    let rows = summarize_usage(&store.open_existing().await?, &filter, group_by).await?;
    if is_json { print_json(&rows) } else { print(format_usage(heading, &rows)) }.map(|()| 0)
}
