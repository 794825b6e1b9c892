use consort_agent::{Compaction, Error};
use consort_llm::{ErrorKind, Request};

use crate::*;

fn text_of(request: &Request) -> String {
    serde_json::to_string(&request.messages).unwrap()
}

fn flood(bytes: usize) -> FnTool {
    FnTool::new("refund", "", move |Refund { order }, _| async move {
        Ok::<_, Error>(order + &"é".repeat(bytes / 2))
    })
}

/// Makes three calls at once, and then answers. It refuses a request of more than `most` bytes.
fn worker(most: usize) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| match request.messages.last().unwrap().tool_results().count() {
        _ if request.size() > most => Scripted::error(ErrorKind::Overflow),
        _ if request.instructions.starts_with("Summarise") => format!(
            "It was{} blue.",
            if text_of(request).contains(" blue") && !text_of(request).contains("not blue") {
                ""
            } else {
                " not"
            }
        )
        .into(),
        0 => refund("A").and_call("refund", json!({"order": "B"})).and_call("refund", json!({"order": "C"})),
        _ => "Done.".into(),
    })
}

#[tokio::test]
async fn at_every_window_the_task_stays_and_calls_keep_their_results() {
    for window in (400..2400).step_by(37) {
        // The scripted model itself refuses a history that is not valid.
        let model = worker(window * 3 + 100).with_window(window as u32);
        let runner = runner(agent(&model).instructions("Be brief.").tool(flood(300)));
        for turn in 0..8 {
            assert_eq!(output(runner.run(format!("Task {turn}.")).await.unwrap()), "Done.");
            let last = model.requests().pop().unwrap();
            assert!(
                text_of(&last).contains(&format!("Task {turn}."))
                    && text_of(&last).contains("Task 0.")
                    && last.instructions == "Be brief."
            );
        }
        assert_eq!(model.requests().len(), 16, "window {window}");
        assert!(text_of(&model.requests()[15]).contains("left out"));
    }
}

#[tokio::test]
async fn trimmed_requests_mostly_extend_the_one_before() {
    let model = ScriptedModel::from_fn(|_| "Noted.").with_window(2000);
    let mut runner = runner(agent(&model));
    let mut events = runner.subscribe();
    for turn in 0..100 {
        output(runner.run(format!("Message {turn} {}", "word ".repeat(20))).await.unwrap());
    }
    let misses =
        model.requests().windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)).count();
    assert!((1..=12).contains(&misses), "{misses}");
    while !matches!(events.next().await.unwrap().data, consort_core::EventData::Compacted { .. }) {}
}

#[tokio::test]
async fn a_huge_result_is_cut_and_marked_after_one_overflow() {
    let model = ScriptedModel::from_fn(|request| match request.messages.len() {
        1 => refund("A"),
        _ if request.size() > 1_200_000 => Scripted::error(ErrorKind::Overflow),
        _ => "Done.".into(),
    });
    let runner = runner(agent(&model).tool(flood(2 << 20)));
    assert_eq!(output(runner.run("Go").await.unwrap()), "Done.");
    assert!(results(&model)[0].starts_with("Aéé") && results(&model)[0].ends_with("more bytes]"));
    assert_eq!(consort_core::replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test]
async fn a_task_that_cannot_fit_fails_whole_and_the_thread_goes_on() {
    let model = worker(3100).with_window(1000);
    let runner = runner(agent(&model).tool(flood(10)));
    let task = "fact ".repeat(2000);
    assert_eq!(runner.run(&*task).await.unwrap().stop_reason, "context_overflow");
    assert!(matches!(&model.requests()[..], [only] if only.messages[0].text() == task));
    assert_eq!(output(runner.run("A shorter one.").await.unwrap()), "Done.");
}

#[tokio::test]
async fn a_summary_carries_old_facts_and_is_only_extended() {
    let model = worker(6100).with_window(2000);
    let runner = runner(agent(&model).tool(flood(100)).compaction(Compaction::Summarize));
    for task in ["Hello.", "My kettle is blue."].into_iter().chain(["Go on."; 20]) {
        output(runner.run(task).await.unwrap());
    }
    let requests = model.requests();
    assert!(text_of(requests.last().unwrap()).contains("earlier conversation: It was blue."));
    let summaries = requests.iter().filter(|request| request.instructions.starts_with("Summarise"));
    assert_eq!(summaries.filter(|request| text_of(request).contains("My kettle")).count(), 1);
    assert_eq!(consort_core::replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}
