use anyhow::Context as _;
use consort::llm::ErrorKind;

use crate::support::*;

struct Catalog(Vec<&'static str>);

/// Look up a product.
#[tool]
async fn look_up(index: usize, catalog: Dep<Catalog>) -> anyhow::Result<&'static str> {
    let Catalog(products) = &*catalog;
    products.get(index).copied().context("no such product").context("the catalog failed")
}

fn create_runner(model: &ScriptedModel, tool: FnTool) -> Runner<AgentHandle> {
    Runner::new(LlmAgent::new("clerk", model.clone()).tool(tool).build().unwrap())
}

#[tokio::test]
async fn a_tool_gets_its_dependency_and_may_return_an_anyhow_error() {
    let calls = Scripted::call("look_up", json!({"index": 0})).and_call("look_up", json!({"index": 1}));
    let model = ScriptedModel::new([calls, "Done.".into()]);
    create_runner(&model, look_up())
        .provide(Catalog(vec!["kettle"]))
        .run("Go")
        .await
        .unwrap()
        .into_result()
        .unwrap();
    assert_eq!(get_tool_results(&model), ["kettle", "Error: the catalog failed: no such product"]);
    assert_eq!(look_up().spec().parameters.json()["required"], json!(["index"]));
}

#[tokio::test]
async fn a_missing_dependency_fails_the_run_before_any_model_call() {
    let model = create_echo_model();
    let error = create_runner(&model, look_up()).run("Go").await.unwrap().into_result().unwrap_err();
    assert!(error.to_string().contains("Catalog` was provided"), "{error}");
    assert_eq!(model.requests().len(), 0);
}

#[tokio::test]
async fn a_tool_gets_the_answer_to_its_question() {
    /// Ask for the amount.
    #[tool]
    async fn ask_amount(mut cx: Context) -> anyhow::Result<u128> {
        let amount: u64 = cx.ask(Question::new::<u64>("amount", "How much?")).await?;
        Ok(u128::from(amount) << 64)
    }
    let model = ScriptedModel::new([Scripted::call("ask_amount", json!({})), "Done.".into()]);
    let runner = create_runner(&model, ask_amount());
    for report in [runner.run("Go").await.unwrap(), runner.resume().await.unwrap()] {
        assert_eq!(report.waiting.iter().map(|open| &*open.question.kind).collect::<Vec<_>>(), ["amount"]);
    }
    runner.answer([Answer::new(2)]).await.unwrap().into_result().unwrap();
    assert_eq!(get_tool_results(&model), ["36893488147419103232"]);
    assert_eq!(consort::core::replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn the_first_declared_of_two_failing_sub_agents_decides_the_error() {
    for delays in [[1, 2], [2, 1]] {
        let create_tool = |name, kind, seconds| {
            AgentTool::new(build_agent(
                name,
                &ScriptedModel::new([Scripted::error(kind).after(Duration::from_secs(seconds))]),
            ))
        };
        let calls = Scripted::call("first", json!({"task": "Go"})).and_call("second", json!({"task": "Go"}));
        let agent = LlmAgent::new("lead", ScriptedModel::new([calls]))
            .tool(create_tool("first", ErrorKind::Auth, delays[0]))
            .tool(create_tool("second", ErrorKind::Quota, delays[1]));
        assert_eq!(Runner::new(agent.build().unwrap()).run("Go").await.unwrap().stop_reason, "auth");
    }
}
