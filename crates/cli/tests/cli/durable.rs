use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

#[test]
fn a_kill_repeats_only_the_call_in_flight() {
    let desk = Desk::support([hangs()]);
    let running = desk.run_until(|desk| desk.requests().len() == 3);
    assert_eq!(desk.json("run team.yaml Again --thread t", 1)["stop_reason"], "busy");
    assert_has(&desk.cli("threads rm t", 1).err, &["busy"]);
    assert_eq!(desk.json("threads list", 0)[0]["status"], "running");
    drop(running);

    assert_eq!(desk.json("threads list", 0)[0]["status"], "interrupted");
    let result = desk.json("resume", 0);
    assert_eq!(
        (speakers(&result), &result["output"], &result["usage"]["calls"]),
        ("triage billing".into(), &json!("Done."), &json!(3))
    );
    assert_eq!((&*desk.order(), desk.tool_calls().len()), ("triage billing billing billing", 1));
}

#[test]
fn a_resume_outwaits_an_owner_that_is_about_to_go() {
    let desk = Desk::support([hangs()]);
    let running = desk.run_until(|desk| desk.requests().len() == 3);
    let killer = std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        drop(running);
    });
    assert_eq!(desk.json("resume t", 0)["output"], "Done.");
    killer.join().unwrap();
}

#[test]
fn a_tool_that_a_kill_left_in_doubt_is_not_run_again_unasked() {
    let desk = Desk::support([]);
    desk.write("hold", "");
    drop(desk.run_until(|desk| !desk.tool_calls().is_empty()));
    fs::remove_file(desk.path("hold")).unwrap();
    assert_has(&desk.cli("resume t", 3).err, &["may have taken effect", "consort resume t --answer VALUE"]);
    desk.cli("resume t --answer 'result: paid=yes'", 0);
    assert_eq!(
        (desk.tool_calls().len(), &desk.requests()[2]["messages"][3]["content"]),
        (1, &json!("paid=yes"))
    );
}

#[test]
fn a_signal_ends_the_running_tool_and_leaves_the_run_resumable() {
    for signal in [Signal::INT, Signal::TERM] {
        let desk = Desk::support([]);
        desk.edit_team("echo refunded", "touch outlived");
        desk.write("hold", "");
        let mut running = desk.run_until(|desk| !desk.tool_calls().is_empty());
        kill_process(Pid::from_child(&running.0), signal).unwrap();
        assert_eq!(running.0.wait().unwrap().code(), Some(130));
        fs::remove_file(desk.path("hold")).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert!(!desk.path("outlived").exists());
        assert_eq!(desk.json("resume t", 3)["waiting"][0]["kind"], "in_doubt");
    }
}

#[test]
fn an_approval_outlives_its_process_and_a_wrong_answer() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    let waiting = desk.json("run team.yaml Hi --thread t", 3)["waiting"].clone();
    for refused in [
        "run team.yaml Hello --thread t",
        "resume t --answer perhaps",
        "resume t --answer 0123456789ab=approve",
    ] {
        desk.cli(refused, 2);
    }
    assert_eq!(desk.json("resume t", 3)["waiting"], waiting);
    desk.cli(&format!("resume t --answer {}=approve", waiting[0]["id"].as_str().unwrap()), 0);
    desk.cli("resume t --answer approve", 2);
    assert_eq!((desk.tool_calls().len(), desk.requests().len()), (1, 3));
}

#[test]
fn a_limit_can_be_raised_but_a_pending_member_cannot_be_removed() {
    let desk = Desk::support([]);
    desk.edit_team("agents:\n", "budget: {calls: 1}\nagents:\n");
    assert_eq!(desk.json("run team.yaml Hi --thread t", 4)["stop_reason"], "budget_calls");
    desk.write("renamed.yaml", SUPPORT.replace("billing", "desk"));
    assert_has(
        &desk.cli("resume t --team renamed.yaml", 2).err,
        &["agent `team/billing` is gone", "abandon"],
    );
    fs::rename(desk.path("team.yaml"), desk.path("moved.yaml")).unwrap();
    assert_has(&desk.cli("resume t", 2).err, &["is gone; give --team"]);
    desk.cli("resume t --team moved.yaml", 4);
    desk.write("moved.yaml", SUPPORT);
    assert_eq!((&*desk.cli("resume t", 0).out, &*desk.order()), ("Done.\n", "triage billing billing"));
}

#[test]
fn an_abandoned_run_is_over_and_its_thread_goes_on() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    desk.cli("run team.yaml Hi --thread t", 3);
    let result = desk.json("resume t --abandon", 0);
    assert_eq!(
        json!([result["status"], result["stop_reason"], result["waiting"]]),
        json!(["cancelled", "abandoned", []])
    );
    desk.cli("resume t --answer approve", 2);
    assert_eq!(
        (speakers(&desk.json("run team.yaml Again --thread t", 0)), desk.tool_calls().len()),
        ("billing".into(), 0)
    );
}

#[test]
fn replay_calls_nothing_and_shows_the_request_that_changed() {
    let desk = Desk::support([]);
    for task in ["Hi", "Thanks"] {
        desk.cli(&format!("run team.yaml {task} --thread t"), 0);
    }
    desk.cli("replay t", 0);
    desk.edit_team("Be kind.", "Be terse.");
    assert_has(&desk.cli("replay t", 1).out, &["run 1", "triage/model", "Be terse."]);
    assert_eq!((desk.requests().len(), desk.tool_calls().len()), (4, 1));
}
