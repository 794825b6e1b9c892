//! `mocks:`.

use consort_eval::{Mock, ToolPattern};
use serde_json::json;

use super::names::Names;
use crate::yaml::Item;

/// A map from a tool's name to its result, or to a list of `{arguments, result, error}`.
pub(super) fn read_mocks(map: Option<Item<'_>>, names: &Names) -> Vec<Mock> {
    let read_tool = |(key, entries): (Item<'_>, Item<'_>)| {
        let name = key.text()?;
        names.check_mocked_tool(name).map_or_else(|problem| key.fail(problem), Some)?;
        let mocks = entries.read_one_or_each(|entry| read_entry(name, entry))?;
        if mocks.is_empty() {
            entries.fail("expected at least one entry; with none, the real tool would run")
        } else {
            Some(mocks)
        }
    };
    map.and_then(Item::read_entries).unwrap_or_default().into_iter().filter_map(read_tool).flatten().collect()
}

fn read_entry(tool: &str, entry: Item<'_>) -> Option<Mock> {
    if !entry.is_map() {
        return Some(Mock::with_result(tool, entry.text()?));
    }
    let mut fields = entry.fields()?;
    let (arguments, result, error) = (fields.get("arguments"), fields.get("result"), fields.get("error"));
    let pattern = ToolPattern::with(
        tool,
        arguments.map_or(Some(json!({})), |item| item.read_entries().and(item.json()))?,
    );
    match (result, error) {
        (Some(result), None) if result.is_map() || result.is_list() => {
            Some(Mock::with_result(pattern, &result.json()?.to_string()))
        }
        (Some(result), None) => Some(Mock::with_result(pattern, result.text()?)),
        (None, Some(error)) => Some(Mock::with_error(pattern, error.text()?)),
        _ => entry.fail("a mock needs one of `result` and `error`; to return JSON, write it under `result`"),
    }
}
