use consort_agent::{Budget, Input, from_fn};
use consort_llm::{Price, Priced};

use crate::*;

fn endless() -> ScriptedModel {
    ScriptedModel::from_fn(|_| refund("A").after(Duration::from_millis(20)))
}

#[tokio::test(start_paused = true)]
async fn an_endless_tool_loop_stops_at_each_kind_of_limit_and_stays_stopped() {
    let none = Budget::default();
    for (budget, reason, calls) in [
        (none, "max_steps", 25),
        (none.calls(3), "budget_calls", 3),
        (none.tokens(220), "budget_tokens", 2),
        (none.usd(0.35), "budget_usd", 4),
    ] {
        let model = endless();
        let agent = LlmAgent::new("solo", Priced::new(model.clone(), Price::per_million(1000.0, 0.0)));
        let runner = runner(agent.tool(Refunds::default().tool())).provide(budget);
        for report in [runner.run("Go").await.unwrap(), runner.resume().await.unwrap()] {
            assert_eq!(
                (report.status, &*report.stop_reason, report.usage.calls),
                (Status::Limit, reason, calls)
            );
        }
        assert_eq!(model.requests().len() as u64, calls);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_at_once_never_overshoot_and_no_caller_can_swallow_the_limit() {
    let model = ScriptedModel::from_fn(|_| Scripted::text("Hi").after(Duration::from_secs(1)));
    let member = agent(&model).build().unwrap();
    let team = from_fn("team", move |input: Input, mut cx| {
        let calls: Vec<_> = (0..10).map(|_| member.call(input.clone(), &mut cx)).collect();
        async { Ok(futures_util::future::join_all(calls).await.iter().flatten().count().to_string()) }
    });
    let runner = Runner::new(team).provide(Budget::default().calls(4));
    let report = runner.run("Go").await.unwrap();
    assert_eq!((report.status, report.usage.calls, model.requests().len()), (Status::Limit, 4, 4));
    let report = runner.provide(Budget::default().calls(10)).resume().await.unwrap();
    assert_eq!((report.usage.calls, report.turns.len(), output(report)), (10, 11, "10".into()));
}

#[tokio::test]
async fn time_spent_waiting_for_a_person_is_free() {
    let model = ScriptedModel::new([refund("A"), refund("B").after(Duration::from_millis(1100))]);
    let tool = Refunds::default().tool().approval_if(|call| call["order"] == "A");
    let runner = runner(agent(&model).tool(tool)).provide(Budget::default().time(Duration::from_secs(1)));
    assert_eq!(runner.run("Go").await.unwrap().status, Status::Waiting);
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(answer(&runner, "approve").await.stop_reason, "budget_seconds");
    assert_eq!(runner.resume().await.unwrap().usage.calls, 2);
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_cannot_be_measured_is_not_ignored() {
    let runner =
        runner(agent(&endless()).tool(Refunds::default().tool())).provide(Budget::default().usd(5.0));
    assert!(runner.run("Go").await.unwrap().error.unwrap().contains("the cost of a call is unknown"));
}
