//! Transcripts and stored threads.

use std::sync::Arc;

use consort_agent::Runner;
use consort_core::store::MemoryStore;
use consort_eval::{EvalError, Evaluation, Expect, Grade, ThreadSelection, ToolPattern, read_transcripts};
use consort_llm::ErrorKind;
use serde_json::Value;

use super::*;

fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<Vec<Scenario>, EvalError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_transcripts(&file)
}

fn create_transcripts() -> [Value; 2] {
    let call = json!({"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{\"order\": \"A1\"}"}});
    let messages = json!([
        {"role": "system", "content": "Be kind."},
        {"role": "assistant", "content": "Welcome to Zürich."},
        {"role": "user", "content": [{"type": "text", "text": "Refund A1"}, {"type": "image_url", "image_url": {"url": "x"}}]},
        {"role": "assistant", "content": "One moment.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "refunded"},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "Bye"},
    ]);
    [
        json!({"id": 7, "label": true, "messages": messages}),
        json!({"label": true, "messages": [{"role": "user", "content": "Hi"}]}),
    ]
}

#[tokio::test]
async fn a_transcript_file_gives_the_same_result_however_it_was_saved() {
    let [first, second] = create_transcripts();
    let utf16: Vec<_> =
        format!("\u{feff}{first}\r\n{second}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        format!("{first}\n{second}\n").into(),
        format!("\u{feff}\r\n{first}\r\n \r\n{second}").into(),
        format!("{:#}", json!([first, second])).into(),
        utf16,
    ] {
        let expect = Expect::new()
            .contains("zürich")
            .contains("one moment")
            .tools([ToolPattern::with("refund", json!({"order": "A1"}))])
            .max_turns(2);
        let results = Evaluation::without_team(Suite::new(read_bytes(bytes).unwrap()).expect(expect))
            .run()
            .await
            .unwrap();
        assert_eq!(
            Vec::from_iter(results.trials.iter().map(|trial| (&*trial.scenario, trial.status))),
            [("7", Grade::Passed), ("transcript 2", Grade::Failed)]
        );
        assert_eq!(
            (results.summary.agreement.unwrap().mean, results.summary.per_trial.tokens),
            (Some(0.5), None)
        );
    }
}

#[tokio::test]
async fn the_judge_sees_every_reply_and_call_of_a_transcript_in_order() {
    let judge = always(verdict(4, 1));
    let suite = Suite::new(read_bytes(create_transcripts()[0].to_string()).unwrap())
        .goal("Is kind")
        .judge(Judge::new(judge.clone()));
    assert_eq!(Evaluation::without_team(suite).run().await.unwrap().summary.passed, 1);
    let conversation = json!([
        {"assistant": "Welcome to Zürich."},
        {"user": "Refund A1\n\n[attachment]", "assistant": "One moment."},
        {"tool_calls": [{"tool": "refund", "arguments": {"order": "A1"}, "result": "refunded"}], "assistant": "Done."},
        {"user": "Bye"},
    ]);
    assert_eq!(
        judge.requests()[0].messages[0].text(),
        json!({"persona": "", "goals": ["Is kind"], "conversation": conversation}).to_string()
    );
}

#[test]
fn a_malformed_transcript_gets_one_error_with_its_line() {
    let wrap_message =
        |message: Value| json!({"messages": [{"role": "user", "content": "Hi"}, message]}).to_string();
    for (line, problem) in [
        ("{\"messages\": [".into(), "one JSON object"),
        (
            json!({"id": 7, "messages": [{"role": "user", "content": "Hi"}]}).to_string(),
            "line 1 has the id `7`",
        ),
        (json!({"conversation": []}).to_string(), "`messages` is missing"),
        (json!({"messages": []}).to_string(), "no message"),
        (json!({"label": "good"}).to_string(), "true or false"),
        (wrap_message(json!({"role": "bot", "content": "Hi"})), "message 2: its role is `bot`"),
        (wrap_message(json!({"role": "assistant", "text": "Hi"})), "no `content`"),
        (
            wrap_message(json!({"role": "assistant", "content": [{"type": "tool_use", "name": "refund"}]})),
            "`tool_use`",
        ),
        (wrap_message(json!({"role": "assistant", "content": "", "toolCalls": []})), "`toolCalls`"),
        (wrap_message(json!({"role": "tool", "tool_call_id": "9", "content": ""})), "the call \"9\""),
    ] {
        let error = read_bytes(format!("{}\n\n{line}\n{line}", create_transcripts()[0])).unwrap_err();
        assert!(
            matches!(&error, EvalError::Malformed { line: 3, problem: actual, .. } if actual.contains(problem)),
            "{error}"
        );
    }
}

#[test]
fn a_check_that_a_transcript_cannot_fail_is_rejected() {
    for expect in [Expect::new().max_usd(1.0), Expect::new().handoffs([""; 0]), Expect::new()] {
        let error = Suite::new(read_bytes(create_transcripts()[0].to_string()).unwrap())
            .expect(expect)
            .check()
            .unwrap_err()
            .to_string();
        assert!(error.contains("cannot be checked") || error.contains("has no check"), "{error}");
    }
}

#[tokio::test]
async fn stored_threads_are_graded_without_the_trials_of_evaluations() {
    let model = ScriptedModel::from_fn(|request| match &*request.messages[0].text() {
        "outage" => Scripted::error(ErrorKind::Transient),
        text if text.starts_with("invalid") => "".into(),
        text => text.into(),
    });
    let (store, expect) = (Arc::new(MemoryStore::default()), Expect::new().not_contains("rude"));
    let runner = Runner::new(desk(&model)).store(store.clone());
    for text in ["kind", "rude", "outage", "invalid"] {
        drop(runner.clone().thread(text).run(text).await.unwrap());
    }
    Evaluation::new(Suite::new([Scenario::case("c", "Hi")]).expect(expect.clone()), runner)
        .run()
        .await
        .unwrap();
    let mut selection = ThreadSelection::default();
    let results =
        Evaluation::without_team(Suite::new(selection.load_scenarios(&store).await.unwrap()).expect(expect))
            .run()
            .await
            .unwrap();
    let grades: Vec<_> = results.trials.iter().map(|trial| (&*trial.thread, trial.status)).collect();
    assert_eq!(
        grades,
        [
            ("invalid", Grade::Failed),
            ("kind", Grade::Passed),
            ("outage", Grade::Errored),
            ("rude", Grade::Failed)
        ]
    );
    selection.sample_size = Some(2);
    assert_eq!(selection.load_scenarios(&store).await.unwrap().len(), 2);
}
