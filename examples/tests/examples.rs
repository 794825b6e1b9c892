//! Runs every example, and checks the manual's files and drawings. The model is a server on loopback
//! that takes the first choice it is offered.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use consort_core::{Answer, Status};
use consort_team::{SuiteFile, TeamFile};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

fn first_choice(schema: &Value) -> Value {
    match (schema["enum"].get(0).or(schema["anyOf"][0]["enum"].get(0)), schema["type"].as_str()) {
        (Some(first), _) => first.clone(),
        (_, Some("object")) => schema["properties"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, field)| (name.clone(), first_choice(field)))
            .collect(),
        (_, Some("boolean")) => json!(true),
        _ => json!("Some text."),
    }
}

fn respond(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap();
    let (tool, schema) = (&body["tools"][0]["function"], &body["response_format"]["json_schema"]["schema"]);
    let has_called = body["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
    let delta = match () {
        () if schema.is_object() => json!({"content": first_choice(schema).to_string()}),
        () if tool.is_object() && !has_called => {
            json!({"tool_calls": [{"function": {"name": tool["name"], "arguments": first_choice(&tool["parameters"])}}]})
        }
        () => json!({"content": "An answer."}),
    };
    ResponseTemplate::new(200).set_body_string(format!(
        "data: {}\n\n",
        json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    ))
}

async fn server() -> MockServer {
    let server = MockServer::start().await;
    Mock::given(matchers::method("POST")).respond_with(respond).mount(&server).await;
    server
}

fn files(folder: &str, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|found| found == ending))
        .collect()
}

#[tokio::test]
async fn there_is_a_team_file_for_each_pattern_and_each_runs_and_is_drawn_in_the_manual() {
    let (server, scratch) = (server().await, tempfile::tempdir().unwrap());
    fs::create_dir(scratch.path().join("data")).unwrap();
    files("data", "txt").iter().for_each(|file| {
        _ = fs::copy(file, scratch.path().join("data").join(file.file_name().unwrap())).unwrap()
    });
    let mut patterns = BTreeSet::new();
    for file in files("", "yaml").into_iter().filter(|file| !SuiteFile::is_suite(file)) {
        let (copy, text) = (scratch.path().join("team.yaml"), fs::read_to_string(&file).unwrap());
        fs::write(
            &copy,
            format!("{text}model: openai/m\nmodels: {{openai/m: {{base_url: '{}'}}}}", server.uri()),
        )
        .unwrap();
        let runner = TeamFile::load(copy).unwrap().runner();
        let mut report = runner.run("One line.\nAnother line.").await.unwrap();
        while let Some(open) = report.waiting.first() {
            let choice = if report.turns.is_empty() {
                open.question.payload["choices"][0].clone()
            } else {
                "finish".into()
            };
            report = runner.answer([Answer::new(choice)]).await.unwrap();
        }
        assert!(report.status == Status::Done && !report.turns.is_empty(), "{file:?}: {report:?}");

        let shape = runner.program().shape();
        assert!(
            include_str!("../../docs/patterns.md").contains(&shape.to_mermaid()),
            "the drawing of {file:?} is out of date"
        );
        patterns.insert(shape.kind);
    }
    assert_eq!(patterns.len(), 14);
    let requests = server.received_requests().await.unwrap();
    assert!(
        requests
            .iter()
            .any(|request| String::from_utf8_lossy(&request.body).contains("Order A1 was charged")),
        "the tool never ran"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn every_rust_example_runs() {
    let server = server().await;
    for (program, expected) in [
        (env!("CARGO_BIN_EXE_customer_service"), "[sales → support → billing]\nAn answer.\n"),
        (env!("CARGO_BIN_EXE_handoff"), "An answer.\n"),
        (env!("CARGO_BIN_EXE_guard"), "An answer.\n"),
        (env!("CARGO_BIN_EXE_supervisor"), "An answer.\n"),
        (env!("CARGO_BIN_EXE_turns"), "[advocate → critic → chair]\nAn answer.\n"),
        (
            env!("CARGO_BIN_EXE_fanout"),
            "[researcher → writer → risk]\n[pitch]\nAn answer.\n\n[risk]\nAn answer.\n",
        ),
        (env!("CARGO_BIN_EXE_workflows"), "An answer. (Acme)\nAn answer.\n"),
        (env!("CARGO_BIN_EXE_real_estate"), "sell for?\nAn answer.\n"),
        (concat!(env!("CARGO_BIN_EXE_real_estate"), " command"), "sell for?\nAn answer.\n"),
    ] {
        let (path, argument) =
            program.strip_suffix(" command").map_or((program, None), |path| (path, Some("command")));
        let output = Command::new(path)
            .args(argument)
            .env_clear()
            .env("CONSORT_MODEL", "openai/m")
            .env("OPENAI_BASE_URL", server.uri())
            .output()
            .unwrap();
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).ends_with(expected),
            "{output:?}"
        );
    }
}

#[test]
fn the_manuals_team_and_suite_files_are_valid() {
    let (scratch, mut checked) = (tempfile::tempdir().unwrap(), 0);
    let support = Path::new(env!("CARGO_MANIFEST_DIR")).join("support.yaml");
    SuiteFile::load(support.with_extension("eval.yaml"), &[]).unwrap();
    fs::write(scratch.path().join("policy.md"), "No refunds after 30 days.").unwrap();
    fs::write(
        scratch.path().join("production.jsonl"),
        r#"{"messages": [{"role": "user", "content": "Hi"}]}"#,
    )
    .unwrap();
    fs::copy(
        support.with_file_name("jobs/tickets.openapi.yaml"),
        scratch.path().join("tickets.openapi.yaml"),
    )
    .unwrap();
    fs::write(scratch.path().join("billing.yaml"), "agents: {billing: {}}").unwrap();
    fs::write(scratch.path().join("cases.csv"), "input,contains\nHi,Hello").unwrap();
    fs::write(scratch.path().join("support.yaml"), "tools: {refund: {command: [x]}, look_up: {command: [x]}}\nagents: {billing: {tools: [refund, look_up]}}").unwrap();
    for page in files("../docs", "md").into_iter().chain(files("..", "md")) {
        for block in fs::read_to_string(&page).unwrap().split("```yaml\n").skip(1) {
            let path = scratch.path().join("team.yaml");
            fs::write(&path, block.split("```").next().unwrap()).unwrap();
            let loaded = if SuiteFile::is_suite(&path) {
                SuiteFile::load(path, &[]).map(drop)
            } else {
                TeamFile::load(path).map(drop)
            };
            loaded.unwrap_or_else(|error| panic!("{page:?}: {error}"));
            checked += 1;
        }
    }
    assert!(checked >= 4);
}
