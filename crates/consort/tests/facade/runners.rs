use std::collections::HashMap;

use consort::core::RunError;
use consort::core::store::MemoryStore;

use crate::support::*;

async fn send_message(runner: &Runner<AgentHandle>, message: &str) -> Result<String, RunError> {
    Ok(runner.run(message).await?.into_result().unwrap().to_string())
}

#[tokio::test]
async fn clones_with_no_thread_id_do_not_share_a_conversation() {
    let runner = Runner::new(build_agent("echo", &create_echo_model()));
    assert_eq!(send_message(&runner.clone(), "ada").await.unwrap(), "ada");
    assert_eq!(send_message(&runner.clone(), "bob").await.unwrap(), "bob");

    let named = runner.thread("t1");
    send_message(&named.clone(), "one").await.unwrap();
    assert_eq!(send_message(&named.clone(), "two").await.unwrap(), "one|one|two");
}

#[tokio::test]
async fn a_runner_with_no_thread_id_refuses_a_second_task() {
    let runner = Arc::new(Runner::new(build_agent("echo", &create_echo_model())));
    let mut results = Vec::new();
    for user in ["ada", "bob"] {
        let runner = runner.clone();
        results.push(tokio::spawn(async move { send_message(&runner, user).await }).await.unwrap());
    }
    assert_eq!(results, [Ok("ada".into()), Err(RunError::SharedRunner)]);
}

#[tokio::test]
async fn a_budget_holds_on_a_graphs_runner_and_across_resumes() {
    let model = create_echo_model();
    let graph = build_parallel_graph(["a", "b", "c"].map(|name| build_agent(name, &model)));
    let runner = Runner::new(graph).store(MemoryStore::default()).thread("t1");
    let limit_calls = |calls| runner.clone().budget(Budget::default().calls(calls));

    assert_eq!(limit_calls(1).run(Answers::update()).await.unwrap().reason().code, "budget_calls");
    assert_eq!(limit_calls(2).resume().await.unwrap().reason().code, "budget_calls");
    assert_eq!(model.requests().len(), 2);
    assert_eq!(limit_calls(3).resume().await.unwrap().done().unwrap().texts.len(), 3);
}

#[tokio::test]
async fn a_budget_in_an_arc_holds() {
    let runner =
        Runner::new(build_agent("echo", &create_echo_model())).provide(Arc::new(Budget::default().calls(0)));
    assert_eq!(runner.run("Hi").await.unwrap().stop_reason, "budget_calls");
}

#[tokio::test]
async fn a_request_with_tuple_keys_is_recognised_in_any_order() {
    let agent = from_fn("pricer", async |_, mut cx: Context| {
        let prices: HashMap<_, _> = (0..50).map(|row| ((row, row + 1), row)).collect();
        assert_eq!(cx.action("quote", &prices, async || Ok(7)).await?, Attempt::Finished(7));
        cx.ask::<String>(Question::new::<String>("confirm", "Confirm?")).await
    });
    let runner = Runner::new(agent);
    assert_eq!(runner.run("Go").await.unwrap().status, Status::Waiting);
    assert_eq!(runner.answer([Answer::new("yes")]).await.unwrap().into_result().unwrap().get_text(), "yes");
}

#[tokio::test]
async fn the_text_of_a_custom_agent_is_in_the_next_turn() {
    struct CountEntries;

    #[async_trait]
    impl Agent for CountEntries {
        fn name(&self) -> &str {
            "counter"
        }

        async fn respond(&self, input: Input, _: Context) -> Result<Reply> {
            Ok(input.transcript.entries().count().to_string().into())
        }
    }
    let runner = Runner::new(AgentHandle::new(CountEntries));
    assert_eq!(runner.run("One").await.unwrap().speakers(), ["counter"]);
    assert_eq!(send_message(&runner, "Two").await.unwrap(), "3");
}
