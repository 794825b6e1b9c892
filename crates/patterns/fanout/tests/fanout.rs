//! The patterns in which agents run at once.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use consort_agent::{AgentHandle, BuildError, Input, LlmAgent, Report, Runner, from_fn};
use consort_core::{Status, replay};
use consort_fanout::{Ensemble, MapReduce, Merge, Parallel, Split};
use consort_llm::ErrorKind;
use consort_llm::testing::{Scripted, ScriptedModel};

fn agent(name: &str, model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new(name, model.clone()).build().unwrap()
}

fn saying(name: &str, replies: impl IntoIterator<Item = impl Into<Scripted>>) -> AgentHandle {
    agent(name, &ScriptedModel::new(replies))
}

fn slowly(text: &str, seconds: u64) -> Scripted {
    Scripted::text(text).after(Duration::from_secs(seconds))
}

fn refusal() -> Scripted {
    Scripted::error(ErrorKind::Refusal)
}

fn echo(name: &str) -> AgentHandle {
    from_fn(name, async |input: Input, _| Ok(input.task()))
}

async fn run(team: Result<AgentHandle, BuildError>, task: &str) -> Report {
    Runner::new(team.unwrap()).run(task).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn parallel_keeps_declared_order_and_resumes_only_what_failed() {
    let members = [
        saying("a", [slowly("one", 9)]),
        saying("b", [refusal(), "two".into()]),
        saying("c", [refusal(), "three".into()]),
    ];
    let runner = Runner::new(Parallel::new("t", members).build().unwrap());
    assert_eq!(
        runner.run("Go").await.unwrap().error.unwrap(),
        "b: a scripted failure; c: a scripted failure"
    );
    let report = runner.resume().await.unwrap();
    assert_eq!((report.speakers(), report.part("b")), (vec!["a", "b", "c"], Some("two")));
    assert_eq!(report.output.unwrap(), "[a]\none\n\n[b]\ntwo\n\n[c]\nthree");
}

#[tokio::test(start_paused = true)]
async fn an_ensemble_outlives_failed_and_late_members_and_replays_so() {
    let late = saying("late", [Scripted::call("nothing", serde_json::json!({})), slowly("x", 60)]);
    let members =
        [saying("bad", [refusal()]), late, saying("c", ["x"]), saying("d", ["Yes."]), saying("e", ["yes "])];
    let runner = Runner::new(
        Ensemble::new("t", members).timeout(Duration::from_secs(2)).merge(Merge::Vote).build().unwrap(),
    );
    let report = runner.run("Go").await.unwrap();
    let failures: Vec<_> =
        report.failures.iter().map(|failure| format!("{}: {}", failure.agent, failure.error)).collect();
    assert_eq!(
        (report.output.as_deref(), failures),
        (Some("Yes."), vec!["bad: a scripted failure".into(), "late: timed out after 2s".into()])
    );
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test]
async fn an_ensemble_that_all_fail_gives_each_cause_and_tries_all_again() {
    let members = ["a", "b"].map(|name| saying(name, [refusal(), name.into()]));
    let runner = Runner::new(Ensemble::new("t", members).build().unwrap());
    assert_eq!(
        runner.run("Go").await.unwrap().error.unwrap(),
        "a: a scripted failure; b: a scripted failure"
    );
    assert_eq!(runner.resume().await.unwrap().output.unwrap(), "[a]\na\n\n[b]\nb");
}

#[tokio::test]
async fn each_merge_breaks_ties_by_declared_order() {
    let judge = ScriptedModel::new(["Judged."]);
    for (merge, expected) in [
        (Merge::Vote, "éé"),
        (Merge::Longest, "abc"),
        (Merge::with(|parts| parts.len().to_string()), "3"),
        (Merge::Agent(agent("judge", &judge)), "Judged."),
    ] {
        let members = [saying("a", ["éé"]), saying("b", ["abc"]), saying("c", ["xyz"])];
        assert_eq!(
            run(Ensemble::new("t", members).merge(merge).build(), "Go").await.output.unwrap(),
            expected
        );
    }
    assert!(
        judge.requests()[0].messages[0].text().starts_with("Go\n\nAnswers to merge into one:\n\n[a]\néé")
    );
}

#[tokio::test]
async fn splits_drop_nothing_and_invent_nothing() {
    let jsonl = "{\"id\": 7, \"input\": \"a\"}\r\n\r\n{\"input\": {\"b\": 1}}";
    for (split, task, expected) in [
        (Split::Lines, "a\r\n \r\n b\nc", r#"a 1 "a", b 2 " b", a 3 "c""#),
        (Split::Paragraphs, "\na\r\nb\r\n\t\r\n\r\nc\n", r#"a 1 "a\nb", b 2 "c""#),
        (Split::Tokens(2), "one two three ééééé", r#"a 1 "one two", b 2 "three", a 3 "éééé", b 4 "é""#),
        (Split::JsonLines, jsonl, r#"a 7 "a", b 3 "{\"b\":1}""#),
        (Split::with(|task| task.split(';').map(String::from).collect()), "a;b", r#"a 1 "a", b 2 "b""#),
    ] {
        let report = run(MapReduce::new("t", split, [echo("a"), echo("b")]).build(), task).await;
        let parts: Vec<_> =
            report.parts.iter().map(|part| format!("{} {} {:?}", part.name, part.id, part.output)).collect();
        assert_eq!(parts.join(", "), expected);
    }
    for (task, problem) in [
        ("{\"input\": \"a\"}\noops", "line 2"),
        ("{\"id\": 1}", "has no `input`"),
        ("{\"id\": 2, \"input\": 1}\n{\"input\": 1}", "id `2` again"),
    ] {
        let report = run(MapReduce::new("t", Split::JsonLines, [echo("a")]).build(), task).await;
        assert!(report.turns.is_empty() && report.error.as_ref().unwrap().contains(problem), "{report:?}");
    }
}

#[tokio::test]
async fn a_mappers_subtasks_all_run_each_with_the_task() {
    let mapper = saying("m", [r#"{"subtasks": []}"#, r#"{"subtasks": ["x", "y", "x", "z"]}"#]);
    let report = run(
        MapReduce::new("t", Split::Mapper(mapper), [echo("w")]).subtasks(2).reducer(echo("r")).build(),
        "All",
    )
    .await;
    assert_eq!(
        (report.speakers().concat(), report.part("2")),
        ("wwwwr".into(), Some("The whole task: All\n\nDo only this part of it: y"))
    );
    assert!(report.output.unwrap().starts_with("Task: All\n\nResults to combine into one answer:\n\n[1]\n"));
}

#[tokio::test]
async fn failures_are_listed_up_to_the_limit_and_one_more_is_tried_again() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = mended.clone();
    let worker = ScriptedModel::from_fn(move |request| match &*request.messages[0].text() {
        "bad" => refusal(),
        "flaky" if !is_mended.load(Ordering::SeqCst) => refusal(),
        text => text.into(),
    });
    let runner = Runner::new(
        MapReduce::new("t", Split::Lines, [agent("w", &worker)])
            .max_failures(1)
            .reducer(echo("r"))
            .build()
            .unwrap(),
    );
    assert_eq!(runner.run("fine\nbad\nflaky").await.unwrap().status, Status::Failed);
    mended.store(true, Ordering::SeqCst);
    let report = runner.resume().await.unwrap();
    assert_eq!((&*report.failures[0].id, report.parts.len(), worker.requests().len()), ("2", 2, 5));
    assert!(report.output.unwrap().ends_with("[3]\nflaky\n\nThese subtasks failed, and have no result: 2."));
}

#[tokio::test]
async fn a_reducer_works_in_levels_when_the_results_overflow() {
    let adding = |most: usize| {
        let model = ScriptedModel::from_fn(move |request| {
            let numbers: Vec<u32> =
                request.messages[0].text().lines().filter_map(|line| line.parse().ok()).collect();
            if numbers.len() > most {
                Scripted::error(ErrorKind::Overflow)
            } else {
                numbers.iter().sum::<u32>().to_string().into()
            }
        });
        MapReduce::new("t", Split::Lines, [echo("w")]).reducer(agent("r", &model)).build()
    };
    let task: String = (1..=100).map(|number| format!("{number}\n")).collect();
    assert_eq!(run(adding(6), &task).await.output.unwrap(), "5050");
    assert!(run(adding(1), &task).await.error.unwrap().contains("do not get short enough"));
    assert!(run(adding(0), &task).await.error.unwrap().contains("the result [1] alone is too long"));
}

#[tokio::test]
async fn a_reducer_is_sent_no_more_than_its_window_though_its_server_would_not_refuse() {
    let model = ScriptedModel::from_fn(|request| {
        request.messages[0]
            .text()
            .lines()
            .filter_map(|line| line.parse::<u32>().ok())
            .sum::<u32>()
            .to_string()
    })
    .with_window(100);
    let task: String = (1..=100).map(|number| format!("{number}\n")).collect();
    let report =
        run(MapReduce::new("t", Split::Lines, [echo("w")]).reducer(agent("r", &model)).build(), &task).await;
    assert_eq!(report.output.unwrap(), "5050");
    assert!(model.requests().iter().all(|request| request.size() <= 300));
}

#[test]
fn mistakes_are_reported_when_building() {
    let lines = || MapReduce::new("t", Split::Lines, [echo("a")]);
    for (built, problem) in [
        (Parallel::new("t", [echo("a")]).concurrency(0).build(), "`concurrency` is 0"),
        (Ensemble::new("t", []).build(), "it has no members"),
        (Ensemble::new("t", [echo("a")]).timeout(Duration::ZERO).build(), "`timeout` is 0"),
        (lines().subtasks(3).build(), "`subtasks` is a hint to a mapper"),
        (MapReduce::new("t", Split::Tokens(0), [echo("a")]).build(), "`tokens` is 0"),
    ] {
        let found = built.unwrap_err().to_string();
        assert!(found.contains(problem), "{found}");
    }
}
