//! The delay that `consort serve` adds to the first token of an agent with a tool, in each protocol.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use reqwest::Client;
use serde_json::{Value, json};

use crate::desk::Desk;
use crate::serve::Served;
use crate::table;

const MODEL_DELAY: Duration = Duration::from_millis(200);
const CLIENT_COUNT: u32 = 100;
const TURN_COUNT: usize = 10;
const TASK: &str = "Refund order A1.";
/// The agent writes a sentence, calls its tool, and then answers.
const TEAM: &str = "model: openai/narrator\ntools: {refund: {command: [echo, Refunded.]}}\nagents: {billing: {tools: [refund]}}";

/// From the id of a conversation to the body of its request.
type CreateBody = dyn Fn(&str) -> Value;

pub(crate) async fn measure_first_tokens() -> Result<()> {
    let desk = Desk::new(MODEL_DELAY)?;
    desk.write("team.yaml", TEAM)?;
    let server = Served::start(&desk).await?;
    let create_chat =
        |_: &str| json!({"model": "team", "stream": true, "messages": [{"role": "user", "content": TASK}]});
    let create_ag_ui = |id: &str| json!({"threadId": id, "runId": id, "messages": [{"id": id, "role": "user", "content": TASK}]});
    let create_a2a = |id: &str| {
        let message = json!({"messageId": id, "role": "ROLE_USER", "parts": [{"text": TASK}]});
        json!({"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message}})
    };
    let direct_ms =
        measure_median_ms(&format!("{}/chat/completions", desk.mock.url), &create_chat, "five days").await?;
    let protocols: [(_, _, &CreateBody, _); 3] = [
        ("chat", "/v1/chat/completions", &create_chat, "[DONE]"),
        ("AG-UI", "/ag-ui/team", &create_ag_ui, "RUN_FINISHED"),
        ("A2A", "/a2a/team", &create_a2a, "TASK_STATE_COMPLETED"),
    ];
    for (name, path, create_body, end_marker) in protocols {
        let added_ms =
            measure_median_ms(&server.url.replace("/v1", path), create_body, end_marker).await? - direct_ms;
        table::row(
            format!("`protocols`: added to the median first token of {name}, with 100 clients"),
            format!("{added_ms:.1} ms"),
            "",
        );
    }
    Ok(())
}

/// The clients' starts are spread over one conversation, and each sends its next message when it has an answer.
async fn measure_median_ms(url: &str, create_body: &CreateBody, end_marker: &str) -> Result<f64> {
    let client = Client::new();
    let run_client = async |number: u32| {
        tokio::time::sleep(MODEL_DELAY * 2 * number / CLIENT_COUNT).await;
        let mut delays = Vec::new();
        for turn in 0..TURN_COUNT {
            let (body, mut received, mut delay) =
                (create_body(&format!("{number}-{turn}")), String::new(), None);
            let start_time = Instant::now();
            let mut response = client.post(url).json(&body).send().await?.error_for_status()?;
            while let Some(chunk) = response.chunk().await? {
                received += &String::from_utf8_lossy(&chunk);
                delay = delay
                    .or(received.contains("Order ").then(|| start_time.elapsed().as_secs_f64() * 1000.0));
            }
            delays.push(
                delay
                    .filter(|_| received.contains(end_marker))
                    .with_context(|| format!("the answer is incomplete: {received}"))?,
            );
        }
        anyhow::Ok(delays)
    };
    Ok(table::median(try_join_all((0..CLIENT_COUNT).map(run_client)).await?.concat()))
}
