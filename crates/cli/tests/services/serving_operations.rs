//! Logs, reloads and the store's file, with a real server process.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::process::Service;
use crate::serving::serve;
use crate::support::{Desk, assert_has, says};

fn send_message(desk: &Desk, server: &Service, text: &str) -> u16 {
    let body = json!({"model": "team", "messages": [{"role": "user", "content": text}]});
    let request =
        reqwest::Client::new().post(server.url("/v1/chat/completions")).bearer_auth("letmein").json(&body);
    desk.runtime.block_on(async { request.send().await }).unwrap().status().as_u16()
}

#[test]
fn sighup_reloads_valid_files_and_the_log_has_no_message_text() {
    let desk = Desk::new("agents: {clerk: {model: openai/first}}", |_| says("Private reply."));
    let mut server = serve(&desk, "--log json");
    for (from, to, event) in [("first", "second", r#""reloaded""#), ("model", "modle", "reload_failed")] {
        assert_eq!(send_message(&desk, &server, "Private task."), 200);
        desk.edit_team(from, to);
        server.signal(Signal::HUP);
        server.until(|output| output.contains(event));
    }
    assert_eq!((send_message(&desk, &server, "Private task."), &*desk.order()), (200, "first second second"));
    server.until(|output| output.matches("run_stopped").count() == 3);
    let record: Value = serde_json::from_str(server.output().lines().last().unwrap()).unwrap();
    assert_eq!(
        json!([record["team"], record["status"], record["tokens"], record["usd"]]),
        json!(["team", "done", 110, null])
    );
    assert!(!server.output().contains("Private"));
}

#[test]
fn a_store_that_is_moved_while_it_is_served_is_refused_by_both_paths() {
    let desk = Desk::new("agents: {clerk: {model: openai/clerk}}", |_| says("Done."));
    let server = serve(&desk, "");
    assert_eq!(send_message(&desk, &server, "Hi"), 200);
    std::fs::rename(desk.path("threads.db"), desk.path("moved.db")).unwrap();
    assert_eq!(send_message(&desk, &server, "Hi"), 500);
    assert_eq!(desk.runtime.block_on(reqwest::get(server.url("/health"))).unwrap().status(), 503);
    assert_has(&desk.cli("threads list --db moved.db", 2).err, &["another path"]);
    std::fs::rename(desk.path("moved.db"), desk.path("threads.db")).unwrap();
    assert_eq!(desk.json("threads list", 0).as_array().unwrap().len(), 1);
}

#[test]
fn a_move_skips_a_busy_thread_and_moves_the_others() {
    let desk = Desk::support([says("Done."), crate::support::hangs()]);
    desk.cli("run team.yaml Hi --thread idle", 0);
    let _running = desk.run_until(|desk| desk.requests().len() == 5);
    let output = desk.cli("threads move --to other.db", 1);
    assert_eq!((&*output.out, output.err.contains("skipped thread `t`")), ("idle\n", true));
    assert_has(&desk.cli("run team.yaml Hi --thread idle", 1).err, &["moved to another store"]);
    assert_has(&desk.cli("threads move idle t --to other.db", 1).err, &["skipped thread `t`"]);
    assert_has(&desk.cli("threads show idle", 2).err, &["moved to another store"]);
    desk.cli("threads move idle --db other.db --to threads.db", 0);
    assert_eq!(desk.json("threads queue idle", 0), json!([]));
}
