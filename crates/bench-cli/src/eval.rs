//! `consort eval`: its own cost, and how near it comes to the time that its model calls alone would take.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::desk::{Desk, Timed};
use crate::table;

const DELAY: Duration = Duration::from_millis(50);
const CONCURRENCY: u32 = 100;

pub(crate) async fn concurrent_trials() -> Result<()> {
    let desk = Desk::new(DELAY)?;
    let scenario = |number| json!({"name": format!("s{number}"), "persona": "A customer.", "goals": ["Get a refund"], "initial_message": "It broke."});
    desk.write(
        "team.yaml",
        "model: openai/agent\nagents: {triage: {}, billing: {}}\nteam: {agents: [triage, billing]}",
    )?;
    let suite = json!({
        "team": "team.yaml", "user_model": "openai/user", "judge_model": "openai/judge", "trials": 4, "max_turns": 5,
        "concurrency": CONCURRENCY, "scenarios": (0..250).map(scenario).collect::<Vec<_>>(),
    });
    desk.write("suite.yaml", suite)?;
    let ran = evaluate(&desk, 1000).await?;
    let ideal = desk.mock.calls() as f64 * DELAY.as_secs_f64() / f64::from(CONCURRENCY);
    table::row(
        "`trials`: 1,000 of five turns, 100 at once",
        table::time(ran.seconds),
        format!("their calls alone: {}", table::time(ideal)),
    );
    Ok(())
}

/// One-turn cases, each with a check of its text.
pub(crate) async fn cases(desk: &Desk, count: usize) -> Result<Timed> {
    let rows: Vec<_> = (0..count).map(|number| format!("Where is order {number}?,five days\n")).collect();
    desk.write("cases.csv", format!("input,contains\n{}", rows.concat()))?;
    desk.write("team.yaml", "agents: {clerk: {model: openai/agent}}")?;
    desk.write(
        "suite.yaml",
        json!({"team": "team.yaml", "cases": "cases.csv", "trials": 1, "concurrency": CONCURRENCY}),
    )?;
    evaluate(desk, count).await
}

/// The cases of [`cases`], replayed from a cassette into a new directory.
pub(crate) async fn replay_cases(desk: &Desk, count: usize) -> Result<Timed> {
    cases(desk, count).await?;
    desk.timed("eval suite.yaml --out recorded --cassette tape --db recorded.db").await?;
    let call_count = desk.mock.calls();
    let replay = desk
        .timed("eval suite.yaml --out replayed --cassette tape --record-mode none --db replayed.db --json")
        .await?;
    ensure!(
        replay.json()?["passed"] == count && desk.mock.calls() == call_count,
        "not every trial was replayed: {}",
        replay.output
    );
    Ok(replay)
}

/// Support conversations of about 10 KB, each with eight turns and six tool calls.
pub(crate) async fn check_transcripts(desk: &Desk, count: usize) -> Result<Timed> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut create_text =
        |word_count: usize| (0..word_count).map(|_| format!("w{:x} ", rng.u16(..4000))).collect::<String>();
    let mut file = BufWriter::new(File::create(desk.path("log.jsonl"))?);
    for id in 0..count {
        let mut messages = Vec::new();
        for turn in 0..8 {
            messages.push(json!({"role": "user", "content": create_text(20)}));
            if turn >= 2 {
                let function = json!({"name": "look_up", "arguments": json!({"order": id, "detail": create_text(4)}).to_string()});
                messages.push(json!({"role": "assistant", "content": null, "tool_calls": [{"id": turn, "function": function}]}));
                messages.push(json!({"role": "tool", "tool_call_id": turn, "content": create_text(160)}));
            }
            messages.push(json!({"role": "assistant", "content": create_text(60) + "That’s all."}));
        }
        writeln!(file, "{}", json!({"id": id, "messages": messages, "label": true}))?;
    }
    file.flush()?;
    let expect =
        json!({"tools": "look_up", "not_tools": "refund", "contains": "that's all", "not_contains": "sorry"});
    desk.write("suite.yaml", json!({"transcripts": "log.jsonl", "expect": expect}))?;
    evaluate(desk, count).await
}

async fn evaluate(desk: &Desk, trials: usize) -> Result<Timed> {
    let ran = desk.timed("eval suite.yaml --out out --json").await?;
    ensure!(ran.json()?["passed"] == trials, "not every trial passed: {}", ran.output);
    Ok(ran)
}
