use consort_agent::{Error, tool};
use consort_core::RunError;

use crate::*;

/// Divides two numbers.
#[tool(idempotent)]
async fn divide(
    /// What to divide.
    top: i32,
    bottom: Option<i32>,
    cx: Context,
) -> Result<Value> {
    assert_ne!(top, 13, "unlucky");
    let quotient = top.checked_div(bottom.unwrap_or(1)).ok_or_else(|| Error::msg("cannot divide by 0"))?;
    Ok(json!([quotient, cx.thread_context()]))
}

#[tokio::test]
async fn whatever_goes_wrong_with_a_call_is_shown_to_the_model() {
    let calls = [json!({"top": 1, "bottom": 0}), json!({"top": "1"}), json!("{oops"), json!({"top": 13})];
    let calls =
        calls.into_iter().fold(Scripted::call("divide", json!({"top": 6, "bottom": 3})), |reply, call| {
            reply.and_call("divide", call)
        });
    let model = ScriptedModel::new([calls.and_call("teleport", json!({})), "Sorry.".into()]);
    assert_eq!(
        output(runner(agent(&model).tool(divide())).context(json!("c42")).run("Go").await.unwrap()),
        "Sorry."
    );

    let starts = [
        r#"[2,"c42"]"#,
        "Error: cannot divide by 0",
        r#"Error: the arguments miss the tool's schema: at /top, "1" is not of type "integer""#,
        "Error: the arguments must be a JSON object",
        "Error: panicked: ",
        "Error: there is no tool called `teleport`; your tools are divide",
    ];
    let results = results(&model);
    assert!(
        results.len() == 6 && results.iter().zip(starts).all(|(result, start)| result.starts_with(start)),
        "{results:#?}"
    );
    let spec = &model.requests()[0].tools[0];
    assert_eq!(
        (&*spec.description, &spec.parameters.json()["required"]),
        ("Divides two numbers.", &json!(["top"]))
    );
    assert_eq!(spec.parameters.json()["properties"]["top"]["description"], "What to divide.");
}

#[tokio::test]
async fn all_approvals_of_a_reply_open_together_and_each_answer_is_obeyed() {
    let calls = ["B", "C", "free"]
        .into_iter()
        .fold(refund("A"), |reply, order| reply.and_call("refund", json!({"order": order})));
    let (model, refunds) = (ScriptedModel::new([calls, "Done.".into()]), Refunds::default());
    let runner = runner(agent(&model).tool(refunds.tool().approval_if(|call| call["order"] != "free")));
    let waiting = runner.run("Go").await.unwrap().waiting;
    let [a, b, c] = [0, 1, 2].map(|index| &waiting[index].question);
    assert_eq!(
        (&*a.prompt, &*waiting[0].agent, refunds.orders()),
        (r#"Run refund {"order":"A"}?"#, "solo", vec![])
    );

    for wrong in ["perhaps", "approved", "rejected", r#"{"order": 7}"#, "[]"] {
        assert!(
            matches!(runner.answer([Answer::to(&a.id, wrong)]).await, Err(RunError::BadAnswer(_))),
            "{wrong}"
        );
    }
    let left = runner
        .answer([Answer::to(&b.id, "reject: too late"), Answer::to(&c.id, r#"{"order": "Z"}"#)])
        .await
        .unwrap();
    assert_eq!(left.waiting, waiting[..1]);
    assert_eq!(output(answer(&runner, "approve").await), "Done.");
    assert_eq!(refunds.orders(), ["Z", "A", "free"]);
    let changed = "A person changed the arguments to {\"order\":\"Z\"}.\n\nrefunded Z";
    assert_eq!(
        results(&model),
        ["refunded A", "Error: a person rejected this call: too late", changed, "refunded free"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_call_is_settled_by_a_person() {
    for (verdict, attempts, result) in [
        ("retry", 2, "refunded slow"),
        ("skip", 1, "Error: outcome unknown"),
        ("result: it went", 1, "it went"),
    ] {
        let (model, refunds) = (ScriptedModel::new([refund("slow"), "Done.".into()]), Refunds::default());
        let runner = runner(agent(&model).tool(refunds.tool()));
        crash(&runner).await;
        assert_eq!(runner.resume().await.unwrap().waiting[0].question.kind, "in_doubt");
        assert_eq!(output(answer(&runner, verdict).await), "Done.");
        assert!(refunds.orders().len() == attempts && results(&model)[0].starts_with(result), "{verdict}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_is_repeated_under_the_same_key() {
    let (model, refunds) =
        (ScriptedModel::new([refund("slow"), refund("slow"), "Done.".into()]), Refunds::default());
    let runner = runner(agent(&model).tool(refunds.tool().idempotent()));
    crash(&runner).await;
    assert_eq!(output(runner.resume().await.unwrap()), "Done.");
    let [first, repeated, another] = refunds.0.lock().unwrap().clone().try_into().unwrap();
    assert!(first == repeated && first != another);
}

#[tokio::test(start_paused = true)]
async fn a_new_run_knows_what_a_crashed_one_did_and_closes_its_open_calls() {
    let model =
        ScriptedModel::new([refund("slow").and_call("refund", json!({"order": "B"})), "Checking.".into()]);
    let runner = runner(agent(&model).tool(Refunds::default().tool()));
    crash(&runner).await;
    assert_eq!(output(runner.run("Hello?").await.unwrap()), "Checking.");
    assert_eq!(
        results(&model),
        ["Error: outcome unknown: the run was interrupted before this call ended", "refunded B"]
    );
}

#[tokio::test(start_paused = true)]
async fn removing_a_tool_does_not_unmake_a_call() {
    let model =
        ScriptedModel::new([refund("A"), Scripted::text("…").after(Duration::from_secs(9)), "Done.".into()]);
    let store = consort_core::store::MemoryStore::default();
    crash(&runner(agent(&model).tool(Refunds::default().tool())).store(store.clone()).thread("t")).await;
    assert_eq!(output(runner(agent(&model)).store(store).thread("t").resume().await.unwrap()), "Done.");
    assert_eq!(results(&model), ["refunded A"]);
}

#[test]
fn building_reports_every_mistake() {
    let named = |name| FnTool::new(name, "", async |_: Refund, _| Result::<_>::Ok(()));
    let agent = agent(&ScriptedModel::new([""; 0]))
        .tool(named("a"))
        .tool(named("a"))
        .tool(named("a b"))
        .tool(named("transfer_to_x"));
    assert_eq!(agent.max_steps(0).build().unwrap_err().problems().len(), 3);
}
