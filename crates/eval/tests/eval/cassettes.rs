//! Mocks, cassettes and the suite's budget.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use consort_agent::{Budget, Error, FnTool, LlmAgent};
use consort_eval::{Cassette, EvalError, Expect, Grade, Mock, RecordMode, Results, ToolPattern};
use serde_json::{Map, Value};

use super::*;

/// The agent refunds the order that the message names, and repeats the result.
struct Shop {
    model: ScriptedModel,
    refund_count: Arc<AtomicUsize>,
    bench: Bench,
    cassette_directory: tempfile::TempDir,
}

impl Shop {
    fn new() -> Self {
        let model =
            ScriptedModel::from_fn(|request| match request.messages.last().unwrap().tool_results().next() {
                Some(result) => result.text().into(),
                None => Scripted::call("refund", json!({"order": request.messages.last().unwrap().text()})),
            });
        Self {
            model,
            refund_count: Arc::default(),
            bench: Bench::new(),
            cassette_directory: tempfile::tempdir().unwrap(),
        }
    }

    fn create_team(&self, instructions: &str) -> AgentHandle {
        let counter = self.refund_count.clone();
        let refund = FnTool::new("refund", "", move |_: Map<String, Value>, _| {
            let number = counter.fetch_add(1, SeqCst) + 1;
            async move { Ok::<_, Error>(format!("refund {number}")) }
        });
        LlmAgent::new("desk", self.model.clone())
            .instructions(instructions)
            .tool(refund.approval())
            .build()
            .unwrap()
    }

    async fn evaluate(
        &self,
        suite: &Suite,
        instructions: &str,
        mode: RecordMode,
    ) -> Result<Results, EvalError> {
        let evaluation = self.bench.evaluation(suite, &self.create_team(instructions), instructions);
        let results = evaluation.with_cassette(Cassette::new(&self.cassette_directory, mode)).run().await?;
        Ok(self.bench.save(Ok(results)))
    }

    fn count_calls(&self) -> (usize, usize) {
        (self.model.requests().len(), self.refund_count.load(SeqCst))
    }
}

fn create_suite(orders: &[&str]) -> Suite {
    let scenario = Scenario::new("A/b: ü").messages(orders.iter().copied()).answer("approval", "approve");
    Suite::new([scenario]).expect(Expect::new().contains("refund")).trials(1)
}

fn list_replies(results: &Results) -> Vec<&str> {
    results
        .trials
        .iter()
        .flat_map(|trial| trial.transcript.iter())
        .filter_map(|exchange| exchange.reply.as_deref())
        .collect()
}

fn find_only_file(directory: &Path) -> std::path::PathBuf {
    let [file] = <[_; 1]>::try_from(Vec::from_iter(std::fs::read_dir(directory).unwrap())).unwrap();
    file.unwrap().path()
}

#[tokio::test]
async fn each_mode_replays_and_records_what_it_says() {
    let (shop, suite) = (Shop::new(), create_suite(&["A1", "A1"]));
    assert_eq!(shop.evaluate(&suite, "Help.", RecordMode::None).await.unwrap().summary.cassette_misses, 1);
    for (mode, instructions, expected_calls, expected_replies) in [
        (RecordMode::Once, "Help.", (4, 2), ["refund 1", "refund 2"]),
        (RecordMode::Once, "Help.", (4, 2), ["refund 1", "refund 2"]),
        (RecordMode::NewEpisodes, "Be brief.", (8, 2), ["refund 1", "refund 2"]),
        (RecordMode::None, "Be brief.", (8, 2), ["refund 1", "refund 2"]),
        (RecordMode::All, "Be brief.", (12, 4), ["refund 3", "refund 4"]),
    ] {
        let results = shop.evaluate(&suite, instructions, mode).await.unwrap();
        assert_eq!(
            (shop.count_calls(), list_replies(&results)),
            (expected_calls, expected_replies.into()),
            "{mode:?}"
        );
    }
    let results = shop.evaluate(&suite, "Be rude.", RecordMode::Once).await.unwrap();
    assert!(
        results.trials[0].reasons[0].contains("-    | Be brief.\n+    | Be rude."),
        "{:?}",
        results.failures()
    );
    assert!(results.find_gate_miss().unwrap().contains("the cassette lacks"));
    assert_eq!(shop.count_calls(), (12, 4));
}

