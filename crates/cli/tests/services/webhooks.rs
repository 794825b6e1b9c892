//! `serve --webhook`, checked with the reference library of Standard Webhooks.

use serde_json::{Map, Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::process::{Service, free_port, python, succeed};
use crate::support::{Desk, assert_has, finish};

const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";

#[test]
fn each_stop_is_signed_and_retried_across_a_kill() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: {responder: user}");
    let receiver = desk.runtime.block_on(MockServer::start());
    let respond_with = |status| {
        desk.runtime.block_on(receiver.reset());
        desk.runtime.block_on(
            Mock::given(matchers::path("/hook")).respond_with(ResponseTemplate::new(status)).mount(&receiver),
        );
    };
    let list_deliveries = || desk.runtime.block_on(receiver.received_requests()).unwrap();
    let start_server = || {
        let port = free_port();
        let mut command =
            desk.command(&format!("serve team.yaml --port {port} --webhook {}/hook", receiver.uri()));
        Service::start(command.env("CONSORT_WEBHOOK_SECRET", SECRET), port)
    };
    let send_message = |server: &Service, text: &str| {
        let request =
            reqwest::Client::new().post(server.url("/v1/chat/completions")).header("x-consort-thread", "t");
        let request =
            request.json(&json!({"model": "team", "messages": [{"role": "user", "content": text}]}));
        desk.runtime.block_on(async { request.send().await }).unwrap().error_for_status().unwrap();
    };

    respond_with(500);
    let mut server = start_server();
    send_message(&server, "Refund my secret order");
    server.until(|log| log.contains("event=notification_failed thread=t attempt=2"));
    drop(server);
    let failed_id = list_deliveries()[0].headers["webhook-id"].clone();

    respond_with(204);
    let mut server = start_server();
    server.until(|_| list_deliveries().len() == 1);
    send_message(&server, "yes");
    server.until(|_| list_deliveries().len() >= 2);
    let deliveries = list_deliveries();
    assert_eq!([0, 1].map(|index| deliveries[index].headers["webhook-id"] == failed_id), [true, false]);
    for (delivery, status) in deliveries.iter().zip(["waiting", "done"]) {
        let kind = format!("run.{status}");
        assert_eq!(
            delivery.body_json::<Value>().unwrap(),
            json!({"type": kind, "thread": "t", "status": status})
        );
        let headers: Map<_, _> = delivery
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect();
        let arguments = [SECRET, str::from_utf8(&delivery.body).unwrap(), &json!(headers).to_string()];
        assert_eq!(succeed(python("verify_webhook.py").args(arguments)).trim(), kind);
    }
}

#[test]
fn a_short_secret_is_refused() {
    let desk = Desk::support([]);
    let mut command = desk.command("serve team.yaml --port 0 --webhook http://127.0.0.1:1/hook");
    assert_has(&finish(command.env("CONSORT_WEBHOOK_SECRET", "whsec_c2hvcnQ="), "", 2).err, &["24 bytes"]);
}
