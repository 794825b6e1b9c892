//! What AG-UI and A2A refuse. The services tests drive both with their official clients.

use consort_a2a::RemoteAgent;
use consort_agent::{Responder, Runner, Status};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::user_questions::create_refund_agent;
use crate::{Served, expect};

fn create_ag_ui_request(served: &Served, run_id: &str, text: &str, resume: Value) -> RequestBuilder {
    let body = json!({"threadId": "t", "runId": run_id, "messages": [{"id": "m", "role": "user", "content": text}], "resume": resume});
    served.client.post(format!("{}/ag-ui/team", served.url)).json(&body)
}

async fn read_events(request: RequestBuilder) -> Vec<Value> {
    let body = request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    body.lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap())
        .collect()
}

async fn post_a2a(served: &Served, body: String) -> Value {
    served
        .client
        .post(format!("{}/a2a/team", served.url))
        .body(body)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

async fn call_a2a(served: &Served, method: &str, parameters: Value) -> Value {
    post_a2a(served, json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).to_string())
        .await
}

fn create_a2a_message(id: &str, text: &str, task_id: &Value) -> Value {
    json!({"message": {"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}], "contextId": "t", "taskId": task_id}})
}

#[tokio::test]
async fn no_protocol_shows_or_answers_an_operators_question() {
    let served = Served::of(create_refund_agent(Responder::Operator, 1)).await;
    let task = call_a2a(&served, "SendMessage", create_a2a_message("1", "Refund", &Value::Null)).await["result"]["task"].take();
    assert_eq!(task["status"]["state"], "TASK_STATE_INPUT_REQUIRED");
    assert!(!task.to_string().contains("refund"), "{task}");
    let before = served.until("t", &["waiting"]).await;
    let question_id = &before["runs"][0]["result"]["waiting"][0]["id"];

    expect(served.chat("yes").header("x-consort-thread", "t"), 409).await;
    for task_id in [&task["id"], &Value::Null] {
        assert_eq!(
            call_a2a(&served, "SendMessage", create_a2a_message("2", "yes", task_id)).await["error"]["code"],
            -32004
        );
    }
    assert_eq!(call_a2a(&served, "CancelTask", json!({"id": task["id"]})).await["error"]["code"], -32002);
    for (status, code) in [("resolved", 400), ("cancelled", 409)] {
        let resume = json!([{"interruptId": question_id, "status": status, "payload": {"approved": true}}]);
        expect(create_ag_ui_request(&served, "r", "yes", resume), code).await;
    }
    assert_eq!(served.until("t", &["waiting"]).await["version"], before["version"]);
}

#[tokio::test]
async fn an_interrupt_takes_no_edited_arguments_and_a_cancel_passes_on_a_new_message() {
    let served = Served::of(create_refund_agent(Responder::User, 1)).await;
    let events = read_events(create_ag_ui_request(&served, "1", "Refund", Value::Null)).await;
    let id = &events.last().unwrap()["outcome"]["interrupts"][0]["id"];
    for payload in [
        json!({"order": 9}),
        json!({"approved": true, "editedArgs": {"order": 9}}),
        json!({"approved": "yes"}),
        Value::Null,
    ] {
        let resume = json!([{"interruptId": id, "status": "resolved", "payload": payload}]);
        expect(create_ag_ui_request(&served, "2", "Refund", resume), 400).await;
    }
    let events = read_events(create_ag_ui_request(
        &served,
        "2",
        "yes",
        json!([{"interruptId": id, "status": "cancelled"}]),
    ))
    .await;
    let text: String = events
        .iter()
        .filter(|event| event["type"] == "TEXT_MESSAGE_CONTENT")
        .filter_map(|event| event["delta"].as_str())
        .collect();
    assert_eq!(text, "Error: a person rejected this call: the user cancelled it\n\n[The user wrote: yes]");
}

#[tokio::test]
async fn malformed_requests_get_their_protocols_error_and_start_nothing() {
    let served = Served::of(create_refund_agent(Responder::User, 1)).await;
    for (body, code) in
        [("{", -32700), ("[]", -32600), ("7", -32600), (r#"{"id": 1, "method": "GetTask"}"#, -32600)]
    {
        assert_eq!(post_a2a(&served, body.to_owned()).await["error"]["code"], code, "{body}");
    }
    let create_message = |role, part| json!({"message": {"messageId": "1", "role": role, "parts": [part]}});
    for (method, parameters, code) in [
        ("message/send", json!({}), -32601),
        ("SendMessage", json!({}), -32602),
        ("SendMessage", create_message("ROLE_AGENT", json!({"text": "Hi"})), -32602),
        ("SendMessage", create_message("ROLE_USER", json!({"text": " "})), -32602),
        (
            "SendStreamingMessage",
            create_message("ROLE_USER", json!({"url": "http://127.0.0.1:1/a.png"})),
            -32005,
        ),
        ("SendMessage", create_a2a_message("1", "Hi", &json!("missing.t")), -32001),
        ("GetTask", json!({"id": "a.\u{0}"}), -32001),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
    ] {
        assert_eq!(call_a2a(&served, method, parameters).await["error"]["code"], code, "{method}");
    }
    let messages = json!([{"id": "m", "role": "user", "content": "Hi"}]);
    for body in [
        json!({"runId": "r", "messages": messages}),
        json!({"threadId": "t", "runId": "r", "messages": []}),
        json!({"threadId": "t", "runId": "r", "messages": [7]}),
        json!({"threadId": "t", "runId": "r", "messages": [{"role": "tool", "toolCallId": "c", "content": "x"}]}),
        json!({"threadId": "t", "runId": "r", "messages": messages, "tools": [{"name": "a"}, {"name": "a"}]}),
        json!({"threadId": "t", "runId": "r", "messages": messages, "resume": [{"interruptId": "x", "status": "resolved"}]}),
    ] {
        expect(served.client.post(format!("{}/ag-ui/team", served.url)).json(&body), 400).await;
    }
    assert_eq!(expect(served.get("threads"), 200).await, json!([]));
}

#[tokio::test]
async fn a_card_has_no_instructions_and_a_remote_member_relays_the_users_approval() {
    let served = Served::of(create_refund_agent(Responder::User, 1)).await;
    let url = format!("{}/a2a/team", served.url);
    let card = expect(served.client.get(format!("{url}/.well-known/agent-card.json")), 200).await;
    assert_eq!(
        (&card["supportedInterfaces"][0]["url"], card.to_string().contains("secretive")),
        (&json!(url), false)
    );

    let missing = expect(served.client.get(format!("{url}2/.well-known/agent-card.json")), 404).await;
    assert_eq!(missing["error"]["message"], "there is no team `team2`");

    let runner = Runner::new(RemoteAgent::new("partner", &url).build().unwrap())
        .store(consort_core::store::MemoryStore::default())
        .thread("outer");
    assert_eq!(runner.run("Refund").await.unwrap().status, Status::Waiting);
    assert_eq!(runner.answer([consort_agent::Answer::new("yes")]).await.unwrap().output.unwrap(), "refunded");
}
