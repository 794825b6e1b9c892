//! `guard:` and `output_guard:`.

use consort_agent::Guard;

use crate::yaml::{Fields, Item};

pub(super) fn read_guard(fields: &mut Fields<'_>) -> Option<Guard> {
    let guard = Guard::new(fields.get("rule").and_then(Item::text).unwrap_or_default());
    let [accept, reject] = ["accept", "reject"]
        .map(|key| fields.get(key).and_then(|list| list.read_each(Item::text)).unwrap_or_default());
    let guard = reject.into_iter().fold(accept.into_iter().fold(guard, Guard::accept), Guard::reject);
    match guard.problem() {
        // A misspelt key is one error, not two.
        Some(_) if fields.has_unknown() => None,
        Some(problem) => fields.item().fail(problem),
        None => Some(guard),
    }
}