#[tokio::test]
async fn a_final_state_is_replayed_but_never_checked_live_after_a_replayed_tool() {
    let shop = Shop::new();
    let check = FnTool::new("check", "", async |_: Map<String, Value>, _| Err::<(), _>(Error::msg("no row")));
    let suite = create_suite(&["A1"]).expect(Expect::new().final_state(check));
    for (mode, expected_calls) in
        [(RecordMode::Once, (2, 1)), (RecordMode::None, (2, 1)), (RecordMode::NewEpisodes, (3, 2))]
    {
        let results = shop.evaluate(&suite, "Help.", mode).await.unwrap();
        assert_eq!(
            (shop.count_calls(), &*results.trials[0].reasons[0]),
            (expected_calls, "the check of the final state failed: no row")
        );
    }
}

#[tokio::test]
async fn a_malformed_cassette_gets_one_error_with_its_line_before_any_call() {
    let shop = Shop::new();
    shop.evaluate(&create_suite(&["A1"]), "Help.", RecordMode::Once).await.unwrap();
    let path = find_only_file(shop.cassette_directory.path());
    let text = std::fs::read_to_string(&path).unwrap();
    assert_eq!(text.matches("Help.").count(), 1, "a request is not repeated in those that extend it");
    std::fs::write(&path, text.replacen("\"model\"", "\"mode\"", 1)).unwrap();
    let suite = Suite::new([Scenario::case("first", "B7")])
        .expect(Expect::new().contains("x"))
        .add_scenarios([Scenario::case("A/b: ü", "A1")]);
    let error = shop.evaluate(&suite, "Help.", RecordMode::Once).await.unwrap_err().to_string();
    assert!(error.starts_with(&format!("{}:5: it is not a cassette", path.display())), "{error}");
    assert_eq!((shop.count_calls(), shop.bench.read_results().summary.passed), ((2, 1), 1));
}

#[tokio::test]
async fn the_first_matching_mock_replaces_an_approved_call() {
    let (shop, create_pattern) = (Shop::new(), |order| ToolPattern::with("refund", json!({"order": order})));
    let scenario =
        Scenario::new("s").messages(["A1", "B7", "C3"]).mock(Mock::with_result(create_pattern("A1"), "own"));
    let scenarios = [
        scenario.answer("approval", "approve"),
        Scenario::case("rejected", "A1").answer("approval", "reject"),
    ];
    let suite = Suite::new(scenarios)
        .mock(Mock::with_result(create_pattern("A1"), "shared"))
        .mock(Mock::with_error(create_pattern("B7"), "no such order"));
    let results =
        suite.expect(Expect::new().tools(["refund"])).trials(1).evaluate(shop.create_team("")).await.unwrap();
    let expected = [
        "own",
        "Error: no such order",
        r#"Error: no mock of `refund` matches the arguments {"order":"C3"}"#,
        "Error: a person rejected this call",
    ];
    assert_eq!((list_replies(&results), shop.count_calls().1), (expected.into(), 0));
    assert_eq!([results.trials[0].status, results.trials[1].status], [Grade::Passed, Grade::Failed]);
}

#[tokio::test]
async fn what_the_budget_has_spent_stays_spent_and_no_call_is_repeated() {
    let (shop, create_limited) =
        (Shop::new(), |calls| create_suite(&["A1"]).trials(10).budget(Budget::default().calls(calls)));
    let team = shop.create_team("");
    for (limit, expected_calls) in [(7, 7), (7, 7), (12, 12)] {
        let error = shop.bench.evaluation(&create_limited(limit), &team, "1").run().await.unwrap_err();
        assert!(matches!(error, EvalError::BudgetSpent { trial_count: 10, .. }), "{error}");
        assert_eq!(shop.count_calls().0, expected_calls);
    }
    for expected_calls in [(20, 10), (40, 20)] {
        assert_eq!(shop.bench.run(&create_limited(20), &team, "1").await.summary.passed, 10);
        assert_eq!(shop.count_calls(), expected_calls);
    }
}
