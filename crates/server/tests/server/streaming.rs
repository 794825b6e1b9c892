//! Whose text a chat client is sent while it is generated.

use consort_agent::{AgentHandle, Error, FnTool, Guard, LlmAgent, call_model};
use consort_llm::Request;
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_steps::{Step, StepGraph};
use consort_turns::Supervisor;
use serde_json::{Map, Value, json};

use crate::Served;

fn create_agent<const N: usize>(name: &str, replies: [Scripted; N]) -> LlmAgent {
    LlmAgent::new(name, ScriptedModel::new(replies))
}

/// The scripted model streams one word at a time.
async fn read_chunks(team: AgentHandle) -> Vec<String> {
    let response = Served::of(team).await.chat_with("Hi", json!({"stream": true})).send().await.unwrap();
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    let body = response.text().await.unwrap();
    assert!(body.ends_with("[DONE]\n\n"), "{body}");
    let chunks =
        body.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    chunks
        .filter_map(|chunk| Some(chunk["choices"][0]["delta"]["content"].as_str()?.to_owned()))
        .skip(1)
        .collect()
}

#[tokio::test]
async fn a_supervisor_streams_and_its_worker_does_not() {
    let lead = create_agent(
        "lead",
        [Scripted::text("Asking.").and_call("ask_worker", json!({"task": "Go."})), "All done.".into()],
    );
    let worker = create_agent("worker", ["Private notes.".into()]).build().unwrap();
    let team = Supervisor::new("team", lead.build().unwrap(), [worker]).build().unwrap();
    assert_eq!(read_chunks(team).await, ["Asking.", "\n\nAll ", "done."]);
}

#[tokio::test]
async fn only_the_last_stage_of_a_sequence_or_a_graph_streams() {
    let create_stages = || {
        [("writer", "A draft."), ("editor", "The text.")]
            .map(|(name, text)| create_agent(name, [text.into()]).build().unwrap())
    };
    let [writer, editor] = create_stages();
    assert_eq!(read_chunks((writer >> editor).build().unwrap()).await, ["The ", "text."]);
    let [writer, editor] = create_stages();
    let graph = StepGraph::new("team")
        .step("write", Step::agent(writer).next("edit"))
        .step("edit", Step::agent(editor));
    assert_eq!(read_chunks(graph.build().unwrap()).await, ["The ", "text."]);

    let writer = create_agent("writer", ["A draft.".into(), "The text.".into()]).build().unwrap();
    let graph = StepGraph::new("team")
        .step("write", Step::agent(writer.clone()).next("edit"))
        .step("edit", Step::agent(writer));
    assert_eq!(read_chunks(graph.build().unwrap()).await, ["The text."]);
}

#[tokio::test]
async fn guarded_text_is_sent_whole() {
    let agent = create_agent("solo", ["The text.".into(), r#"{"accept": true, "reason": "Polite."}"#.into()]);
    assert_eq!(
        read_chunks(agent.output_guard(Guard::new("Be polite.")).build().unwrap()).await,
        ["The text."]
    );
}

#[tokio::test]
async fn the_model_call_of_a_tool_and_a_blank_message_are_not_sent() {
    let tool = FnTool::new("think", "", async |_: Map<String, Value>, mut cx| {
        Ok::<_, Error>(
            call_model(&ScriptedModel::new(["Private notes."]), Request::new(["Think."]), &mut cx)
                .await?
                .text(),
        )
    });
    let agent =
        create_agent("solo", [Scripted::text("\n\n").and_call("think", json!({})), "The text.".into()]);
    assert_eq!(read_chunks(agent.tool(tool).build().unwrap()).await, ["The ", "text."]);
}
