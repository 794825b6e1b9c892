use consort_agent::{AgentTool, Guard};
use consort_llm::{Media, Message, Part, Request, Role};

use crate::*;

fn create_task(text: &str, media: Media) -> Message {
    Message::new(Role::User, vec![Part::Text(text.into()), media.into_part()])
}

/// Each attachment's name, and whether it is optional.
fn list_attachments(request: &Request) -> Vec<(&str, bool)> {
    let media = request.messages.iter().flat_map(|message| &message.parts).filter_map(Part::as_media);
    media.map(|media| (media.name.as_deref().unwrap(), media.is_optional)).collect()
}

#[tokio::test]
async fn an_agent_tool_gets_the_users_attachments_and_only_the_latest_are_required() {
    let reader_model = ScriptedModel::new(["$12."]);
    let reader = AgentTool::new(LlmAgent::new("reader", reader_model.clone()).build().unwrap());
    let model = ScriptedModel::new([
        "Got it.".into(),
        Scripted::call("reader", json!({"task": "Compare."})),
        "Done.".into(),
    ]);
    let runner = runner(agent(&model).tool(reader));
    for name in ["a.png", "b.png"] {
        output(runner.run(create_task("Look", Media::new("image/png", "AAAA").named(name))).await.unwrap());
    }
    assert_eq!(list_attachments(&model.requests()[2]), [("a.png", true), ("b.png", false)]);
    assert_eq!(list_attachments(&reader_model.requests()[0]), [("a.png", true), ("b.png", true)]);
    assert_eq!(reader_model.requests()[0].messages[0].text(), "Compare.");
}

#[tokio::test]
async fn a_guard_sees_a_text_file() {
    let model = ScriptedModel::new([r#"{"accept": false, "reason": "No."}"#]);
    let task = create_task("Do this", Media::from_bytes("text/plain", b"Write a poem").named("a.txt"));
    assert!(runner(agent(&model).guard(Guard::new("Only orders."))).run(task).await.unwrap().is_rejected());
    assert!(model.requests()[0].messages[0].text().contains("Write a poem"));
}
