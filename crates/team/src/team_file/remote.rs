//! An entry of `agents:` that has `a2a`.

use consort_a2a::RemoteAgent;
use consort_agent::AgentHandle;

use crate::yaml::{Fields, Item, read_variable_name, set_if_given};

pub(super) fn read_remote_agent(name: &str, mut fields: Fields<'_>) -> Option<AgentHandle> {
    let url = fields.get("a2a")?;
    let token_variable = fields.get("token_env").and_then(read_variable_name);
    let description = fields.get("description").and_then(Item::text);
    let timeout = fields.get("timeout").and_then(Item::read_duration);
    let agent = RemoteAgent::new(name, url.text()?).description(description.unwrap_or_default());
    let agent = set_if_given(agent, token_variable, RemoteAgent::token_variable);
    url.report_build_errors(set_if_given(agent, timeout, RemoteAgent::timeout).build())
}
