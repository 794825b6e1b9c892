//! A resumed run gives each agent call and model call its own reply.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use consort::agent::call_model;
use consort::core::store::MemoryStore;
use consort::llm::ErrorKind;

use crate::support::*;

fn create_runner<F>(
    store: &MemoryStore,
    run_node: impl Fn(Context) -> F + Send + Sync + 'static,
) -> Runner<Graph<Answers>>
where
    F: Future<Output = Result<AnswersUpdate>> + Send + 'static,
{
    let graph = Graph::builder().node("n", move |_, cx| run_node(cx)).start_at("n").edge("n", END);
    Runner::new(graph.build().unwrap()).store(store.clone()).thread("t")
}

#[tokio::test]
async fn each_entry_of_a_hash_set_gets_its_own_reply() {
    let call_count = AtomicUsize::new(0);
    let model = ScriptedModel::from_fn(move |request| match call_count.fetch_add(1, Ordering::SeqCst) {
        9 => Scripted::error(ErrorKind::BadRequest),
        _ => request.messages[0].text().into(),
    });
    let agent = build_agent("echo", &model);
    let runner = create_runner(&MemoryStore::default(), move |mut cx| {
        let agent = agent.clone();
        async move {
            let mut texts = Vec::new();
            for key in (0..10).map(|key| key.to_string()).collect::<HashSet<_>>() {
                texts.push(format!("{key}={}", agent.call(key.clone(), &mut cx).await?.text));
            }
            texts.sort();
            Ok(Answers::update().texts(texts))
        }
    });
    assert_eq!(runner.run(Answers::update()).await.unwrap().status(), Status::Failed);
    let expected: Vec<_> = (0..10).map(|key| format!("{key}={key}")).collect();
    assert_eq!(
        (runner.resume().await.unwrap().done().unwrap().texts, model.requests().len()),
        (expected, 11)
    );
}

#[tokio::test]
async fn a_model_call_that_is_added_before_an_old_one_gets_its_own_reply() {
    let (store, model) = (MemoryStore::default(), create_echo_model());
    let create_version = |prompts: &'static [&'static str]| {
        let model = model.clone();
        create_runner(&store, move |mut cx| {
            let model = model.clone();
            async move {
                let mut texts = Vec::new();
                for prompt in prompts {
                    let mut request = Request::default();
                    request.messages.push(Message::user(*prompt));
                    texts.push(call_model(&model, request, &mut cx).await?.text());
                }
                cx.ask::<bool>(Question::new::<bool>("confirm", "Continue?")).await?;
                Ok(Answers::update().texts(texts))
            }
        })
    };
    assert_eq!(create_version(&["old"]).run(Answers::update()).await.unwrap().status(), Status::Waiting);
    let state = create_version(&["new", "old"]).answer([Answer::new(true)]).await.unwrap().done().unwrap();
    assert_eq!((state.texts.join(" "), model.requests().len()), ("new old".into(), 2));
}
