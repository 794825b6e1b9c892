//! What a release stored opens in every later one. The fixtures never change.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::stored_features;
use crate::support::*;

/// Each pattern's keys, and how many model calls it makes.
const PATTERNS: [(&str, &str, u64); 13] = [
    ("handoff", "agents: [a, b], connections: {a: [b]}", 3),
    ("swarm", "agents: [a, b], connections: {a: [b]}", 5),
    ("router", "agents: [a, b], router: c", 3),
    ("hierarchy", "root: {agent: a, children: [{agent: b, tags: [go]}]}", 2),
    ("sequence", "agents: [a, {name: inner, pattern: sequence, agents: [b, c]}]", 6),
    ("round_robin", "agents: [a, b], max_turns: 2", 4),
    ("random", "agents: [a, b], seed: 1", 2),
    ("manual", "agents: [a, b], max_turns: 1", 2),
    ("blackboard", "agents: [a, b], max_rounds: 1", 4),
    ("supervisor", "agents: [a, b], supervisor: c", 4),
    ("parallel", "agents: [a, b], concurrency: 1", 4),
    ("ensemble", "agents: [a, b], merge: {agent: c}", 6),
    ("map_reduce", "agents: [a], mapper: b, reducer: c, concurrency: 1", 7),
];
const FILES: [&str; 3] = ["threads.db", "handoff.thread", "out/results.jsonl"];

