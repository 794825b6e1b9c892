//! `mcp:`.

use consort_mcp::McpServer;
use serde_json::json;

use super::models::read_headers;
use super::policy::{Approval, PolicySettings, Selection};
use crate::yaml::command::read_command_line;
use crate::yaml::{Fields, Item, read_variable_name, set_if_given};

pub(super) fn read_server(name: &str, mut fields: Fields<'_>) -> Option<McpServer> {
    let server = match (fields.get("command"), fields.get("url")) {
        (Some(_), None) => {
            read_command_line(&mut fields).map(|command_line| McpServer::stdio(name, command_line))
        }
        (None, Some(url)) => {
            let token = fields.get("token_env").and_then(read_variable_name);
            let is_address = |url: &&str| url.starts_with("http://") || url.starts_with("https://");
            let url = url
                .text()
                .filter(is_address)
                .or_else(|| url.fail("expected an address, such as `http://127.0.0.1:8000/mcp`"));
            let headers = read_headers(fields.get("headers"));
            url.map(|url| {
                let server = McpServer::http(name, url, token);
                headers.into_iter().fold(server, |server, (name, value)| server.header(name, value))
            })
        }
        _ => fields.item().fail("a server needs one of `command` and `url`"),
    };
    let (settings, prefix) =
        (PolicySettings::read(&mut fields, true), fields.get("prefix").and_then(Item::text));
    settings.check_condition(|| json!({}));
    let mut server =
        set_if_given(server?.prefix(prefix.unwrap_or_default()), settings.timeout, McpServer::timeout);
    if let Some(Approval { selection, rule, .. }) = settings.approval {
        server = server
            .edit_policy(convert_selection(selection.unwrap_or(Selection::All(true))), move |policy| {
                rule.apply_to_policy(policy, true)
            });
    }
    if let Some(selection) = settings.return_direct {
        server = server.edit_policy(convert_selection(selection), |policy| policy.return_direct(true));
    }
    Some(set_if_given(server, settings.idempotent.map(convert_selection), McpServer::idempotent))
}

fn convert_selection(selection: Selection<'_>) -> consort_mcp::Selection {
    match selection {
        Selection::All(is_included) => is_included.into(),
        Selection::Only(items) => items.into_iter().filter_map(Item::text).collect(),
    }
}
