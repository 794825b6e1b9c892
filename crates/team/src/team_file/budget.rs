//! `budget:`.

use std::time::Duration;

use consort_agent::Budget;

use crate::yaml::Item;

pub(crate) fn read_budget(item: Item<'_>) -> Option<Budget> {
    let (mut fields, mut budget) = (item.fields()?, Budget::default());
    budget.calls = fields.get("calls").and_then(Item::count);
    budget.tokens = fields.get("tokens").and_then(Item::count);
    let seconds = fields.get("seconds").and_then(Item::read_positive_number);
    budget.time = seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    budget.usd = fields.get("usd").and_then(Item::read_positive_number);
    Some(budget)
}
