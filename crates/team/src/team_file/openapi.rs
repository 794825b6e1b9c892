//! An entry of `tools:` that has `openapi`.

use consort_agent::Tool;
use consort_openapi::{OpenApi, OpenApiTool, OpenApiTools};
use serde_json::{Value, json};

use super::models::read_headers;
use super::policy::PolicySettings;
use crate::yaml::{Fields, Item, describe_unknown, set_if_given};

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

pub(super) fn read_operations(document: Item<'_>, mut fields: Fields<'_>) -> Option<Vec<OpenApiTool>> {
    let (base_url, headers) =
        (fields.get("base_url").and_then(Item::text), read_headers(fields.get("headers")));
    let (ids, settings) = (
        fields.get("operations").and_then(|list| list.read_each(Item::text)),
        PolicySettings::read(&mut fields, true),
    );
    let built = OpenApi::parse(&document.read_named_file(MAX_DOCUMENT_BYTES)?).and_then(|api| {
        let api = set_if_given(set_if_given(api, base_url, OpenApi::base_url), ids, OpenApi::operations);
        headers.into_iter().fold(api, |api, (name, value)| api.header(name, value)).build_tools()
    });
    let OpenApiTools { tools, skipped, .. } = built.map_or_else(|error| document.fail(error), Some)?;
    for (id, problem) in skipped {
        document.warn(format_args!("the operation `{id}` is left out: {problem}"));
    }
    // A misspelt name under `approval` would let the operation run without one.
    settings
        .list_tool_items()
        .for_each(|item| _ = item.text().and_then(|name| find_operation(&tools, name, item)));
    settings.check_condition(|| json!({"anyOf": tools.iter().map(|tool| tool.spec().parameters.portable().clone()).collect::<Value>()}));
    let apply_settings = |tool: OpenApiTool| {
        let policy =
            settings.build_policy(tool.policy().clone(), !tool.is_read_only(), &|name| has_name(&tool, name));
        tool.with_policy(policy)
    };
    Some(tools.into_iter().map(apply_settings).collect())
}

/// Reports at `item` if there is none.
pub(super) fn find_operation<'a>(
    tools: &'a [OpenApiTool],
    name: &str,
    item: Item<'_>,
) -> Option<&'a OpenApiTool> {
    tools.iter().find(|tool| has_name(tool, name)).or_else(|| {
        item.fail(describe_unknown(
            "operation",
            name,
            &Vec::from_iter(tools.iter().map(OpenApiTool::get_operation_id)),
        ))
    })
}

fn has_name(tool: &OpenApiTool, name: &str) -> bool {
    tool.get_operation_id() == name || tool.spec().name == name
}
