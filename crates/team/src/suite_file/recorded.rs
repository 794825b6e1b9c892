//! `transcripts:` and `threads:`.

use consort_eval::{Scenario, ThreadSelection};

use crate::yaml::Item;

pub(super) fn read_transcripts(item: Item<'_>) -> Option<Vec<Scenario>> {
    consort_eval::read_transcripts(item.path()?).map_or_else(|error| item.fail(error), Some)
}

pub(super) fn read_thread_selection(item: Item<'_>) -> Option<ThreadSelection> {
    let (mut fields, mut selection) = (item.fields()?, ThreadSelection::default());
    selection.sample_size = fields.get("sample").and_then(Item::count);
    for name in ["status", "team", "context", "search", "since"] {
        let Some(value) = fields.get(name) else { continue };
        let conditions = if name == "context" && value.is_map() {
            value
                .read_entries()?
                .into_iter()
                .map(|(key, value)| Some(format!("{}={}", key.text()?, value.text()?)))
                .collect()
        } else {
            value.read_one_or_each(|item| item.text().map(String::from))
        };
        for condition in conditions.unwrap_or_default() {
            if let Err(error) = selection.filter.add_condition(name, &condition) {
                value.fail::<()>(error);
            }
        }
    }
    Some(selection)
}
