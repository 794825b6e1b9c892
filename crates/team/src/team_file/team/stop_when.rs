use std::ops::{BitAnd, BitOr};

use consort_agent::StopWhen;

use crate::yaml::Item;

pub(super) fn read_condition(item: Item<'_>) -> Option<StopWhen> {
    let mut fields = item.fields()?;
    let mut combine = |key, join: fn(StopWhen, StopWhen) -> StopWhen| {
        fields.get(key).map(|list| {
            list.read_each(read_condition)?
                .into_iter()
                .reduce(join)
                .or_else(|| list.fail("the list of conditions is empty"))
        })
    };
    let given = [
        combine("any", BitOr::bitor),
        combine("all", BitAnd::bitand),
        fields.get("mentions").map(|item| item.text().map(StopWhen::mentions)),
        fields.get("says").map(|item| item.text().map(StopWhen::says)),
        fields.get("max_messages").map(|item| item.count().map(StopWhen::max_messages)),
        fields.get("tokens").map(|item| item.count().map(StopWhen::tokens)),
    ];
    match <[_; 1]>::try_from(given.into_iter().flatten().collect::<Vec<_>>()) {
        Ok([only]) => only,
        Err(given) if given.is_empty() && fields.has_unknown() => None,
        Err(_) => item
            .fail("expected one condition, such as `{mentions: DONE}`; combine several with `any` or `all`"),
    }
}
