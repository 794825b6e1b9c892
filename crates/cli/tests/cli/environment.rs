//! Proxies, certificates, resource limits and signals.

use std::net::TcpListener;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::support::*;

/// The model calls the tool `t` `call_count` times in one reply, and then repeats the results.
fn create_tool_desk(tool: Value, call_count: usize) -> Desk {
    let team = json!({"tools": {"t": tool}, "agents": {"a": {"model": "openai/a", "tools": ["t"]}}});
    Desk::new(&team.to_string(), move |body| match &body["messages"].as_array().unwrap()[1..] {
        [] => {
            let create_call =
                |index| json!({"index": index, "id": format!("c{index}"), "function": {"name": "t"}});
            streams(json!({"tool_calls": (0..call_count).map(create_call).collect::<Value>()}))
        }
        later => {
            says(&later[1..].iter().map(|message| message["content"].as_str().unwrap()).collect::<String>())
        }
    })
}

#[test]
fn loopback_needs_no_proxy_or_certificates_and_tools_inherit_both_without_passwords() {
    let script = "echo $HTTP_PROXY $no_proxy $REQUESTS_CA_BUNDLE [$HTTPS_PROXY] $SHOP_KEY $REGION";
    let desk = create_tool_desk(json!({"command": ["sh", "-c", script], "env": ["SHOP_KEY", "REGION"]}), 1);
    let proxy = desk.runtime.block_on(MockServer::start());
    let mut command = desk.command("run team.yaml Go");
    command.env("HTTP_PROXY", proxy.uri()).env("HTTPS_PROXY", proxy.uri().replace("//", "//me:hunter2@"));
    command
        .env("no_proxy", "intranet")
        .env("REQUESTS_CA_BUNDLE", "ca.pem")
        .env("SHOP_KEY", "shop-secret")
        .env("REGION", "eu-west-1");
    command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", desk.path("none"));
    assert_eq!(
        finish(&mut command, "", 0).out,
        format!("{} intranet ca.pem [] [redacted] eu-west-1\n", proxy.uri())
    );
    assert_eq!(desk.runtime.block_on(proxy.received_requests()).unwrap().len(), 0);
}

#[test]
fn an_error_from_a_proxy_names_it_without_its_password() {
    let desk = Desk::new(
        "models: {openai/a: {base_url: 'http://model.invalid/v1', retries: 0}}\nagents: {a: {model: openai/a}}",
        |_| hangs(),
    );
    let proxy = desk.runtime.block_on(MockServer::start());
    desk.runtime
        .block_on(Mock::given(matchers::any()).respond_with(ResponseTemplate::new(503)).mount(&proxy));
    let error = finish(
        desk.command("run team.yaml Go").env("HTTP_PROXY", proxy.uri().replace("//", "//me:hunter2@")),
        "",
        1,
    )
    .err;
    assert_has(&error, &[&format!("the proxy {}", proxy.uri()), "NO_PROXY"]);
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn commands_wait_for_file_descriptors_and_that_wait_is_not_timed() {
    let desk = create_tool_desk(json!({"command": ["sh", "-c", "sleep 0.7; echo x"], "timeout": "2s"}), 32);
    let mut command = desk.command_of("sh".as_ref(), r#"-c 'ulimit -n 48; exec "$0" run team.yaml Go'"#);
    assert_eq!(finish(command.arg(env!("CARGO_BIN_EXE_consort")), "", 0).out.trim(), "x".repeat(32));
}

#[test]
fn a_tool_that_finished_while_consort_was_suspended_has_not_timed_out() {
    let desk = create_tool_desk(
        json!({"command": ["sh", "-c", "echo >> calls; sleep 0.5; echo finished"], "timeout": "1s"}),
        1,
    );
    let mut running = desk.start_and_wait_until("run team.yaml Go", |desk| !desk.tool_calls().is_empty());
    kill_process(Pid::from_child(&running.0), Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_secs(2));
    kill_process(Pid::from_child(&running.0), Signal::CONT).unwrap();
    assert_eq!(running.0.wait().unwrap().code(), Some(0));
    assert_eq!(desk.requests()[1]["messages"][2]["content"], "finished");
}

#[cfg(feature = "local")]
#[test]
fn the_hub_is_not_asked_for_a_cached_file_or_while_offline_and_silence_times_out() {
    let desk = Desk::new(
        "models: {m: {model: local/owner/name/m.gguf, retries: 0}}\nagents: {a: {model: m}}",
        |_| hangs(),
    );
    let silent_hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let run_team = |offline: &str| {
        let mut command = desk.command("run team.yaml Go");
        command
            .env("HF_ENDPOINT", format!("http://{}", silent_hub.local_addr().unwrap()))
            .env("HF_HUB_CACHE", desk.path("hub"));
        finish(command.env("HF_HUB_OFFLINE", offline).env("HF_HUB_DOWNLOAD_TIMEOUT", "1"), "", 1).err
    };
    assert_has(&run_team("1"), &["m.gguf is not in the hub's cache", "HF_HUB_OFFLINE"]);
    assert_has(&run_team(""), &["the hub sent nothing for 1s"]);

    for directory in ["refs", "snapshots/abc"] {
        std::fs::create_dir_all(desk.path("hub/models--owner--name").join(directory)).unwrap();
    }
    desk.write("hub/models--owner--name/refs/main", "abc");
    desk.write("hub/models--owner--name/snapshots/abc/m.gguf", "not a model");
    for offline in ["1", ""] {
        assert_has(&run_team(offline), &["snapshots/abc/m.gguf"]);
    }
}
