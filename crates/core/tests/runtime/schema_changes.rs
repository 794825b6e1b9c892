//! Stored threads under a later version of their state and their graph.

use consort_core::store::MemoryStore;
use consort_core::{Answer, END, Graph, RunError, Runner, State, threads};

use crate::support::*;

#[derive(State, Clone, Debug, Default)]
struct Renamed {
    #[state(append, alias = "lines")]
    entries: Vec<String>,
    note: String,
    added: Option<u32>,
}

#[derive(State, Clone, Debug, Default, serde::Deserialize)]
#[state(removed = "note")]
struct RenamedWithSerde {
    #[state(append)]
    #[serde(alias = "lines")]
    entries: Vec<String>,
}

#[derive(State, Clone, Debug, Default)]
struct RenamedWithoutAlias {
    #[state(append)]
    entries: Vec<String>,
    note: String,
}

#[derive(State, Clone, Debug, Default)]
struct WithoutReducer {
    lines: Vec<String>,
    note: String,
}

/// The nodes `a`, `b` and `c` in a row. They change nothing.
fn create_runner<S: State>(store: &MemoryStore) -> Runner<Graph<S>> {
    let graph = ["a", "b", "c"]
        .into_iter()
        .fold(Graph::builder(), |graph, name| graph.node(name, async |_, _| Ok(())));
    let graph = graph.start_at("a").edge("a", "b").edge("b", "c").edge("c", END).pause_before("c");
    Runner::new(graph.build().unwrap()).store(store.clone()).thread("t")
}

async fn store_paused_thread() -> MemoryStore {
    let store = MemoryStore::default();
    let runner = on(wired(Graph::builder(), "START>a a>b b>c c>END").pause_before("c"), &store);
    assert_eq!(runner.run(Log::update().note("kept")).await.unwrap().questions().len(), 1);
    store
}

#[tokio::test]
async fn a_field_with_an_alias_keeps_its_updates() {
    let state =
        create_runner::<Renamed>(&store_paused_thread().await).resume().await.unwrap().done().unwrap();
    assert_eq!((state.entries.join(" "), &*state.note, state.added), ("a b".into(), "kept", None));
    let state = create_runner::<RenamedWithSerde>(&store_paused_thread().await)
        .resume()
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(state.entries, ["a", "b"]);
}

#[tokio::test]
async fn old_updates_are_never_folded_into_another_state() {
    let store = store_paused_thread().await;
    assert!(matches!(create_runner::<WithoutReducer>(&store).resume().await, Err(RunError::ShapeChanged(_))));
    threads::abandon(&store, "t").await.unwrap();

    let error = create_runner::<RenamedWithoutAlias>(&store).state().await.unwrap_err().to_string();
    assert!(error.contains(r#"#[state(alias = "lines")]"#), "{error}");
    let error =
        create_runner::<WithoutReducer>(&store).run(WithoutReducer::update()).await.unwrap_err().to_string();
    assert!(error.contains("it had the reducer `append`"), "{error}");
}

#[derive(State, Clone, Debug)]
struct Ticket {
    id: String,
}

impl Default for Ticket {
    fn default() -> Self {
        Self { id: threads::new_id() }
    }
}

#[tokio::test]
async fn an_id_that_default_generates_does_not_change() {
    let runner = create_runner::<Ticket>(&MemoryStore::default());
    assert_eq!(runner.run(Ticket::update()).await.unwrap().questions().len(), 1);
    let id = runner.state().await.unwrap().id;
    assert_eq!(runner.resume().await.unwrap().done().unwrap().id, id);
    assert_eq!(runner.run(Ticket::update()).await.unwrap().questions().len(), 1);
    assert_eq!(runner.state().await.unwrap().id, id);
}

#[tokio::test]
async fn a_run_resumes_if_its_pending_nodes_still_exist() {
    let store = MemoryStore::default();
    let create_runner = |edges| {
        on(
            wired(Graph::builder().node("q", async |_, mut cx| ask(&mut cx, "?").await.map(line)), edges),
            &store,
        )
    };
    assert_eq!(start(&create_runner("START>a a>q q>END")).await.questions().len(), 1);

    let error = on(wired(Graph::builder(), "START>a a>END"), &store).resume().await.unwrap_err().to_string();
    assert!(error.contains("`q` is gone"), "{error}");
    let edited = create_runner("START>first first>q q>later later>END");
    assert_eq!(lines(edited.answer([Answer::new("yes")]).await.unwrap()), "a yes later");
}
