//! One interrupted thread for each agent feature that writes journal paths of its own. The SQLite
//! and PostgreSQL fixture tests share these scenarios.

use std::fs;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::{Desk, calls, says, streams};

/// `refund` and `slow` append their arguments to `calls`, and block while the file `hold` exists.
const DEFINITIONS: &str = r#"
models: {small: {model: openai/summary, context_window: 300}}
mcp: {shop: {command: [sh, mcp_server.sh]}}
tools:
  refund: &refund
    command: [sh, -c, 'read call; echo "$call" >> calls; while [ -e hold ]; do sleep 0.02; done; echo refunded']
  approved: {<<: *refund, approval: true}
  repeatable: {<<: *refund, idempotent: true}
  slow: {command: [sh, -c, 'echo slow >> calls; sleep 30'], timeout: 300ms}
  delegate: {agent: approval}
agents:
  approval: {model: openai/call, tools: [approved]}
  batch: {model: openai/batch, tools: [approved, refund]}
  refund: {model: openai/call, tools: [refund]}
  idempotent: {model: openai/call, tools: [repeatable]}
  timeout: {model: openai/call, tools: [slow]}
  guard: {model: openai/call, tools: [refund], guard: {rule: Only orders.}, output_guard: {rule: No secrets.}}
  invalid: {model: openai/invalid, tools: [refund]}
  delegator: {model: openai/call, tools: [delegate]}
  mcp: {model: openai/call, tools: [shop]}
  summary: {model: small, compaction: summarize}
"#;

struct Scenario {
    thread: &'static str,
    agent: &'static str,
    /// The `budget.calls` under which `interrupt` runs.
    call_budget: u32,
    interrupt: fn(&Desk, &str),
    /// The arguments of `resume` that finish the thread.
    resume_arguments: &'static str,
    expected_model_calls: usize,
    expected_tool_calls: usize,
}

const DEFAULT: Scenario = Scenario {
    thread: "",
    agent: "",
    call_budget: 99,
    interrupt: |desk, thread| run_task(desk, thread, "Refund", 4),
    resume_arguments: "",
    expected_model_calls: 1,
    expected_tool_calls: 0,
};

const SCENARIOS: [Scenario; 13] = [
    Scenario {
        thread: "approval",
        agent: "approval",
        interrupt: |desk, thread| run_task(desk, thread, "Refund", 3),
        resume_arguments: "--answer approve",
        expected_tool_calls: 1,
        ..DEFAULT
    },
    Scenario {
        thread: "answered-approvals",
        agent: "batch",
        interrupt: answer_all_but_first_approval,
        resume_arguments: "--answer approve",
        expected_tool_calls: 1,
        ..DEFAULT
    },
    Scenario {
        thread: "after-abandoned-approval",
        agent: "approval",
        interrupt: |desk, thread| {
            run_task(desk, thread, "Refund", 3);
            desk.cli(&format!("resume {thread} --abandon"), 0);
            run_task(desk, thread, "Again", 3);
        },
        resume_arguments: "--answer reject",
        ..DEFAULT
    },
    Scenario {
        thread: "in-doubt",
        agent: "refund",
        interrupt: |desk, thread| {
            kill_during_tool_call(desk, thread);
            desk.cli(&format!("resume {thread}"), 3);
        },
        resume_arguments: "--answer skip",
        ..DEFAULT
    },
    Scenario {
        thread: "timed-out",
        agent: "timeout",
        interrupt: |desk, thread| run_task(desk, thread, "Refund", 3),
        resume_arguments: "--answer 'result: refunded'",
        ..DEFAULT
    },
    Scenario {
        thread: "idempotent-killed",
        agent: "idempotent",
        interrupt: kill_during_tool_call,
        expected_tool_calls: 1,
        ..DEFAULT
    },
    Scenario {
        thread: "idempotent-repeated",
        agent: "idempotent",
        call_budget: 1,
        interrupt: |desk, thread| {
            kill_during_tool_call(desk, thread);
            desk.cli(&format!("resume {thread}"), 4);
        },
        ..DEFAULT
    },
    Scenario { thread: "guards", agent: "guard", call_budget: 3, ..DEFAULT },
    Scenario {
        thread: "after-rejection",
        agent: "guard",
        call_budget: 3,
        interrupt: |desk, thread| {
            run_task(desk, thread, "Poem", 0);
            run_task(desk, thread, "Refund", 4);
        },
        ..DEFAULT
    },
    Scenario { thread: "invalid-reply", agent: "invalid", call_budget: 2, ..DEFAULT },
    Scenario {
        thread: "agent-tool",
        agent: "delegator",
        interrupt: approve_inside_agent_tool,
        call_budget: 3,
        ..DEFAULT
    },
    Scenario { thread: "mcp", agent: "mcp", call_budget: 1, ..DEFAULT },
    Scenario { thread: "summary", agent: "summary", interrupt: overflow_context_window, ..DEFAULT },
];

