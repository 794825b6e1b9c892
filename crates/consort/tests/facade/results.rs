use std::net::Ipv4Addr;

use consort::llm::ErrorKind;

use crate::support::*;

#[data]
struct Host {
    address: Ipv4Addr,
}

/// The first reply meets the schema, because `format` is not asserted.
const HOST_REPLIES: [&str; 2] = [r#"{"address": "localhost"}"#, r#"{"address": "10.0.0.1"}"#];

#[tokio::test]
async fn output_that_is_not_the_rust_type_is_requested_again() {
    let agent =
        LlmAgent::new("admin", ScriptedModel::new(HOST_REPLIES)).output_type::<Host>().build().unwrap();
    let completion = Runner::new(agent).run("Which host?").await.unwrap().into_result().unwrap();
    assert_eq!(completion.parse_output::<Host>().unwrap().address, Ipv4Addr::new(10, 0, 0, 1));
    assert!(completion.parse_output::<u8>().unwrap_err().has_code(ErrorKind::BadOutput));
}

#[tokio::test]
async fn a_decision_that_is_not_the_rust_type_is_requested_again() {
    let admin = build_agent("admin", &ScriptedModel::new(HOST_REPLIES));
    let agent = from_fn("outer", move |_, mut cx| {
        let (admin, schema) = (admin.clone(), Schema::unchecked(json!({"type": "object"})));
        async move { Ok(admin.decide::<Host>("Go", "Which host?", schema, &mut cx).await?.address.to_string()) }
    });
    assert_eq!(Runner::new(agent).run("Go").await.unwrap().into_result().unwrap().get_text(), "10.0.0.1");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_down_is_an_error() {
    // A port that this test has bound and does not listen on.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let settings =
        consort::models::Settings::default().base_url(format!("http://{}", socket.local_addr().unwrap()));
    let model = ModelBuilder::new("ollama/qwen3:8b").settings(settings).build().unwrap();
    let report = Runner::new(LlmAgent::new("clerk", model).build().unwrap()).run("Hi").await.unwrap();
    assert!(report.has_error_code(ErrorKind::Transient));
    assert!(matches!(report.into_result(), Err(RunFailure::Stopped { status: Status::Failed, .. })));
}

#[tokio::test]
async fn a_handoff_that_stops_on_a_bare_transfer_is_not_done() {
    let triage = build_agent(
        "triage",
        &ScriptedModel::new([Scripted::call("transfer_to_billing", json!({"reason": "A charge."}))]),
    );
    let members = [triage, build_agent("billing", &ScriptedModel::new(["Refunded."]))];
    let create_team = || Handoff::new("team", members.clone());
    let store = consort::core::store::MemoryStore::default();
    let create_runner = |team: Handoff| Runner::new(team.build().unwrap()).store(store.clone()).thread("t1");

    let report =
        create_runner(create_team().stop_when(StopWhen::max_messages(1))).run("Refund").await.unwrap();
    assert_eq!((report.status, &*report.stop_reason), (Status::Limit, "max_messages"));
    let completion = create_runner(create_team()).resume().await.unwrap().into_result().unwrap();
    assert_eq!((completion.get_text(), completion.handoffs.len()), ("Refunded.", 1));
}

#[test]
fn a_router_with_tools_is_refused() {
    let member = build_agent("member", &create_echo_model());
    let desk =
        LlmAgent::new("desk", create_echo_model()).tool(AgentTool::new(member.clone())).build().unwrap();
    let error = Router::new("team", [member]).by_agent(desk).build().unwrap_err();
    assert!(error.to_string().contains("its router `desk` has tools"), "{error}");
}
