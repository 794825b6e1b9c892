//! A live run and a resumed one see the same value, or the write is refused.

use std::fmt::Debug;
use std::net::IpAddr;

use consort_core::store::MemoryStore;
use consort_core::{Answer, END, Graph, Outcome, Runner, State};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::support::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Host { address: IpAddr },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Address(IpAddr),
    Other(serde_json::Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Host {
    address: IpAddr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Flattened {
    #[serde(flatten)]
    host: Host,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct WithoutDefault {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
}

async fn assert_equal_or_refused<T: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static>(
    value: T,
) {
    let runner = runner(single(move |mut cx| {
        let value = value.clone();
        async move {
            let text = format!("{:?}", cx.effect("read", &(), async || Ok(value)).await?);
            ask(&mut cx, &text).await.map(|_| line(text))
        }
    }));
    match start(&runner).await {
        Outcome::Waiting(questions) => {
            assert_eq!(lines(runner.answer([Answer::new("ok")]).await.unwrap()), questions[0].prompt)
        }
        outcome => {
            assert!(failure(outcome).message.contains("does not deserialise from what it serialises to"))
        }
    }
    runner.state().await.unwrap();
}

#[tokio::test]
async fn an_effect_gives_what_a_resume_will_read() {
    let address: IpAddr = [10, 0, 0, 1].into();
    assert_equal_or_refused(Tagged::Host { address }).await;
    assert_equal_or_refused(Untagged::Address(address)).await;
    assert_equal_or_refused(Flattened { host: Host { address } }).await;
    assert_equal_or_refused(RawValue::from_string("[1]".into()).unwrap()).await;
    assert_equal_or_refused(Some(None::<u8>)).await;
    assert_equal_or_refused(WithoutDefault::default()).await;
}

#[derive(State, Clone, Debug, Default)]
struct Profile {
    nickname: Option<Option<String>>,
    labels: Option<WithoutDefault>,
}

#[tokio::test]
async fn an_update_is_applied_as_it_will_be_read() {
    let create_runner = |create_update: fn() -> ProfileUpdate| {
        let graph = Graph::builder().node("n", move |_, _| std::future::ready(Ok(create_update())));
        Runner::new(graph.start_at("n").edge("n", END).build().unwrap()).store(MemoryStore::default())
    };
    let runner = create_runner(|| Profile::update().nickname(Some(None)));
    let live = runner.run(Profile::update()).await.unwrap().done().unwrap();
    assert_eq!(live.nickname, runner.state().await.unwrap().nickname);

    let runner = create_runner(|| Profile::update().labels(Some(WithoutDefault::default())));
    assert!(runner.run(Profile::update()).await.unwrap().reason().message.contains("missing field `tags`"));
    assert!(runner.state().await.unwrap().labels.is_none());
}
