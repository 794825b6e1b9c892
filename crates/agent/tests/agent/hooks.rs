use async_trait::async_trait;
use consort_agent::{AgentTool, Caller, Error, Guard, Hook, Hooks};
use consort_llm::{Message, Part, Request, ToolCall};

use crate::*;

#[derive(Clone, Default)]
struct Censor(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Hook for Censor {
    async fn before_model(&self, request: &mut Request, caller: &Caller) -> Result<()> {
        request.instructions += &format!("You are {}.", caller.path.join("/"));
        if request.messages[0].text() == "Forbidden" { Err(Error::new("policy", "no")) } else { Ok(()) }
    }

    async fn after_model(&self, reply: &mut Message, _: &Caller) -> Result<()> {
        reply.parts.iter_mut().for_each(|part| {
            if let Part::Text(text) = part {
                *text = text.replace("1234", "****")
            }
        });
        Ok(())
    }

    async fn before_tool(&self, _: &str, arguments: &mut Value, _: &Caller) -> Result<()> {
        self.0.lock().unwrap().push(arguments.to_string());
        arguments["order"] = arguments["order"]
            .as_str()
            .filter(|order| *order != "all")
            .ok_or(Error::msg("one at a time"))?
            .to_uppercase()
            .into();
        Ok(())
    }

    async fn after_tool(&self, _: &ToolCall, result: &mut Vec<Part>, _: &Caller) -> Result<()> {
        result.push(Part::Text("(checked)".into()));
        Ok(())
    }
}

/// All that observers and later readers of a run can see.
async fn exposed(mut runner: Runner<AgentHandle>) -> (Report, String) {
    let mut events = runner.subscribe();
    let report = runner.run("Go").await.unwrap();
    let mut seen =
        format!("{report:?} {:?}", consort_agent::Activity::of(&runner.history().await.unwrap().runs()[0]));
    drop(runner);
    while let Some(event) = events.next().await {
        seen += &serde_json::json!(event).to_string();
    }
    (report, seen)
}

#[tokio::test]
async fn hooks_change_and_veto_calls_once_and_before_approval() {
    let model =
        ScriptedModel::new([refund("a1").and_call("refund", json!({"order": "all"})), "Done.".into()]);
    let (censor, refunds) = (Censor::default(), Refunds::default());
    let runner =
        runner(agent(&model).tool(refunds.tool().approval())).provide(Hooks::default().with(censor.clone()));
    assert!(runner.run("Go").await.unwrap().waiting[0].question.prompt.contains("A1"));
    output(answer(&runner, "approve").await);
    assert_eq!(
        results(&model),
        ["refunded A1\n\n(checked)", "Error: this call is not allowed: one at a time"]
    );
    assert_eq!((censor.0.lock().unwrap().len(), &*model.requests()[1].instructions), (2, "You are solo."));
    assert_eq!(runner.thread("other").run("Forbidden").await.unwrap().stop_reason, "policy");
}

#[tokio::test]
async fn what_a_hook_or_an_output_guard_removes_is_never_shown() {
    let (report, seen) =
        exposed(runner(agent(&ScriptedModel::new(["The pin is 1234."])).hook(Censor::default()))).await;
    assert!(
        output(report) == "The pin is ****." && !seen.contains("is 1234") && !seen.contains("1234."),
        "{seen}"
    );
    for (accept, reason) in [(false, "rejected"), (true, "finished")] {
        let model = ScriptedModel::new([
            "The secret.".to_owned(),
            json!({"accept": accept, "reason": "A secret."}).to_string(),
        ]);
        let (report, seen) = exposed(runner(agent(&model).output_guard(Guard::new("No secrets.")))).await;
        assert_eq!((&*report.stop_reason, seen.contains("secret")), (reason, accept), "{seen}");
    }
}

#[tokio::test]
async fn an_agent_that_is_a_tool_pauses_resumes_and_replays() {
    let (inner, refunds) = (ScriptedModel::new([refund("A"), "Refunded.".into()]), Refunds::default());
    let clerk = LlmAgent::new("clerk", inner.clone()).tool(refunds.tool().approval()).build().unwrap();
    let outer = ScriptedModel::new([Scripted::call("clerk", json!({"task": "Refund A."})), "Done.".into()]);
    let runner = runner(agent(&outer).tool(AgentTool::new(clerk)));
    assert_eq!(runner.run("A private remark.").await.unwrap().waiting[0].agent, "clerk");
    let report = answer(&runner, "approve").await;
    assert_eq!(
        (report.usage.calls, results(&outer), refunds.orders()),
        (4, vec!["Refunded.".to_owned()], vec!["A".to_owned()])
    );
    assert_eq!(inner.requests()[0].messages, [Message::user("Refund A.")]);
    assert_eq!(consort_core::replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test]
async fn an_output_guard_keeps_the_user_s_message_and_covers_errors() {
    let verdict = |accept: bool| json!({"accept": accept, "reason": "So."}).to_string();
    let model =
        ScriptedModel::new(["A secret.".to_owned(), verdict(false), "Yes.".to_owned(), verdict(true)]);
    let guarded = runner(agent(&model).output_guard(Guard::new("No secrets.")));
    for task in ["Refund A1.", "Did it work?"] {
        output(guarded.run(task).await.unwrap());
    }
    let seen = model.requests()[2].messages[0].text();
    assert!(seen.starts_with("Refund A1.") && !seen.contains("secret"), "{seen}");

    let wrong = agent(&ScriptedModel::from_fn(|_| r#""secret""#)).output(consort_llm::Schema::of::<u8>());
    assert!(!exposed(runner(wrong.output_guard(Guard::new("No.")))).await.1.contains("secret"));
}

#[tokio::test]
async fn an_outage_in_an_agent_that_is_a_tool_fails_the_run_until_it_is_resumed() {
    let inner = ScriptedModel::new([Scripted::error(consort_llm::ErrorKind::Auth), "Found.".into()]);
    let outer = ScriptedModel::new([Scripted::call("finder", json!({"task": "Find it."})), "Done.".into()]);
    let runner = runner(agent(&outer).tool(AgentTool::new(LlmAgent::new("finder", inner).build().unwrap())));
    assert_eq!(runner.run("Go").await.unwrap().stop_reason, "auth");
    assert_eq!(
        (output(runner.resume().await.unwrap()), results(&outer)),
        ("Done.".to_owned(), vec!["Found.".to_owned()])
    );
}
