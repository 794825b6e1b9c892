//! The patterns in which agents take turns, and their stop conditions.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::time::Duration;

use consort_agent::{
    AgentHandle, Budget, BuildError, Input, LlmAgent, Reply, ReplyMode, Report, Runner, Sequence, StopWhen,
    from_fn,
};
use consort_core::{Answer, Status};
use consort_llm::Message;
use consort_llm::testing::{Scripted, ScriptedModel};
use consort_turns::{Blackboard, Manual, Random, RoundRobin, Supervisor};
use serde_json::json;

fn agent(name: &str, model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new(name, model.clone()).build().unwrap()
}

fn always(name: &str, text: &'static str) -> AgentHandle {
    agent(name, &ScriptedModel::from_fn(move |_| text))
}

fn abc() -> [AgentHandle; 3] {
    [always("a", "Abandoned."), always("b", "It is DONE."), always("c", " END\n")]
}

async fn run(team: Result<AgentHandle, BuildError>) -> Report {
    Runner::new(team.unwrap()).run("Say done, or STOP").await.unwrap()
}

fn ending(report: &Report) -> String {
    assert_eq!(report.status, Status::Done, "{report:?}");
    format!("{} {}", report.speakers().concat(), report.stop_reason)
}

fn texts(model: &ScriptedModel) -> Vec<String> {
    model.requests().pop().unwrap().messages.iter().map(Message::text).collect()
}

#[tokio::test]
async fn stop_conditions_look_only_at_whole_words_in_replies() {
    use StopWhen as When;
    for (stop, expected) in [
        (When::mentions("done") | When::mentions("STOP") | When::says("DONE"), "abcab max_turns"),
        (When::mentions("DONE"), "ab mentions"),
        (When::says("END"), "abc says"),
        (When::tokens(330), "abc tokens"),
        (When::max_messages(4) | When::says("END"), "abc says"),
        (When::max_messages(4) & When::mentions("DONE"), "abca max_messages & mentions"),
        (When::custom("second", |replies| replies.len() == 2), "ab second"),
    ] {
        assert_eq!(
            ending(&run(RoundRobin::new("t", abc()).max_turns(5).stop_when(stop).build()).await),
            expected
        );
    }
    let stopper = from_fn("s", async |_, _| Ok(Reply::from("Enough.").stop()));
    assert_eq!(
        ending(&run(RoundRobin::new("t", [always("a", "Hi"), stopper]).build()).await),
        "as stop_message"
    );
}

#[tokio::test]
async fn a_later_message_starts_the_count_afresh_in_the_same_conversation() {
    let model = ScriptedModel::new(["one", "two"]);
    let team =
        RoundRobin::new("t", [agent("a", &model), always("b", "DONE")]).stop_when(StopWhen::mentions("DONE"));
    let runner = Runner::new(team.build().unwrap());
    for task in ["First", "Second"] {
        assert_eq!(ending(&runner.run(task).await.unwrap()), "ab mentions");
    }
    assert_eq!(texts(&model), ["First", "one", "[b]: DONE\n\nSecond"]);
}

#[tokio::test]
async fn a_sequence_shows_each_member_the_task_and_only_the_previous_output() {
    let (last, [a, b, _]) = (ScriptedModel::new(["Final."]), abc());
    let report = run((a >> b >> agent("c", &last)).build()).await;
    assert_eq!(
        (report.output.as_deref(), &*report.turns[0].path[0], report.part("a")),
        (Some("Final."), "a-b-c", Some("Abandoned."))
    );
    assert_eq!(texts(&last), ["Say done, or STOP\n\n[b]: It is DONE."]);
    assert_eq!(
        ending(&run(Sequence::new("t", abc()).stop_when(StopWhen::mentions("DONE")).build()).await),
        "ab mentions"
    );
}

#[tokio::test]
async fn a_nested_team_speaks_as_one_member() {
    let (listener, [a, b, _]) = (ScriptedModel::new(["Heard."]), abc());
    let pair = (a >> b).named("pair").build().unwrap();
    assert_eq!(
        ending(&run(RoundRobin::new("t", [pair, agent("c", &listener)]).max_turns(2).build()).await),
        "abc max_turns"
    );
    assert_eq!(texts(&listener), ["Say done, or STOP\n\n[pair]: It is DONE."]);
}

#[tokio::test]
async fn a_blackboard_goes_in_rounds_until_the_board_will_do() {
    assert_eq!(ending(&run(Blackboard::new("t", abc()).max_rounds(2).build()).await), "abcabc max_rounds");
    let report =
        run(Blackboard::new("t", abc()).until(|board| board.matches("DONE").count() == 2).build()).await;
    assert_eq!((ending(&report), report.parts.len()), ("abcab board".into(), 5));
}

#[tokio::test]
async fn random_picks_are_uniform_repeat_under_a_seed_and_survive_a_resume() {
    let seeded = async |seed| ending(&run(Random::new("t", abc()).max_turns(300).seed(seed).build()).await);
    let picks = seeded(7).await;
    assert!(picks == seeded(7).await && picks != seeded(8).await);
    assert!(['a', 'b', 'c'].iter().all(|name| (70..130).contains(&picks.matches(*name).count())), "{picks}");

    let runner = Runner::new(Random::new("t", abc()).max_turns(30).build().unwrap()).thread("t");
    let before = runner.clone().provide(Budget::default().calls(20)).run("Go").await.unwrap();
    assert_eq!(runner.resume().await.unwrap().turns[..20], before.turns);
}

