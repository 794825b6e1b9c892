//! Workers through shutdowns, freezes, crashes and an outage of Temporal.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::cluster::Cluster;
use crate::process::Service;
use crate::support::{Desk, assert_has, hangs, says};

fn start_client(cluster: &Cluster, desk: &Desk) -> Service {
    Service::start(&mut desk.command(&cluster.with("run team.yaml Refund --thread t")), cluster.temporal.port)
}

#[test]
fn a_tool_finishes_through_an_outage_of_temporal_and_a_sigterm() {
    let (cluster, desk) = (Cluster::start(), Desk::support([]));
    desk.write("hold", "");
    let mut worker = cluster.worker(&desk, "team.yaml --grace 20s");
    let mut client = start_client(&cluster, &desk);
    worker.until(|_| !desk.tool_calls().is_empty());
    cluster.temporal.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(12));
    cluster.temporal.signal(Signal::CONT);
    std::thread::sleep(Duration::from_secs(3));

    let _next_worker = cluster.worker(&desk, "team.yaml");
    worker.signal(Signal::TERM);
    std::thread::sleep(Duration::from_millis(500));
    std::fs::remove_file(desk.path("hold")).unwrap();
    assert!(client.child.wait().unwrap().success(), "{}", client.output());
    assert_eq!((worker.child.wait().unwrap().code(), desk.tool_calls().len()), (Some(0), 1));
}

#[test]
fn a_frozen_workers_run_is_taken_over_when_its_lease_expires() {
    let cluster = Cluster::start();
    let desk =
        Desk::scripted("agents: {clerk: {model: openai/clerk}}", [("clerk", vec![hangs(), says("Done.")])]);
    let mut frozen_worker = cluster.worker(&desk, "team.yaml");
    let mut client = start_client(&cluster, &desk);
    frozen_worker.until(|_| desk.requests().len() == 1);
    let mut next_worker = cluster.worker(&desk, "team.yaml");
    frozen_worker.signal(Signal::STOP);
    let start_time = Instant::now();
    next_worker.until(|_| desk.requests().len() == 2);
    println!("the takeover took {:?}", start_time.elapsed());
    assert!(client.child.wait().unwrap().success(), "{}", client.output());
}

#[test]
fn a_run_that_kills_each_worker_ends_as_failed() {
    let (cluster, desk) =
        (Cluster::start(), Desk::new("agents: {clerk: {model: openai/clerk}}", |_| hangs()));
    let mut client = start_client(&cluster, &desk);
    for attempt_count in 1..=5 {
        cluster.worker(&desk, "team.yaml").until(|_| desk.requests().len() == attempt_count);
    }
    let _worker = cluster.worker(&desk, "team.yaml");
    assert_eq!(client.child.wait().unwrap().code(), Some(1));
    assert_has(&client.output(), &["its process ended 5 times"]);
}

#[test]
fn an_https_address_begins_a_tls_handshake() {
    use std::io::Read;

    let (desk, listener) = (Desk::support([]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let line = format!("run team.yaml Hi --temporal https://{}", listener.local_addr().unwrap());
    let (_client, mut record_header) =
        (crate::support::Running(desk.command(&line).spawn().unwrap()), [0; 2]);
    listener.accept().unwrap().0.read_exact(&mut record_header).unwrap();
    assert_eq!(record_header, [0x16, 0x03]);
}