pub(crate) fn create_desk() -> Desk {
    let desk = Desk::new("", build_reply);
    desk.write("mcp_server.sh", include_str!("mcp_server.sh"));
    desk
}

/// Writes every scenario's thread to the desk's SQLite store.
pub(crate) fn store_threads(desk: &Desk) {
    for scenario in SCENARIOS {
        write_team(desk, scenario.agent, scenario.call_budget);
        (scenario.interrupt)(desk, scenario.thread);
    }
}

/// Replays, resumes and replays each thread. `store_option` is empty or `--db STORE`.
pub(crate) fn assert_threads_resume(desk: &Desk, store_option: &str, format: u32) {
    for Scenario { thread, agent, resume_arguments, expected_model_calls, expected_tool_calls, .. } in
        SCENARIOS
    {
        write_team(desk, agent, 99);
        let options = format!("{thread} --team team.yaml {store_option}");
        let earlier_tool_calls = desk.tool_calls().len();
        // Format 1 ran a call at once, though it followed one that waited for approval.
        let deferred_calls = usize::from(thread == "answered-approvals" && format > 1);
        desk.take_requests();

        desk.cli(&format!("replay {options}"), 0);
        let result = desk.json(&format!("resume {options} {resume_arguments}"), 0);
        desk.cli(&format!("replay {options}"), 0);

        assert_eq!(result["output"], "Done.", "{thread}");
        assert_eq!(desk.take_requests().len(), expected_model_calls, "{thread}");
        assert_eq!(
            desk.tool_calls().len() - earlier_tool_calls,
            expected_tool_calls + deferred_calls,
            "{thread}"
        );
    }
}

fn write_team(desk: &Desk, agent: &str, call_budget: u32) {
    desk.write("team.yaml", format!("{DEFINITIONS}team: {agent}\nbudget: {{calls: {call_budget}}}"));
}

fn build_reply(body: &Value) -> ResponseTemplate {
    let last_message = body["messages"].as_array().unwrap().last().unwrap();
    let text = last_message["content"].as_str().unwrap();
    if body.get("response_format").is_some() {
        return says(&json!({"accept": !text.contains("Poem"), "reason": "By the rule."}).to_string());
    }
    match body["model"].as_str().unwrap() {
        "summary" => says("Done."),
        _ if last_message["role"] == "tool" => says("Done."),
        "invalid" if !text.contains("could not be used") => says(" "),
        "batch" => {
            let tool_calls =
                ["approved", "approved", "approved", "refund"].iter().enumerate().map(|(index, name)| {
                    let function = json!({"name": name, "arguments": json!({"order": index}).to_string()});
                    json!({"index": index, "id": format!("c{index}"), "function": function})
                });
            streams(json!({"tool_calls": tool_calls.collect::<Value>()}))
        }
        _ => calls(body["tools"][0]["function"]["name"].as_str().unwrap(), json!({"task": "Refund"})),
    }
}

fn run_task(desk: &Desk, thread: &str, task: &str, expected_exit_code: i32) {
    desk.cli(&format!("run team.yaml {task} --thread {thread}"), expected_exit_code);
}

fn answer_all_but_first_approval(desk: &Desk, thread: &str) {
    let result = desk.json(&format!("run team.yaml Refund --thread {thread}"), 3);
    let [rejected, edited] = [1, 2].map(|index| result["waiting"][index]["id"].as_str().unwrap());
    desk.cli(&format!(r#"resume {thread} --answer {rejected}=reject --answer '{edited}={{"order": 9}}'"#), 3);
}

fn approve_inside_agent_tool(desk: &Desk, thread: &str) {
    run_task(desk, thread, "Refund", 3);
    desk.cli(&format!("resume {thread} --answer approve"), 4);
}

fn kill_during_tool_call(desk: &Desk, thread: &str) {
    desk.write("hold", "");
    let call_count = desk.tool_calls().len();
    drop(desk.start_and_wait_until(&format!("run team.yaml Refund --thread {thread}"), |desk| {
        desk.tool_calls().len() > call_count
    }));
    fs::remove_file(desk.path("hold")).unwrap();
}

/// Stops after the second message's summary call, before its answer.
fn overflow_context_window(desk: &Desk, thread: &str) {
    run_task(desk, thread, &"a".repeat(400), 0);
    write_team(desk, "summary", 1);
    run_task(desk, thread, &"b".repeat(600), 4);
}
