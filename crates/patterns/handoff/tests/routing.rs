//! Swarms, routers and hierarchies, on scripted models.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use consort_agent::{
    AgentHandle, BuildError, FnTool, Input, LlmAgent, Report, Result, Runner, StopWhen, from_fn,
};
use consort_core::Status;
use consort_handoff::{Hierarchy, Router, Swarm, Tree};
use consort_llm::ErrorKind;
use consort_llm::testing::{Scripted, ScriptedModel};
use serde_json::json;

fn agent(name: &str, model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new(name, model.clone()).build().unwrap()
}

fn echo(name: &str) -> AgentHandle {
    from_fn(name, async |input: Input, _| Ok(input.task()))
}

fn contributes(text: &str, next: &str, share: bool) -> Scripted {
    json!({"contribution": text, "next": next, "share": share}).to_string().into()
}

async fn run(team: Result<AgentHandle, BuildError>, task: &str) -> Report {
    Runner::new(team.unwrap()).run(task).await.unwrap()
}

fn seen(model: &ScriptedModel) -> String {
    json!(model.requests()).to_string()
}

#[tokio::test]
async fn a_swarm_takes_one_call_a_turn_and_keeps_private_work_from_peers() {
    let a = ScriptedModel::new([contributes("secret", "b", false), contributes("public", "c", true)]);
    let (b, c) = (ScriptedModel::new([contributes("notes", "a", true)]), ScriptedModel::new(["Report."]));
    let team = Swarm::new("swarm", [agent("a", &a), agent("b", &b), agent("c", &c)])
        .connect("a", ["b", "c"])
        .connect("b", ["a"]);
    let report = run(team.build(), "Go").await;
    assert_eq!(
        (report.speakers(), report.usage.calls, report.output.as_deref()),
        (vec!["a", "b", "a", "c"], 4, Some("Report."))
    );
    assert_eq!(
        report.parts.iter().map(|part| (&*part.output, part.private)).collect::<Vec<_>>()[..2],
        [("secret", true), ("notes", false)]
    );
    assert!(seen(&a).contains("secret") && !(seen(&b) + &seen(&c)).contains("secret"));
    assert!(seen(&c).contains("[b]: notes") && c.requests()[0].schema.is_none());
}

#[tokio::test]
async fn private_work_stays_private_when_its_run_never_finishes() {
    let a = ScriptedModel::from_fn(|_| contributes("secret", "b", false));
    let b = ScriptedModel::new([Scripted::error(ErrorKind::Auth), "Done.".into()]);
    let runner = Runner::new(
        Swarm::new("swarm", [agent("a", &a), agent("b", &b)]).connect("a", ["b"]).build().unwrap(),
    );
    assert_eq!(
        [runner.run("Go").await.unwrap().status, runner.run("Again").await.unwrap().status],
        [Status::Failed, Status::Done]
    );
    assert!(seen(&a).contains("secret") && !seen(&b).contains("secret"));
}

#[tokio::test]
async fn a_member_with_tools_works_first_and_chooses_second() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}
    let model = ScriptedModel::new([
        Scripted::call("look", json!({})),
        "Found it.".into(),
        r#"{"next": "b", "share": true}"#.into(),
    ]);
    let a = LlmAgent::new("a", model)
        .tool(FnTool::new("look", "", async |Nothing {}, _| Result::<_>::Ok("here")))
        .build()
        .unwrap();
    let report = run(Swarm::new("swarm", [a, echo("b")]).connect("a", ["b"]).build(), "Go").await;
    assert_eq!((report.speakers(), report.part("a")), (vec!["a", "b"], Some("Found it.")));
}

#[tokio::test]
async fn the_first_trigger_for_another_member_wins_until_a_limit_or_a_stop() {
    let team = || {
        Swarm::new("swarm", [echo("a"), echo("b"), echo("c")])
            .trigger("SELF", "a")
            .trigger("TECH", "c")
            .trigger("BILL", "b")
    };
    assert_eq!(run(team().build(), "nothing").await.speakers(), ["a"]);
    assert_eq!(run(team().build(), "TECH").await.speakers(), ["a", "c"]);
    let long = || team().trigger_when(|reply| reply.len() > 9, "b").build();
    assert_eq!(run(long(), "a longer one").await.speakers(), ["a", "b"]);
    assert_eq!(run(long(), "short").await.speakers(), ["a"]);
    let endless = run(team().max_turns(3).build(), "BILL SELF TECH").await;
    assert_eq!((endless.status, endless.speakers()), (Status::Limit, vec!["a", "c", "a"]));
    let stopped = run(team().stop_when(StopWhen::max_messages(2)).build(), "SELF TECH").await;
    assert_eq!(
        (stopped.status, &*stopped.stop_reason, stopped.handoffs.len()),
        (Status::Done, "max_messages", 1)
    );
}

