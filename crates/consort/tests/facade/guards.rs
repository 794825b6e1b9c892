use consort::core::replay;
use consort::core::store::MemoryStore;

use crate::support::*;

fn build_rejecting_agent(delay: Duration) -> AgentHandle {
    let model = ScriptedModel::from_fn(move |_| {
        Scripted::text(r#"{"accept": false, "reason": "Off topic."}"#).after(delay)
    });
    LlmAgent::new("strict", model).guard(Guard::new("Only cooking.")).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_rejection_outranks_a_siblings_answer_and_question() {
    let asker = from_fn("asker", async |_, mut cx: Context| {
        cx.ask::<String>(Question::new::<String>("name", "Name?")).await
    });
    let members =
        [build_agent("easy", &create_echo_model()), asker, build_rejecting_agent(Duration::from_secs(1))];
    let runner = Runner::new(Ensemble::new("team", members).build().unwrap());
    let report = runner.run("Go").await.unwrap();
    assert_eq!(report.waiting, []);
    assert_eq!(report.clone().into_result(), Err(RunFailure::Rejected { explanation: "Off topic.".into() }));
    assert_eq!(runner.resume().await.unwrap(), report);
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn no_sibling_and_no_tool_call_starts_after_a_rejection() {
    /// Refund an order.
    #[tool]
    async fn refund(refund_log: Dep<parking_lot::Mutex<u32>>) -> Result<()> {
        *refund_log.lock() += 1;
        Ok(())
    }
    let slow_model = ScriptedModel::new([Scripted::call("refund", json!({})).after(Duration::from_secs(5))]);
    let slow = LlmAgent::new("slow", slow_model).tool(refund()).build().unwrap();
    let unstarted_model = create_echo_model();
    let rejecting = from_fn("strict", async |_, mut cx: Context| {
        Err::<String, _>(Guard::rejection("No.".into(), &mut cx))
    });
    let team = Parallel::new("team", [slow, rejecting, build_agent("unstarted", &unstarted_model)]);
    let refund_count = Arc::new(parking_lot::Mutex::new(0u32));
    let runner = Runner::new(team.build().unwrap()).provide(refund_count.clone());

    assert!(runner.run("Go").await.unwrap().is_rejected());
    assert_eq!(*refund_count.lock(), 0);
    assert_eq!(unstarted_model.requests().len(), 0);
    assert_eq!(replay(&runner, &runner.history().await.unwrap()).await.unwrap(), None);
}

#[tokio::test]
async fn a_graph_ends_as_rejected_and_stays_so() {
    let runner = Runner::new(build_parallel_graph([build_rejecting_agent(Duration::ZERO)]))
        .store(MemoryStore::default());
    for outcome in [runner.run(Answers::update()).await.unwrap(), runner.resume().await.unwrap()] {
        assert!(matches!(&outcome, Outcome::Rejected(explanation) if explanation == "Off topic."));
        assert_eq!(outcome.done().unwrap_err().to_string(), "the run was rejected: Off topic.");
    }
}

#[tokio::test]
async fn an_error_with_the_code_rejected_is_a_failure() {
    let agent =
        from_fn("bank", async |_, _| Err::<String, _>(Error::new("rejected", "the card was declined")));
    let report = Runner::new(agent).run("Pay").await.unwrap();
    assert_eq!((report.status, report.is_rejected()), (Status::Failed, false));
}
