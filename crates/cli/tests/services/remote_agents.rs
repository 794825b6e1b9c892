//! An agent on the official A2A server, as a member of a team.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::process::{Service, free_port, python};
use crate::support::{Desk, assert_has, says};

const MODES: [&str; 2] = ["streaming", "polling"];

fn start_partner(mode: &str) -> (Desk, Service) {
    let port = free_port();
    let desk =
        Desk::new(&format!("agents: {{partner: {{a2a: 'http://127.0.0.1:{port}'}}}}"), |_| says("Unused."));
    let partner = restart_partner(&desk, port, mode);
    (desk, partner)
}

fn restart_partner(desk: &Desk, port: u16, mode: &str) -> Service {
    Service::start(python("a2a_server.py").args([&port.to_string(), mode]).current_dir(desk.path("")), port)
}

fn list_received_texts(desk: &Desk) -> Vec<String> {
    desk.tool_calls().iter().map(|call| call.split(' ').next().unwrap().to_owned()).collect()
}

fn has_accepted_task(desk: &Desk) -> bool {
    !desk.tool_calls().is_empty() && desk.stored().contains("accepted")
}

#[test]
fn it_streams_asks_and_keeps_its_context() {
    for mode in MODES {
        let (desk, _partner) = start_partner(mode);
        let events = desk.cli("run team.yaml Hello --thread t --events", 0).out;
        assert_eq!(events.contains(r#""text":"Got ""#), mode == "streaming", "{events}");
        let waiting = &desk.json("run team.yaml Ask --thread t", 3)["waiting"][0];
        assert_eq!([&waiting["prompt"], &waiting["responder"]], ["Which order?", "user"]);
        assert_eq!(desk.json("resume t --answer A1", 0)["output"], "Got A1");

        let calls = desk.tool_calls();
        let context_id = calls[0].split_once(' ').unwrap().1;
        assert_eq!(calls, ["Hello", "Ask", "A1"].map(|text| format!("{text} {context_id}")));
        desk.cli("replay t", 0);
    }
}

#[test]
fn a_killed_run_waits_for_the_same_task() {
    for mode in MODES {
        let (desk, _partner) = start_partner(mode);
        desk.write("hold", "");
        drop(desk.run_until(has_accepted_task));
        fs::remove_file(desk.path("hold")).unwrap();
        assert_eq!(desk.json("resume t", 0)["output"], "Got Refund");
        assert_eq!(list_received_texts(&desk), ["Refund"]);
    }
}

#[test]
fn a_cancel_reaches_the_task() {
    let (desk, _partner) = start_partner("streaming");
    desk.write("hold", "");
    let mut running = desk.run_until(has_accepted_task);
    kill_process(Pid::from_child(&running.0), Signal::INT).unwrap();
    running.0.wait().unwrap();
    assert_eq!(list_received_texts(&desk), ["Refund", "cancel"]);
    assert_has(&desk.cli("resume t", 1).err, &["was cancelled"]);
}

#[test]
fn a_task_that_its_server_lost_is_sent_again_only_by_an_operator() {
    let (desk, partner) = start_partner("streaming");
    desk.write("hold", "");
    let (mut running, port) = (desk.run_until(has_accepted_task), partner.port);
    drop(partner);
    fs::remove_file(desk.path("hold")).unwrap();
    let _partner = restart_partner(&desk, port, "streaming");
    assert_eq!(running.0.wait().unwrap().code(), Some(1));
    assert_eq!(desk.json("resume t", 3)["waiting"][0]["kind"], "in_doubt");
    assert_eq!(list_received_texts(&desk), ["Refund"]);
    assert_eq!(desk.json("resume t --answer retry", 0)["output"], "Got Refund");
}

#[test]
fn a_message_that_was_never_sent_is_sent_on_resume() {
    let (desk, partner) = start_partner("polling");
    let port = partner.port;
    drop(partner);
    assert_has(&desk.cli("run team.yaml Hello --thread t", 1).err, &["remote agent", &port.to_string()]);
    let _partner = restart_partner(&desk, port, "polling");
    assert_eq!(desk.json("resume t", 0)["output"], "Got Hello");
}
