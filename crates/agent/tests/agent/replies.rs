use consort_llm::{ErrorKind, Schema};

use crate::*;

#[tokio::test]
async fn an_empty_or_cut_reply_is_no_answer_and_its_calls_never_run() {
    let (model, refunds) =
        (ScriptedModel::new([" \n".into(), refund("A").cut_off(), "Here.".into()]), Refunds::default());
    let report = runner(agent(&model).tool(refunds.tool())).run("Go").await.unwrap();
    assert_eq!((report.usage.calls, output(report), refunds.orders().len()), (3, "Here.".into(), 0));
    assert!(model.requests()[1].messages[0].text().contains("it was empty"));
}

#[tokio::test]
async fn a_call_written_as_text_is_no_answer_but_an_explanation_of_one_is() {
    let call = r#"{"name": "refund", "arguments": {"order": "A"}}"#;
    for written in [
        call.to_owned(),
        format!("Sure.\n<tool_call>\n{call}\n</tool_call>"),
        format!("```json\n[{call}]\n```"),
    ] {
        let (model, refunds) =
            (ScriptedModel::new([written.into(), refund("A"), "Done.".into()]), Refunds::default());
        let report = runner(agent(&model).tool(refunds.tool())).run("Go").await.unwrap();
        assert_eq!((output(report), refunds.orders().len()), ("Done.".into(), 1));
    }
    for answer in
        [format!("Send {call} to refund."), call.replace("refund", "other"), r#"{"name": "refund"}"#.into()]
    {
        let clerk = agent(&ScriptedModel::new([&*answer])).tool(Refunds::default().tool());
        assert_eq!(output(runner(clerk).run("Go").await.unwrap()), answer);
    }
}

#[tokio::test]
async fn an_answer_must_meet_its_schema_and_a_resume_samples_again() {
    let model = ScriptedModel::new(["seven", r#"{"n": "7"}"#, "{}", r#"{"n": 7}"#]);
    let schema = Schema::new(json!({"properties": {"n": {"type": "integer"}}, "required": ["n"]})).unwrap();
    let runner = runner(agent(&model).output(schema));
    let failed = runner.run("Count").await.unwrap();
    assert_eq!(
        (failed.status, &*failed.stop_reason, failed.output, failed.usage.calls),
        (Status::Failed, "invalid_output", None, 3)
    );
    let done = runner.resume().await.unwrap();
    assert_eq!((done.data, done.usage.calls), (Some(json!({"n": 7})), 4));
}

#[tokio::test]
async fn a_failure_names_its_kind_and_keeps_what_was_spent() {
    let model = ScriptedModel::new([refund("A"), Scripted::error(ErrorKind::Auth)]);
    let report = runner(agent(&model).tool(Refunds::default().tool())).run("Go").await.unwrap();
    assert_eq!(
        (&*report.stop_reason, report.error.as_deref(), report.usage.tokens()),
        ("auth", Some("a scripted failure"), Some(110))
    );
}

#[tokio::test(start_paused = true)]
async fn text_shown_before_a_cancel_is_kept_and_marked_partial() {
    let model =
        ScriptedModel::new([Scripted::text("Once upon").after(Duration::from_secs(60)), "The end.".into()]);
    let runner = runner(agent(&model));
    let mut handle = runner.start("A story").await.unwrap();
    while !matches!(handle.next_event().await.unwrap().data, consort_core::EventData::Text { .. }) {}
    handle.cancel();
    let cancelled = handle.outcome().await.unwrap();
    assert_eq!(
        (cancelled.status, &*cancelled.partial[0].text, cancelled.turns.len()),
        (Status::Cancelled, "Once upon", 0)
    );
    assert_eq!(runner.resume().await.unwrap().partial, []);
}

#[tokio::test]
async fn each_request_extends_the_one_before() {
    let model = ScriptedModel::new([refund("A"), "Done.".into(), "Welcome.".into()]);
    let runner = runner(agent(&model).tool(Refunds::default().tool()));
    assert_eq!(output(runner.run("Refund A").await.unwrap()), "Done.");
    assert_eq!(output(runner.run("Thanks").await.unwrap()), "Welcome.");
    assert!(model.requests().windows(2).all(|pair| pair[1].messages.starts_with(&pair[0].messages)));
    assert_eq!(
        runner.run(" ").await.unwrap_err().to_string(),
        "the task is empty; say what the agents should do"
    );
}

#[tokio::test]
async fn an_answer_outside_the_schema_is_retried_with_the_schema_enforced_and_a_fence_is_removed() {
    let model =
        ScriptedModel::new([refund("A"), "It is refunded.".into(), "```json\n{\"ok\": true}\n```".into()]);
    let clerk =
        agent(&model).tool(Refunds::default().tool()).output(Schema::new(json!({"type": "object"})).unwrap());
    let report = runner(clerk).run("Go").await.unwrap();
    assert_eq!((report.data.clone(), output(report)), (Some(json!({"ok": true})), r#"{"ok": true}"#.into()));
    assert_eq!(
        model.requests().iter().map(|request| request.prefers_schema).collect::<Vec<_>>(),
        [false, false, true]
    );
}