/// An agent calls the last tool that it has, and then answers.
fn desk() -> Desk {
    Desk::new("", |body| {
        let fields = &body["response_format"]["json_schema"]["schema"]["properties"];
        let has_called = body["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
        let choices = json!({
            "agent": "b", "next": "b", "share": true, "subtasks": ["One.", "Two."], "message": "", "done": true,
            "verdict_summary": "Fine.", "goal_completion": 1, "helpfulness": 4, "accuracy": 3, "empathy": 4, "efficiency": 4,
        });
        match (fields.as_object(), body["tools"].as_array().and_then(|tools| tools.last())) {
            (Some(fields), _) => {
                says(&Value::from_iter(fields.keys().map(|key| (key, choices[key].clone()))).to_string())
            }
            (_, Some(tool)) if !has_called => {
                calls(tool["function"]["name"].as_str().unwrap(), json!({"task": "Go.", "reason": "why"}))
            }
            _ => says("An answer."),
        }
    })
}

fn write_team(desk: &Desk, pattern: &str, keys: &str, calls: u64) {
    // A router or a mapper cannot have tools. Format 1 ignored them, so its requests are the same.
    let other_agents = match pattern {
        "router" => "b: *a, c: {}",
        "map_reduce" => "b: {}, c: *a",
        _ => "b: *a, c: *a",
    };
    let agents = format!(
        "tools: {{log: {{command: [tee, -a, calls]}}}}\nagents: {{a: &a {{tools: [log]}}, {other_agents}}}"
    );
    desk.write(
        "team.yaml",
        format!(
            "model: openai/m\nbudget: {{calls: {calls}}}\n{agents}\nteam: {{pattern: {pattern}, {keys}}}"
        ),
    );
}

/// Stops each pattern just before its last model call, and evaluates the last.
fn store_everything(desk: &Desk) {
    for (pattern, keys, calls) in PATTERNS {
        write_team(desk, pattern, keys, calls - 1);
        desk.cli(&format!("run team.yaml Go --thread {pattern}"), if pattern == "manual" { 3 } else { 4 });
        if pattern == "manual" {
            desk.cli("resume manual --answer b", 4);
        }
    }
    desk.cli("threads export handoff handoff.thread", 0);
    desk.write("team.yaml", "agents: {a: {model: openai/m}}");
    desk.write(
        "suite.yaml",
        "team: team.yaml\nmodel: openai/m\nscenarios: [{name: n, goals: g, initial_message: Go}]",
    );
    desk.cli("eval suite.yaml --out out --db trials.db", 0);
}

fn assert_it_all_opens(desk: &Desk) {
    let (_, tool_calls) = (desk.take_requests(), desk.tool_calls());
    desk.cli("threads import handoff.thread --to imported", 0);
    let threads = PATTERNS.iter().map(|pattern| (pattern.0, pattern)).chain([("imported", &PATTERNS[0])]);
    for (thread, (pattern, keys, calls)) in threads {
        write_team(desk, pattern, keys, *calls);
        let result = desk.json(&format!("resume {thread} --team team.yaml"), 0);
        assert!(result["output"].as_str().unwrap().ends_with("An answer."), "{result}");
        assert_eq!((&result["usage"]["calls"], desk.take_requests().len()), (&json!(calls), 1), "{thread}");
    }
    assert_eq!(desk.tool_calls(), tool_calls);
    let summary = desk.json("score out", 0);
    assert_eq!((&summary["passed"], &summary["metrics"]["accuracy_avg"]), (&json!(3), &json!(3.0)));
}

/// With `CONSORT_NEW_FIXTURE` set to a folder, this also saves a new format's files there.
#[test]
fn every_pattern_resumes_from_what_this_build_stores() {
    let desk = desk();
    store_everything(&desk);
    if let Some(folder) = std::env::var_os("CONSORT_NEW_FIXTURE") {
        copy_files(&desk.path(""), folder.as_ref());
    }
    assert_it_all_opens(&desk);
}

#[test]
fn every_pattern_resumes_from_format_1() {
    let desk = desk();
    copy_files(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1").as_ref(), &desk.path(""));
    assert_it_all_opens(&desk);
}

/// Unlike `threads.db`, this fixture was written by the released build, so its prompts are today's.
#[test]
fn every_pattern_replays_from_format_1() {
    let desk = desk();
    desk.write("threads.db", include_bytes!("../fixtures/format-1/patterns.db"));
    for (pattern, keys, call_count) in PATTERNS {
        write_team(&desk, pattern, keys, call_count);
        for command in ["replay", "resume", "replay"] {
            desk.cli(&format!("{command} {pattern} --team team.yaml"), 0);
        }
        assert_eq!(desk.take_requests().len(), 1, "{pattern}");
    }
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to.join("out")).unwrap();
    FILES.iter().for_each(|file| _ = fs::copy(from.join(file), to.join(file)).unwrap());
}

#[test]
fn a_conversation_in_format_1_is_shown_and_its_question_answered() {
    let desk = Desk::scripted(SUPPORT, [("billing", vec![says("Done.")])]);
    desk.write("threads.db", include_bytes!("../fixtures/format-1/conversation.db"));
    assert_has(
        &desk.cli("threads show t", 0).out,
        &["user: Refund A1", "billing: Refunded.", "user: And B7", "billing asks"],
    );
    let result = desk.json("resume t --team team.yaml --answer approve", 0);
    assert_eq!((&result["output"], &result["usage"]["calls"]), (&json!("Done."), &json!(2)));
    assert_eq!(
        (&*desk.order(), desk.tool_calls()),
        ("billing", vec![r#"{"order":"B7"} {"customer":"c42"}"#.into()])
    );
    assert_has(&desk.requests()[0].to_string(), &["Reason: better placed", "Refunded."]);
}

/// With `CONSORT_NEW_FIXTURE` set to a directory, this also saves the store there.
#[test]
fn every_agent_feature_resumes_from_what_this_build_stores() {
    let desk = stored_features::create_desk();
    stored_features::store_threads(&desk);
    if let Some(directory) = std::env::var_os("CONSORT_NEW_FIXTURE") {
        fs::copy(desk.path("threads.db"), Path::new(&directory).join("features.db")).unwrap();
    }
    stored_features::assert_threads_resume(&desk, "", 2);
}

#[test]
fn every_agent_feature_resumes_from_format_1() {
    let desk = stored_features::create_desk();
    desk.write("threads.db", fs::read("tests/fixtures/format-1/features.db").unwrap());
    stored_features::assert_threads_resume(&desk, "", 1);
}