#[tokio::test]
async fn a_manual_team_waits_before_each_turn() {
    let runner = Runner::new(Manual::new("t", abc()).build().unwrap());
    assert_eq!(runner.run("Go").await.unwrap().waiting[0].question.kind, "choice");
    runner.answer([Answer::new("nobody")]).await.unwrap_err();
    assert_eq!(
        runner.answer([Answer::new("b")]).await.unwrap().waiting[0].question.prompt,
        "b said: It is DONE.\nWho is next?"
    );
    assert_eq!(ending(&runner.answer([Answer::new("finish")]).await.unwrap()), "b finished");
}

#[tokio::test(start_paused = true)]
async fn a_supervisors_asks_run_at_once_and_its_last_round_has_no_tools() {
    let ask = |task: &str| Scripted::call("ask_w", json!({"task": task}));
    let boss = ScriptedModel::new([
        ask("one").and_call("ask_w", json!({})).and_call("ask_w", json!({"task": "two"})),
        ask("three"),
        "All done.".into(),
    ]);
    let worker = ScriptedModel::from_fn(|request| {
        Scripted::text(format!("did {}", request.messages[0].text())).after(Duration::from_secs(1))
    });
    let started = tokio::time::Instant::now();
    let report =
        run(Supervisor::new("t", agent("s", &boss), [agent("w", &worker)]).max_rounds(2).build()).await;
    assert_eq!((ending(&report), started.elapsed().as_secs()), ("swwsws max_rounds".into(), 2));
    assert_eq!(report.parts.iter().map(|part| &*part.input).collect::<Vec<_>>(), ["one", "two", "three"]);

    let last = boss.requests().pop().unwrap();
    let results: Vec<_> =
        last.messages.iter().flat_map(Message::tool_results).map(|result| result.text()).collect();
    assert_eq!(
        results,
        ["did one", "Error: the argument `task` must be text that says what to do", "did two", "did three"]
    );
    assert_eq!((boss.requests()[1].tools.len(), last.tools.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_round_runs_32_tasks_at_once() {
    for (tasks, seconds) in [(32, 1), (33, 2)] {
        let ask = || json!({"task": "Go"});
        let asks = (1..tasks).fold(Scripted::call("ask_w", ask()), |asks, _| asks.and_call("ask_w", ask()));
        let worker = ScriptedModel::from_fn(|_| Scripted::text("Done.").after(Duration::from_secs(1)));
        let (boss, started) = (ScriptedModel::new([asks, "Over.".into()]), tokio::time::Instant::now());
        let report = run(Supervisor::new("t", agent("s", &boss), [agent("w", &worker)]).build()).await;
        assert_eq!((report.parts.len(), started.elapsed().as_secs()), (tasks, seconds));
    }
}

#[tokio::test]
async fn rules_or_functions_can_pick_a_supervisors_workers() {
    let boss = ScriptedModel::from_fn(|_| "Summary.");
    let team = || Supervisor::new("t", agent("s", &boss), abc());
    assert_eq!(
        ending(&run(team().rule("STOP", "b").rule("DONE", "c").rule("never", "a").build()).await),
        "bcs finished"
    );
    assert_eq!(texts(&boss), ["Say done, or STOP\n\n[b]: It is DONE.\n\n[c]:  END\n"]);
    assert_eq!(
        ending(&run(team().by_fn(|_, _| Some("b")).stop_when(StopWhen::max_messages(2)).build()).await),
        "bbs max_messages"
    );
    let in_turn = team()
        .by_fn(|task, results| ["c", "a"].get(results.len()).copied().filter(|_| task.contains("STOP")));
    assert_eq!(ending(&run(in_turn.build()).await), "cas finished");

    let function = from_fn("f", async |input: Input, _| {
        Ok(if matches!(input.reply_mode, ReplyMode::Delegation) {
            Reply::default().assign("c", "Go")
        } else {
            "Over.".into()
        })
    });
    assert_eq!(
        ending(&run(Supervisor::new("t", function, abc()).max_rounds(1).build()).await),
        "fcf max_rounds"
    );
}

#[test]
fn mistakes_are_reported_when_building() {
    for (built, problem) in [
        (RoundRobin::new("t", []).build(), "it has no members"),
        (Random::new("t", abc()).max_turns(0).build(), "`max_turns` is 0"),
        (Blackboard::new("t", abc()).max_rounds(0).build(), "`max_rounds` is 0"),
        (RoundRobin::new("t", abc()).stop_when(StopWhen::mentions(" ")).build(), "text is empty"),
        (Manual::new("t", [always("finish", "")]).build(), "`finish` ends the team"),
        ((always("a", "") >> always("a", "")).build(), "two members are called `a`"),
        (
            Supervisor::new("t", always("a", ""), abc()).build(),
            "`a` cannot be both its supervisor and a member",
        ),
        (Supervisor::new("t", always("s", ""), abc()).rule("x", "d").build(), "a rule names `d`"),
    ] {
        let found = built.unwrap_err().to_string();
        assert!(found.contains(problem), "{found}");
    }
}
