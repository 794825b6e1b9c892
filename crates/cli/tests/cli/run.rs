use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

#[test]
fn a_handoff_with_a_tool_gives_the_whole_result() {
    let desk = Desk::support([says("Refunded, Zoë ✓")]);
    let expected = json!({
        "thread": "t", "status": "done", "stop_reason": "finished", "error": null, "output": "Refunded, Zoë ✓", "data": null,
        "turns": [
            {"agent": "triage", "path": ["team", "triage"], "text": ""},
            {"agent": "billing", "path": ["team", "billing"], "text": "Refunded, Zoë ✓"},
        ],
        "partial": [], "handoffs": [{"from": "triage", "to": "billing", "reason": "money"}],
        "parts": [{"name": "billing", "id": "billing", "input": "Refund A1", "output": "Refunded, Zoë ✓"}],
        "failures": [], "waiting": [],
        "usage": {"calls": 3, "input_tokens": 300, "cached_tokens": 0, "output_tokens": 30, "usd": null},
    });
    assert_eq!(
        desk.json(r#"run team.yaml 'Refund A1' --thread t --context '{"customer": "c42"}'"#, 0),
        expected
    );
    assert_eq!(desk.tool_calls(), [r#"{"order":"A1"} {"customer":"c42"}"#]);
    assert!(!json!(desk.requests()).to_string().contains("c42") && !desk.stored().contains(KEY));
    assert_eq!([desk.json("resume t", 0), desk.json("threads show t", 0)], [expected.clone(), expected]);

    assert_eq!(speakers(&desk.json("run team.yaml Thanks --thread t", 0)), "billing");
    assert_has(&desk.requests()[3].to_string(), &["Refund A1", "refunded", "Thanks"]);
}

#[test]
fn the_answer_is_alone_on_standard_output_and_no_control_character_is_in_the_progress() {
    let desk = Desk::scripted(
        SUPPORT,
        [
            ("triage", vec![calls("transfer_to_billing", json!({"reason": "\u{1b}[2J"}))]),
            ("billing", vec![says("Done.\u{7}")]),
        ],
    );
    let Ended { out, err } = desk.cli("run team.yaml Hi --thread t", 0);
    assert_eq!((&*out, &*err), ("Done.\u{7}\n", "triage → billing: \\u001b[2J\n"));
}

#[test]
fn runs_without_a_thread_share_nothing_and_no_store_stores_nothing() {
    let desk = Desk::new("agents: {solo: }", |_| says("Hello."));
    desk.cli("run team.yaml first-secret --model openai/other --no-store", 0);
    assert!(!desk.path("threads.db").exists());
    desk.cli("run team.yaml second-secret --model openai/other", 0);
    finish(&mut desk.command("run team.yaml - --model openai/other"), "\u{feff}from stdin\r\n", 0);
    assert_eq!(
        (desk.order(), &desk.requests()[2]["messages"]),
        ("other other other".into(), &json!([{"role": "user", "content": "from stdin"}]))
    );
}

#[test]
fn events_are_attributed_and_end_with_done() {
    let out = Desk::support([]).cli("run team.yaml Hi --events", 0).out;
    let events: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let place = |event: &Value| {
        format!(
            "{}@{}",
            event["type"].as_str().unwrap(),
            event["path"].as_array().unwrap().last().unwrap().as_str().unwrap()
        )
    };
    let expected = "agent_start@team dispatch@team agent_start@triage cost@triage agent_end@triage handoff@team step@team \
        dispatch@team agent_start@billing cost@billing tool_call@billing tool_result@billing text@billing cost@billing \
        agent_end@billing step@team merge@team agent_end@team done@team";
    assert_eq!(events.iter().map(place).collect::<Vec<_>>().join(" "), expected);
    assert!(events.iter().all(|event| event["time"].is_u64()));
}

#[test]
fn a_reader_that_leaves_does_not_stop_the_run() {
    let desk = Desk::support([]);
    let mut running = Running(desk.command("run team.yaml Hi --thread t --events").spawn().unwrap());
    drop(running.0.stdout.take());
    assert_eq!(
        (running.0.wait().unwrap().code(), &desk.json("threads show t", 0)["output"]),
        (Some(0), &json!("Done."))
    );
}

#[test]
fn passing_faults_are_retried_and_a_cut_reply_leaves_no_trace() {
    let cut = ResponseTemplate::new(200)
        .set_body_string("data: {\"choices\": [{\"delta\": {\"content\": \"Hal\"}}]}\n\n");
    let desk = Desk::support([ResponseTemplate::new(429).insert_header("retry-after", "0"), cut]);
    let Ended { out, err } = desk.cli("run team.yaml Hi", 0);
    assert_eq!(
        (&*out, err.matches("billing tries again").count(), desk.tool_calls().len()),
        ("Done.\n", 2, 1)
    );
}

#[test]
fn chat_asks_its_questions_inline() {
    let desk = Desk::support([says("Refunded.")]);
    desk.edit_team("approval: false", "approval: true");
    let Ended { out, err } =
        finish(&mut desk.command("chat team.yaml"), "Refund A1\nperhaps\n\napprove\nThanks\n", 0);
    assert_eq!((&*out, desk.tool_calls().len()), ("Refunded.\nDone.\n", 1));
    assert_has(&err, &[r#"billing asks: Run refund {"order":"A1"}?"#, "\"perhaps\" is not an answer"]);
}

#[test]
fn graph_draws_in_three_formats() {
    let desk = Desk::support([]);
    for (option, start) in [("", "flowchart"), ("--format dot", "digraph"), ("--format svg", "<svg")] {
        let drawing = desk.cli(&format!("graph team.yaml {option}"), 0).out;
        assert!(drawing.starts_with(start) && drawing.contains("billing"), "{drawing}");
    }
}
