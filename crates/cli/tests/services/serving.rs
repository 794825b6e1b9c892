//! `consort serve`, through the official `openai` package.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::process::{Service, free_port, python, succeed};
use crate::support::{Desk, SUPPORT, calls, ends_with_tool_result, says};

const MARKUP: &str = r#"<img src=x onerror="window.ran = true"><script>window.ran = true</script>"#;

pub(crate) fn serve(desk: &Desk, options: &str) -> Service {
    let port = free_port();
    Service::start(
        desk.command(&format!("serve team.yaml --port {port} {options}")).env("CONSORT_TOKEN", "letmein"),
        port,
    )
}

fn desk(delay: Duration) -> Desk {
    Desk::new(SUPPORT, move |body| match body["model"].as_str().unwrap() {
        "triage" => calls("transfer_to_billing", json!({"reason": "a refund"})),
        _ if ends_with_tool_result(body) => says(&format!("Refunded. {MARKUP}")),
        _ => calls("refund", json!({"order": "A1", "id": 9_007_199_254_740_993_u64})).set_delay(delay),
    })
}

#[test]
fn the_openai_package_talks_to_it() {
    let desk = desk(Duration::ZERO);
    let server = serve(&desk, "");
    assert_eq!(succeed(python("openai_client.py").arg(server.url("/v1"))), "ok\n");
}

#[test]
fn after_a_kill_or_a_sigterm_the_next_start_finishes_the_run() {
    for signal in [Signal::KILL, Signal::TERM] {
        let desk = desk(Duration::from_secs(1));
        let mut server = serve(&desk, "--grace 10ms");
        let body =
            json!({"model": "team", "stream": true, "messages": [{"role": "user", "content": "Refund A1"}]});
        let request = reqwest::Client::new()
            .post(server.url("/v1/chat/completions"))
            .bearer_auth("letmein")
            .header("x-consort-thread", "t");
        desk.runtime.block_on(request.json(&body).send()).unwrap().error_for_status().unwrap();
        server.until(|_| desk.order() == "triage billing");
        server.signal(signal);
        assert_eq!(server.child.wait().unwrap().success(), signal == Signal::TERM);
        serve(&desk, "").until(|_| desk.json("threads show t", 0)["status"] == "done");
        assert_eq!((&*desk.order(), desk.tool_calls().len()), ("triage billing billing billing", 1));
    }
}
