//! Keyed messages sent round-robin to three servers on PostgreSQL, while servers are killed and frozen and the database restarts.
//! `cargo xtask crash --cluster` sets `CONSORT_MESSAGES` to 10,000.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use reqwest::{Client, Method};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::postgres::Database;
use crate::process::{Service, free_port};
use crate::support::{Desk, calls, says};

const TEAM: &str = r#"
tools: {pay: {command: [sh, -c, 'read call; echo "$call" >> calls; echo paid']}}
agents: {clerk: {model: openai/clerk, tools: [pay]}}
"#;
const CLIENT_COUNT: usize = 20;
const MESSAGES_PER_THREAD: usize = 10;
const LEASE_TIMEOUT: Duration = Duration::from_secs(2);

struct Balancer {
    client: Client,
    ports: [u16; 3],
    request_count: AtomicUsize,
    retry_count: AtomicUsize,
}

impl Balancer {
    /// Tries the servers in turn, until one gives a definite response.
    async fn send_request(&self, method: Method, path: &str, body: &Value) -> (u16, Value) {
        let start_time = Instant::now();
        loop {
            let port = self.ports[self.request_count.fetch_add(1, Ordering::SeqCst) % 3];
            let request = self
                .client
                .request(method.clone(), format!("http://127.0.0.1:{port}/api/{path}"))
                .bearer_auth("operator");
            let request = request
                .header("idempotency-key", body["message"].as_str().unwrap_or_default())
                .json(body)
                .timeout(Duration::from_secs(1));
            if let Ok(response) = request.send().await
                && let status @ ..429 = response.status().as_u16()
                && let Ok(body) = response.json().await
            {
                return (status, body);
            }
            assert!(start_time.elapsed() < Duration::from_secs(120), "no server responds to {path}");
            self.retry_count.fetch_add(1, Ordering::SeqCst);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Answers `skip` if a kill has left a call in doubt, and returns the thread's runs.
    async fn read_runs(&self, thread: &str) -> Vec<Value> {
        let runs = self.send_request(Method::GET, &format!("threads/{thread}"), &json!({})).await.1["runs"]
            .as_array()
            .unwrap()
            .clone();
        if let Some(id) = runs.last().unwrap()["result"]["waiting"][0]["id"].as_str() {
            self.send_request(
                Method::POST,
                &format!("threads/{thread}/answers"),
                &json!({"answers": {id: "skip"}}),
            )
            .await;
        }
        runs
    }

    async fn run_conversation(&self, thread: &str) {
        let messages: Vec<_> = (0..MESSAGES_PER_THREAD).map(|index| format!("{thread}-{index}")).collect();
        for message in &messages {
            let body = json!({"team": "team", "thread": thread, "message": message});
            while let (status @ (..=201 | 203..), response) =
                self.send_request(Method::POST, "runs", &body).await
            {
                assert_eq!(response["error"]["code"], "waiting", "{status}: {response}");
                self.read_runs(thread).await;
            }
        }
        let (start_time, expected): (_, Vec<_>) =
            (Instant::now(), messages.iter().map(|message| json!([message, "done"])).collect());
        loop {
            let runs: Vec<_> = self
                .read_runs(thread)
                .await
                .iter()
                .map(|run| json!([run["message"], run["result"]["status"]]))
                .collect();
            if runs == expected {
                return;
            }
            assert!(start_time.elapsed() < Duration::from_secs(120), "{thread} has the runs {}", json!(runs));
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }
}

#[test]
fn no_message_is_lost_repeated_or_reordered_and_no_tool_runs_twice() {
    let message_count: usize = std::env::var("CONSORT_MESSAGES").map_or(600, |count| count.parse().unwrap());
    let desk = Desk::new(TEAM, |body| match body["messages"].as_array().unwrap().last().unwrap() {
        message if message["role"] == "tool" => says("Done."),
        message => calls("pay", json!({"message": message["content"]})),
    });
    let (mut database, ports) = (Database::start(), [(); 3].map(|()| free_port()));
    let options = format!("--db {} --lease-timeout {}s", database.url(), LEASE_TIMEOUT.as_secs());
    let start_server = |port| {
        Service::start(
            desk.command(&format!("serve team.yaml --port {port} {options}"))
                .env("CONSORT_OPERATOR_TOKEN", "operator"),
            port,
        )
    };
    let mut servers = ports.map(start_server);
    let balancer =
        Arc::new(Balancer { client: Client::new(), ports, request_count: 0.into(), retry_count: 0.into() });
    let spawn_client = |client_index| {
        let balancer = balancer.clone();
        desk.runtime.spawn(async move {
            for thread_index in (client_index..message_count / MESSAGES_PER_THREAD).step_by(CLIENT_COUNT) {
                balancer.run_conversation(&format!("t{thread_index}")).await;
            }
        })
    };
    let clients: Vec<_> = (0..CLIENT_COUNT).map(spawn_client).collect();

    let (mut random, mut fault_counts) = (fastrand::Rng::with_seed(18), [0; 3]);
    for fault_kind in [0, 1, 2, 0, 0, 1]
        .into_iter()
        .cycle()
        .take_while(|_| !clients.iter().all(|client| client.is_finished()))
    {
        std::thread::sleep(Duration::from_millis(random.u64(100..1500)));
        let index = random.usize(..3);
        match fault_kind {
            0 => {
                servers[index].signal(Signal::KILL);
                servers[index].child.wait().unwrap();
                servers[index] = start_server(ports[index]);
            }
            1 => {
                servers[index].signal(Signal::STOP);
                std::thread::sleep(LEASE_TIMEOUT * 2);
                servers[index].signal(Signal::CONT);
            }
            _ => database.restart(),
        }
        fault_counts[fault_kind] += 1;
        desk.take_requests();
    }
    clients.into_iter().for_each(|client| desk.runtime.block_on(client).unwrap());

    let payments: Vec<_> = desk.tool_calls().into_iter().filter(|call| !call.is_empty()).collect();
    assert_eq!(payments.iter().collect::<HashSet<_>>().len(), payments.len(), "a tool ran twice");
    assert!(
        payments.len() > message_count * 9 / 10 && !fault_counts.contains(&0),
        "{} payments, {fault_counts:?}",
        payments.len()
    );
    let retry_count = balancer.retry_count.load(Ordering::SeqCst);
    println!(
        "{message_count} messages, {} payments and {retry_count} retries; kills, freezes and database restarts: {fault_counts:?}",
        payments.len()
    );
}
