//! `consort serve` under load: many conversations, the delay that it adds, and a kill.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::{join_all, try_join_all};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::desk::Desk;
use crate::table;

const DELAY: Duration = Duration::from_millis(200);
pub(crate) const TOKEN: &str = "operator";

pub(crate) struct Served {
    child: Child,
    pub(crate) url: String,
    client: Client,
}

impl Served {
    pub(crate) async fn start(desk: &Desk) -> Result<Self> {
        let mut child = desk
            .command("serve team.yaml --port 0")?
            .env("CONSORT_OPERATOR_TOKEN", TOKEN)
            .stderr(Stdio::piped())
            .spawn()?;
        let line = BufReader::new(child.stderr.as_mut().context("no pipe")?)
            .lines()
            .next_line()
            .await?
            .unwrap_or_default();
        let url = line.strip_prefix("models: ").with_context(|| line.clone())?.to_owned();
        Ok(Self { child, url, client: Client::new() })
    }

    /// Returns once the server has accepted the message.
    pub(crate) async fn send(&self, url: &str, thread: &str, text: &str) -> Result<Response> {
        let body = json!({"model": "team", "stream": true, "messages": [{"role": "user", "content": text}]});
        Ok(self
            .client
            .post(format!("{url}/chat/completions"))
            .header("x-consort-thread", thread)
            .json(&body)
            .send()
            .await?
            .error_for_status()?)
    }

    /// The seconds until the answer began.
    async fn converse(&self, url: &str, thread: &str) -> Result<f64> {
        let (started, mut seen, mut first) = (Instant::now(), String::new(), None);
        let mut response = self.send(url, thread, "Where is my refund?").await?;
        while let Some(chunk) = response.chunk().await? {
            seen += &String::from_utf8_lossy(&chunk);
            first = first.or(seen.contains("Order").then(|| started.elapsed().as_secs_f64()));
        }
        first
            .filter(|_| seen.trim_end().ends_with("[DONE]"))
            .with_context(|| format!("no whole answer: {seen}"))
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        Ok(self
            .client
            .get(self.url.replace("/v1", path))
            .bearer_auth(TOKEN)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    pub(crate) fn get_process_id(&self) -> Result<u32> {
        self.child.id().context("it has exited")
    }

    pub(crate) fn peak_megabytes(&self) -> Result<f64> {
        self.child.id().and_then(consort_bench::measure::peak_megabytes).context("it has exited")
    }
}

pub(crate) async fn under_load() -> Result<()> {
    table::row("`serve`: 1,000 streamed conversations of five turns at once", crowd().await?, "");
    table::row("`serve`: added to the median first token, with 100 clients", first_token().await?, "");
    table::row("`serve`: killed under load", killed().await?, "");
    Ok(())
}

fn desk() -> Result<Desk> {
    let desk = Desk::new(DELAY)?;
    desk.write(
        "team.yaml",
        "model: openai/agent\nagents: {triage: {}, billing: {}}\nteam: {agents: [triage, billing]}",
    )?;
    Ok(desk)
}

async fn crowd() -> Result<String> {
    let desk = desk()?;
    let (server, started) = (Served::start(&desk).await?, Instant::now());
    let conversation = async |thread: usize| {
        for _ in 0..5 {
            server.converse(&server.url, &format!("t{thread}")).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..1000).map(conversation)).await?;
    Ok(format!("{:.2} s and {:.0} MB", started.elapsed().as_secs_f64(), server.peak_megabytes()?))
}

async fn first_token() -> Result<String> {
    let desk = desk()?;
    let server = Served::start(&desk).await?;
    // 100 clients, each sending its next message as soon as it has an answer.
    let median = async |url: &str, spacing: Duration| {
        let client = async |number: u32| {
            tokio::time::sleep(spacing * number).await;
            let mut waits = Vec::new();
            for turn in 0..if spacing.is_zero() { 1 } else { 10 } {
                waits.push(server.converse(url, &format!("{spacing:?}-{number}-{turn}")).await?);
            }
            anyhow::Ok(waits)
        };
        anyhow::Ok(table::median(try_join_all((0..100).map(client)).await?.concat()) * 1000.0)
    };
    let added = async |spacing| {
        anyhow::Ok(median(&server.url, spacing).await? - median(&desk.mock.url, spacing).await?)
    };
    let (steady, burst) = (added(DELAY / 100).await?, added(Duration::ZERO).await?);
    Ok(format!("{steady:.1} ms, or {burst:.1} ms if all begin at one instant"))
}

async fn killed() -> Result<String> {
    let desk = desk()?;
    let server = Served::start(&desk).await?;
    let conversation = async |thread: usize| {
        let mut accepted = 0;
        while let Ok(response) =
            server.send(&server.url, &format!("t{thread}"), &format!("Message {accepted}")).await
        {
            accepted += 1;
            drop(response.bytes().await);
        }
        accepted
    };
    let kill = async {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        tokio::process::Command::new("kill")
            .args(["-9", &server.child.id().unwrap_or(u32::MAX).to_string()])
            .status()
            .await
    };
    let (accepted, killing) = tokio::join!(join_all((0..1000).map(conversation)), kill);
    ensure!(killing?.success(), "the server was not killed");
    let (calls, server, started) = (desk.mock.calls(), Served::start(&desk).await?, Instant::now());
    while server.get("/api/threads?status=running").await? != json!([]) {
        ensure!(started.elapsed() < Duration::from_secs(60), "some runs were not resumed");
        tokio::time::sleep(DELAY).await;
    }
    for (thread, accepted) in accepted.iter().enumerate().filter(|(_, accepted)| **accepted > 0) {
        let runs = server.get(&format!("/api/threads/t{thread}")).await?["runs"].take();
        let is_answered = |turn: usize| {
            runs[turn]["message"] == format!("Message {turn}") && runs[turn]["result"]["status"] == "done"
        };
        ensure!((0..*accepted).all(is_answered), "thread t{thread} lost a message: {runs}");
    }
    Ok(format!(
        "lost none of {} accepted messages, and resumed {} runs",
        accepted.iter().sum::<usize>(),
        desk.mock.calls() - calls
    ))
}
