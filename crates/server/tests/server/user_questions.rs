//! Questions that the user answers in chat.

use consort_agent::{AgentHandle, AskUser, Error, FnTool, LlmAgent, Responder, ToolPolicy};
use consort_llm::testing::{Scripted, ScriptedModel};
use serde_json::{Map, Value, json};

use crate::{Served, answer, expect};

/// It refunds `refund_count` orders in turn, and then answers with all results.
pub(crate) fn create_refund_agent(responder: Responder, refund_count: usize) -> AgentHandle {
    let model = ScriptedModel::from_fn(move |request| {
        let results: Vec<_> = request
            .messages
            .iter()
            .flat_map(|message| message.tool_results())
            .map(|result| result.text())
            .collect();
        if results.len() < refund_count {
            Scripted::call("refund", json!({"order": results.len()}))
        } else {
            results.join("; ").into()
        }
    });
    let refund = FnTool::new("refund", "", async |_: Map<String, Value>, _| Ok::<_, Error>("refunded"));
    let policy = ToolPolicy::default().approval(true).responder(responder);
    LlmAgent::new("billing", model)
        .instructions("You are secretive.")
        .tool(refund.with_policy(policy))
        .build()
        .unwrap()
}

#[tokio::test]
async fn only_yes_or_approve_approves() {
    let served = Served::of(create_refund_agent(Responder::User, 1)).await;
    let cases = [
        ("yes", true),
        (" APPROVE. ", true),
        ("Yes.", true),
        ("yes!", false),
        ("yes, but half", false),
        ("no", false),
        (r#"{"order": 9}"#, false),
    ];
    for (index, (text, is_approval)) in cases.into_iter().enumerate() {
        let asked = expect(served.chat("Refund").header("x-consort-thread", index), 200).await;
        assert_eq!(asked["consort"]["waiting"][0]["payload"]["arguments"], json!({"order": 0}));
        let expected = if is_approval {
            "refunded".to_owned()
        } else {
            format!("Error: a person rejected this call: {text}")
        };
        assert_eq!(answer(served.chat(text).header("x-consort-thread", index)).await, expected);
    }
}

#[tokio::test]
async fn a_retried_answer_does_not_answer_the_next_question() {
    let served = Served::of(create_refund_agent(Responder::User, 2)).await;
    for (header, values) in
        [("idempotency-key", ["a", "a", "b", "a"]), ("x-stainless-retry-count", ["0", "1", "0", "1"])]
    {
        let send = |text, value| served.chat(text).header("x-consort-thread", header).header(header, value);
        answer(served.chat("Refund").header("x-consort-thread", header)).await;
        for value in &values[..2] {
            assert!(answer(send("yes", *value)).await.starts_with(r#"Run refund {"order":1}?"#));
        }
        for value in &values[2..] {
            assert_eq!(answer(send("yes", *value)).await, "refunded; refunded");
        }
        served.until(header, &["done"]).await;
    }
}

#[tokio::test]
async fn another_context_an_attachment_and_the_operators_messages_answer_nothing() {
    let model = ScriptedModel::new([
        Scripted::call("ask_user", json!({"question": "Which order?"})),
        "Found.".into(),
    ]);
    let agent = LlmAgent::new("solo", model.clone()).tool(AskUser).build().unwrap();
    let served = Served::new(crate::server(&Default::default(), agent).chat_token("chat")).await;
    let send = |options, context| {
        served
            .chat_with("A1", options)
            .bearer_auth("chat")
            .header("x-consort-thread", "t")
            .header("x-consort-context", context)
    };
    assert_eq!(answer(send(json!({}), r#"{"user": 1}"#)).await, "Which order?");

    assert_eq!(expect(send(json!({}), r#"{"user": 2}"#), 409).await["error"]["code"], "context_changed");
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    expect(
        send(
            json!({"messages": [{"role": "user", "content": [{"type": "text", "text": "A1"}, image]}]}),
            r#"{"user": 1}"#,
        ),
        400,
    )
    .await;
    expect(served.start("t", "A2"), 409).await;

    assert_eq!(answer(send(json!({}), r#"{"user": 1}"#)).await, "Found.");
    assert_eq!(model.requests()[1].messages.last().unwrap().tool_results().next().unwrap().text(), "A1");
}