#[tokio::test]
async fn a_routers_guard_keeps_the_whole_team() {
    for (accept, output, stop_reason) in [(true, "Taxes", "finished"), (false, "Because.", "rejected")] {
        let verdict = format!(r#"{{"accept": {accept}, "reason": "Because."}}"#);
        let model = ScriptedModel::new([&*verdict].into_iter().chain(accept.then_some(r#"{"agent": "b"}"#)));
        let router =
            LlmAgent::new("r", model).guard(consort_agent::Guard::new("Only cooking.")).build().unwrap();
        let report =
            run(Router::new("desk", [echo("a"), echo("b")]).by_agent(router).default("a").build(), "Taxes")
                .await;
        assert_eq!((report.output.as_deref(), &*report.stop_reason), (Some(output), stop_reason));
    }
}

#[tokio::test]
async fn a_router_is_asked_three_times_and_then_never_guessed_for() {
    let team = |replies: &[&str]| {
        Router::new("desk", [echo("a"), echo("b")])
            .by_agent(agent("r", &ScriptedModel::new(replies.to_vec())))
    };
    let report = run(team(&["b", r#"{"agent": "B"}"#, r#"{"agent": "b"}"#]).build(), "the task").await;
    assert_eq!((report.speakers(), report.output.as_deref()), (vec!["b"], Some("the task")));
    assert_eq!(run(team(&["b?"; 3]).build(), "Go").await.stop_reason, "invalid_output");
    assert_eq!(run(team(&["b?"; 3]).default("a").build(), "Go").await.speakers(), ["a"]);

    let broken = agent("r", &ScriptedModel::new([Scripted::error(ErrorKind::Auth)]));
    assert_eq!(
        run(Router::new("desk", [echo("a")]).by_agent(broken).default("a").build(), "Go").await.stop_reason,
        "auth"
    );
}

#[tokio::test]
async fn rules_and_functions_route_without_a_model() {
    let team = || Router::new("desk", [echo("a"), echo("b")]);
    let rules = || team().rule("(?i)invoice", "b").rule("invoice|bug", "a");
    assert_eq!(run(rules().build(), "An invoice").await.speakers(), ["b"]);
    assert_eq!(
        run(rules().build(), "Hello").await.error.unwrap(),
        "(route): no rule matches the task; add a `default`"
    );
    assert_eq!(run(team().by_fn(str::to_lowercase).build(), "B").await.speakers(), ["b"]);
    assert_eq!(run(team().by_fn(str::to_lowercase).default("a").build(), "C").await.speakers(), ["a"]);
}

#[tokio::test]
async fn a_hierarchy_descends_by_whole_words_as_deep_as_it_may() {
    let team = || {
        let crashes = echo("crashes");
        let bugs = Tree::new(echo("bugs"))
            .tags(["bug", "C++", "故障"])
            .child(Tree::new(crashes.clone()).tags(["Won't start"]));
        Hierarchy::new(
            "tree",
            Tree::new(echo("root")).child(bugs).child(Tree::new(crashes).when(|task| task.ends_with("!!"))),
        )
    };
    for (task, expected) in [
        ("A BUG: it won't start", "crashes"),
        ("(c++)", "bugs"),
        ("有故障了", "bugs"),
        ("debugging", "root"),
        ("Help!!", "crashes"),
    ] {
        assert_eq!(run(team().build(), task).await.speakers(), [expected], "{task}");
    }
    assert_eq!(run(team().max_depth(1).build(), "A BUG: it won't start").await.speakers(), ["bugs"]);
}

#[test]
fn mistakes_are_reported_when_building() {
    let members = || [echo("a"), echo("b")];
    for (built, problem) in [
        (Swarm::new("t", members()).build(), "nothing leads to `b`"),
        (Swarm::new("t", members()).trigger("x", "c").build(), "a trigger names `c`"),
        (Swarm::new("t\x1b", [echo("a")]).build(), "control character"),
        (LlmAgent::new("a\n", ScriptedModel::from_fn(|_| "")).build(), "control character"),
        (Swarm::new("t", [echo("finish")]).build(), "`finish` ends a swarm"),
        (Router::new("t", members()).build(), "it needs one way to pick"),
        (Router::new("t", members()).rule("x", "c").build(), "a rule names `c`"),
        (
            Router::new("t", members()).rule("(", "a").default("b").build(),
            "`(` is not a regular expression: unclosed group",
        ),
        (Hierarchy::new("t", Tree::new(echo("a")).child(Tree::new(echo("b")))).build(), "`b` has no tags"),
        (
            Hierarchy::new("t", Tree::new(echo("a")).child(Tree::new(echo("a")).tags(["x"]))).build(),
            "two members are called `a`",
        ),
    ] {
        let found = built.unwrap_err().to_string();
        assert!(found.contains(problem), "{found}");
    }
}
