pub(crate) use std::sync::Arc;
pub(crate) use std::time::Duration;

pub(crate) use consort_agent::{AgentHandle, Runner, Task, from_fn};
pub(crate) use consort_core::store::{Checkpointer, MemoryStore};
pub(crate) use consort_core::{Answer, History, Question, RunError, Status, threads};
pub(crate) use consort_dispatch::*;

pub(crate) async fn sleep_ms(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Repeats its task. For `slow` it takes an hour, and for `ask` it asks two questions and takes a minute after each answer.
pub(crate) fn create_agent() -> AgentHandle {
    from_fn("clerk", async |input, mut cx| {
        let ask = async |mut cx: consort_core::Context, prompt| {
            let answer = cx.ask::<String>(Question::new::<String>("text", prompt)).await?;
            cx.effect("work", &(), async || {
                sleep_ms(60_000).await;
                Ok(answer)
            })
            .await
        };
        match &*input.task() {
            "slow" => sleep_ms(3_600_000).await,
            "ask" => {
                let (first, second) = tokio::join!(ask(cx.child(1), "First?"), ask(cx.child(2), "Second?"));
                return Ok(first? + &second?);
            }
            "sleep" => cx.sleep(Duration::from_millis(60_100)).await?,
            _ => sleep_ms(100).await,
        }
        Ok(input.task())
    })
}

pub(crate) async fn start_dispatcher(
    store: impl Checkpointer,
    agent: AgentHandle,
    options: Options,
) -> Result<Dispatcher, DispatchError> {
    let mut teams = TeamRegistry::default();
    teams.add_team("team", Runner::new(agent))?;
    Dispatcher::start(store, teams, options).await
}

pub(crate) async fn start_default_dispatcher(store: &MemoryStore) -> Dispatcher {
    start_dispatcher(store.clone(), create_agent(), Options::default()).await.unwrap()
}

pub(crate) fn create_message(text: &str) -> Message {
    Message::new("team", text).with_thread("t")
}

/// The task and the status of each run.
pub(crate) async fn list_runs(store: &MemoryStore, thread: &str) -> Vec<(String, Status)> {
    let history = History::load(store, thread).await;
    history
        .iter()
        .flat_map(History::runs)
        .map(|run| (run.input::<Task>().unwrap().text(), run.status()))
        .collect()
}

/// Gives the dispatchers five minutes, and then checks the runs of the thread `t`.
pub(crate) async fn assert_runs(store: &MemoryStore, expected: &[(&str, Status)]) {
    sleep_ms(300_000).await;
    assert_eq!(
        list_runs(store, "t").await.iter().map(|(task, status)| (&**task, *status)).collect::<Vec<_>>(),
        expected
    );
}

pub(crate) async fn list_questions(store: &MemoryStore) -> Vec<Question> {
    History::load(store, "t").await.unwrap().runs().last().unwrap().questions().unwrap()
}
