use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use consort_core::store::{Checkpointer, StoreError};
use consort_core::{CallKind, CallMetrics};
use serde::{Deserialize, Serialize};

use super::{ThreadFilter, list_threads};

/// The key of calls whose agent, model or team is not known.
const UNKNOWN_KEY: &str = "(unknown)";
const SECONDS_PER_DAY: u64 = 86_400;

/// What each [`UsageRow`] is about. `Tool` counts tool calls, and the others count model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GroupBy {
    /// The agent that called.
    #[default]
    Agent,
    /// The model that answered.
    Model,
    /// The tool.
    Tool,
    /// The team of the thread's latest run.
    Team,
    /// The date in UTC on which the call ended.
    Day,
}

/// The totals of one group of calls. A total is `None` if it is unknown for any of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// The agent, model, tool, team or date.
    pub key: String,
    /// The number of calls, with those that failed.
    pub calls: u64,
    /// The number that failed.
    pub errors: u64,
    /// Prompt tokens.
    pub input_tokens: Option<u64>,
    /// Reply tokens.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars.
    pub usd: Option<f64>,
    /// The median duration, by nearest rank.
    pub p50_seconds: Option<f64>,
    /// The 95th percentile of the duration, by nearest rank.
    pub p95_seconds: Option<f64>,
}

/// Usage in a range of time, in all and by period.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsageSeries {
    /// Over all periods, sorted by key.
    pub totals: Vec<UsageRow>,
    /// Those that had a call, in order.
    pub periods: Vec<UsagePeriod>,
}

/// One period of a [`UsageSeries`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsagePeriod {
    /// When it begins, in milliseconds since the Unix epoch.
    pub start: u64,
    /// Sorted by key.
    pub rows: Vec<UsageRow>,
}

struct Totals {
    row: UsageRow,
    durations_ms: Vec<u64>,
}

#[derive(Default)]
struct Groups(BTreeMap<String, Totals>);

/// Totals over all calls of the threads that `filter` selects, sorted by key. Replies from a cache are left out.
pub async fn summarize_usage(
    store: &dyn Checkpointer,
    filter: &ThreadFilter,
    group_by: GroupBy,
) -> Result<Vec<UsageRow>, StoreError> {
    let mut groups = Groups::default();
    visit_calls(store, filter, group_by, |key, _, call| groups.add_call(key, call)).await?;
    Ok(groups.into_rows())
}

/// As [`summarize_usage`], also for each `interval` since the Unix epoch. Calls from before the filter's `since` are left out.
pub async fn summarize_usage_over_time(
    store: &dyn Checkpointer,
    filter: &ThreadFilter,
    group_by: GroupBy,
    interval: Duration,
) -> Result<UsageSeries, StoreError> {
    let (interval_ms, since_ms) =
        ((interval.as_millis() as u64).max(1), filter.query.since.map_or(0, convert_to_ms));
    let (mut totals, mut periods) = (Groups::default(), BTreeMap::<u64, Groups>::new());
    let add_call = |key: &str, time_ms: u64, call: &CallMetrics| {
        if time_ms >= since_ms {
            totals.add_call(key, call);
            periods.entry(time_ms - time_ms % interval_ms).or_default().add_call(key, call);
        }
    };
    visit_calls(store, filter, group_by, add_call).await?;
    let periods =
        periods.into_iter().map(|(start, groups)| UsagePeriod { start, rows: groups.into_rows() }).collect();
    Ok(UsageSeries { totals: totals.into_rows(), periods })
}

/// Gives `visit` each call with its key and its end time in milliseconds.
async fn visit_calls(
    store: &dyn Checkpointer,
    filter: &ThreadFilter,
    group_by: GroupBy,
    mut visit: impl FnMut(&str, u64, &CallMetrics),
) -> Result<(), StoreError> {
    let mut query = filter.query.clone();
    let mut selected_ids: Option<HashSet<_>> = None;
    if !filter.is_indexed() {
        query.limit = None;
        selected_ids = Some(list_threads(store, filter).await?.into_iter().map(|thread| thread.id).collect());
    }
    let counted_kind = if group_by == GroupBy::Tool { CallKind::Tool } else { CallKind::Model };
    for thread in store.query_calls(&query).await? {
        if selected_ids.as_ref().is_some_and(|ids| !ids.contains(&thread.id)) {
            continue;
        }
        for call in thread.decode_metrics().filter(|call| call.kind == counted_kind) {
            let time_ms = call.end_time_ms.unwrap_or_else(|| convert_to_ms(thread.updated));
            let key = match group_by {
                GroupBy::Agent => &call.agent,
                GroupBy::Model | GroupBy::Tool => &call.name,
                GroupBy::Team => thread.team.as_deref().unwrap_or_default(),
                GroupBy::Day => &format_date(time_ms / 1000),
            };
            visit(if key.is_empty() { UNKNOWN_KEY } else { key }, time_ms, &call);
        }
    }
    Ok(())
}

impl Groups {
    fn add_call(&mut self, key: &str, call: &CallMetrics) {
        match self.0.get_mut(key) {
            Some(totals) => totals.add_call(call),
            None => self.0.entry(key.to_owned()).or_insert_with(Totals::new).add_call(call),
        }
    }

    fn into_rows(self) -> Vec<UsageRow> {
        self.0.into_iter().map(|(key, totals)| totals.into_row(key)).collect()
    }
}

fn convert_to_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn format_date(unix_seconds: u64) -> String {
    // RFC 3339 ends with the year 9999.
    if unix_seconds / SECONDS_PER_DAY >= 2_932_897 {
        return String::new();
    }
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(unix_seconds)).to_string()[..10]
        .to_owned()
}

impl Totals {
    fn new() -> Self {
        let row = UsageRow {
            key: String::new(),
            calls: 0,
            errors: 0,
            input_tokens: Some(0),
            output_tokens: Some(0),
            usd: Some(0.0),
            p50_seconds: None,
            p95_seconds: None,
        };
        Self { row, durations_ms: Vec::new() }
    }

    fn add_call(&mut self, call: &CallMetrics) {
        let row = &mut self.row;
        row.calls += 1;
        row.errors += u64::from(call.is_error);
        row.input_tokens =
            row.input_tokens.zip(call.input_tokens).map(|(total, tokens)| total.saturating_add(tokens));
        row.output_tokens =
            row.output_tokens.zip(call.output_tokens).map(|(total, tokens)| total.saturating_add(tokens));
        row.usd = row.usd.zip(call.usd).map(|(total, usd)| total + usd);
        self.durations_ms.extend(call.duration_ms);
    }

    fn into_row(mut self, key: String) -> UsageRow {
        self.durations_ms.sort_unstable();
        let get_percentile = |percent: usize| {
            let rank = (self.durations_ms.len() * percent).div_ceil(100);
            Some(*self.durations_ms.get(rank.checked_sub(1)?)? as f64 / 1000.0)
        };
        UsageRow { key, p50_seconds: get_percentile(50), p95_seconds: get_percentile(95), ..self.row }
    }
}
