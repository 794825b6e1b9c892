//! Outages of any model or tool, followed by a rerun, give the figures of an unbroken run.

use std::collections::HashSet;
use std::sync::Arc;

use consort_agent::{AgentTool, Error, FnTool, LlmAgent, ToolError};
use consort_eval::{Expect, Results};
use consort_fanout::{Ensemble, Merge};
use consort_llm::{ErrorKind, Request};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::*;

const COMPONENTS: [&str; 8] =
    ["expert", "novice", "archivist", "look_up", "refund", "user", "judge", "check"];

/// Makes about half the calls of some components fail.
struct Outages {
    rng: fastrand::Rng,
    unavailable: Vec<&'static str>,
    failed: HashSet<&'static str>,
}

type SharedOutages = Arc<Mutex<Outages>>;

fn should_fail(outages: &SharedOutages, component: &'static str) -> bool {
    let mut outages = outages.lock();
    let fails = outages.unavailable.contains(&component) && outages.rng.bool();
    outages.failed.extend(fails.then_some(component));
    fails
}

fn create_model(
    outages: &SharedOutages,
    name: &'static str,
    respond: fn(&Request) -> Scripted,
) -> ScriptedModel {
    let outages = outages.clone();
    let kind = [ErrorKind::Transient, ErrorKind::RateLimit, ErrorKind::Auth][name.len() % 3];
    ScriptedModel::from_fn(
        move |request| if should_fail(&outages, name) { Scripted::error(kind) } else { respond(request) },
    )
}

fn create_tool(outages: &SharedOutages, name: &'static str) -> FnTool {
    let outages = outages.clone();
    FnTool::new(name, "", move |_: Map<String, Value>, _| {
        let error = should_fail(&outages, name).then(|| match name {
            "look_up" => ToolError::Failed(Error::new(ErrorKind::Transient, "connection refused")),
            _ => ToolError::Unknown("it timed out".into()),
        });
        async move { error.map_or(Ok(format!("{name} succeeded")), Err) }
    })
}

fn repeat_results(request: &Request) -> Option<Scripted> {
    let results: Vec<_> = request.messages.last()?.tool_results().map(|result| result.text()).collect();
    (!results.is_empty()).then(|| results.join(", ").into())
}

/// The ensemble would tolerate a failed member, and an agent a failed tool.
fn create_evaluation_parts(outages: &SharedOutages) -> (Suite, AgentHandle) {
    let archivist = create_model(outages, "archivist", |request| {
        repeat_results(request).unwrap_or_else(|| Scripted::call("look_up", json!({})))
    });
    let archivist = LlmAgent::new("archivist", archivist)
        .tool(create_tool(outages, "look_up").idempotent())
        .build()
        .unwrap();
    let expert = create_model(outages, "expert", |request| {
        repeat_results(request).unwrap_or_else(|| {
            Scripted::call("archivist", json!({"task": "Look."})).and_call("refund", json!({}))
        })
    });
    let expert = LlmAgent::new("expert", expert)
        .tool(AgentTool::new(archivist).named("archivist"))
        .tool(create_tool(outages, "refund").approval());
    let novice = LlmAgent::new("novice", create_model(outages, "novice", |_| "No idea.".into()));
    let team = Ensemble::new("both", [expert.build().unwrap(), novice.build().unwrap()])
        .merge(Merge::Join)
        .build()
        .unwrap();

    let scenarios =
        ["look_up succeeded", "refund succeeded", "no idea", "voucher", "succeeded"].map(|text| {
            let expect = Expect::new().contains(text).final_state(create_tool(outages, "check"));
            Scenario::new(text).goal(text).answer("approval", "approve").expect(expect)
        });
    let user = create_model(outages, "user", |request| {
        says(&format!("Message {}.", request.messages.len()), request.messages.len() > 1)
    });
    let judge = create_model(outages, "judge", |request| {
        verdict(4, u8::from(!request.messages[0].text().contains(r#"["succeeded"]"#)))
    });
    (Suite::new(scenarios).user(user).judge(Judge::new(judge)).trials(2), team)
}

fn extract_figures(Results { summary, trials, .. }: &Results) -> Value {
    let trials: Vec<_> = trials
        .iter()
        .map(|trial| json!([trial.status, trial.reasons, trial.transcript, trial.usage]))
        .collect();
    json!([summary.pass_rate, summary.pass_k, summary.metrics, summary.per_trial.tokens, trials])
}

#[tokio::test]
async fn outages_and_reruns_give_the_figures_of_an_unbroken_run() {
    let outages = Arc::new(Mutex::new(Outages {
        rng: fastrand::Rng::with_seed(19),
        unavailable: Vec::new(),
        failed: HashSet::new(),
    }));
    let (suite, team) = create_evaluation_parts(&outages);
    let unbroken = Bench::new().run(&suite, &team, "1").await;
    assert_eq!((unbroken.summary.passed, unbroken.summary.failed), (6, 4), "{:?}", unbroken.failures());
    for case in 0..24 {
        let bench = Bench::new();
        let mut results = unbroken.clone();
        for round in 0..3 {
            {
                let mut outages = outages.lock();
                let second = COMPONENTS[outages.rng.usize(..COMPONENTS.len())];
                outages.unavailable =
                    if round < 2 { vec![COMPONENTS[case % COMPONENTS.len()], second] } else { Vec::new() };
            }
            if round == 0 || results.summary.count_missing() > 0 {
                results = bench.run(&suite, &team, "1").await;
            }
            for (trial, expected) in
                results.trials.iter().zip(&unbroken.trials).filter(|(trial, _)| trial.status.is_scored())
            {
                assert_eq!(trial.reasons, expected.reasons, "case {case}, round {round}");
            }
            assert!(results.summary.worst_case_pass_rate <= unbroken.summary.pass_rate.mean, "case {case}");
        }
        assert_eq!(extract_figures(&results), extract_figures(&unbroken), "case {case}");
    }
    assert_eq!(outages.lock().failed, HashSet::from(COMPONENTS));
}
