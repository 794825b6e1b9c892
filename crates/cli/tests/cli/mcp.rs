//! MCP servers that misbehave, as shell scripts. The tests under `services` use the official SDK.

use serde_json::json;

use crate::support::*;

const SERVER: &str = include_str!("mcp_server.sh");

/// Eight agents run at once, and each has the server's tools.
fn create_desk(script: &str) -> Desk {
    let names: Vec<_> = (0..8).map(|index| format!("a{index}")).collect();
    let agents: serde_json::Value = names.iter().map(|name| (name, json!({"tools": ["shop"]}))).collect();
    let server = json!({"command": ["sh", "-c", format!("echo >> calls\n{script}")], "env": ["SHOP_LOGIN"]});
    let team = json!({"model": "openai/m", "mcp": {"shop": server}, "agents": agents, "team": {"pattern": "parallel", "agents": names}});
    Desk::new(&team.to_string(), |_| says("Done."))
}

#[test]
fn concurrent_callers_share_one_failed_start_whose_secret_is_redacted() {
    let desk = create_desk("sleep 0.5; echo bad login $SHOP_LOGIN >&2; exit 1");
    let error = finish(desk.command("run team.yaml Go").env("SHOP_LOGIN", "shop-secret-1"), "", 1).err;
    assert_has(&error, &["bad login [redacted]"]);
    assert!(!(error + &desk.stored()).contains("shop-secret"));
    assert_eq!(desk.tool_calls().len(), 1);
}

#[test]
fn a_server_that_exits_on_the_discovery_probe_is_started_again_without_it() {
    let desk = create_desk(&SERVER.replace("    *)\n", "    *server/discover*) exit 1 ;;\n    *)\n"));
    desk.cli("run team.yaml Go", 0);
    assert_eq!(desk.tool_calls().len(), 2);
}

#[test]
fn a_repeated_cursor_ends_the_list_and_colliding_names_stay_distinct() {
    let tools = r#"{"name":"検索","inputSchema":{}},{"name":"注文","inputSchema":{}}],"nextCursor":"again"}"#;
    let desk = create_desk(&SERVER.replace(r#"{"type":"object"}}]}"#, &format!("{{}}}},{tools}")));
    desk.cli("run team.yaml Go", 0);
    let tools = desk.requests()[0]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 3);
    assert_ne!(tools[1]["function"]["name"], tools[2]["function"]["name"]);
    assert_eq!(tools[1]["function"]["description"], "(also called 検索)");
}
