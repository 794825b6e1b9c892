use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use consort_core::store::MemoryStore;
use consort_core::{Context, Error, Graph, GraphBuilder, Outcome, Question, Reason, Result, Runner, State};

#[derive(State, Clone, Debug, Default, PartialEq)]
pub(crate) struct Log {
    #[state(append)]
    pub(crate) lines: Vec<String>,
    pub(crate) note: String,
}

impl Log {
    pub(crate) fn count(&self, line: &str) -> usize {
        self.lines.iter().filter(|logged| *logged == line).count()
    }
}

pub(crate) fn line(text: impl ToString) -> LogUpdate {
    Log::update().lines(vec![text.to_string()])
}

/// Nodes that log their names, from `"a>b b>END"`. `START>a` marks a first node.
pub(crate) fn wired(mut graph: GraphBuilder<Log>, edges: &str) -> GraphBuilder<Log> {
    fn real(name: &str) -> &str {
        match name {
            "START" => consort_core::START,
            "END" => consort_core::END,
            name => name,
        }
    }
    for (from, to) in edges.split_whitespace().map(|edge| edge.split_once('>').unwrap()) {
        for name in [from, to].map(String::from) {
            if real(&name) == name && !graph.has_node(&name) {
                graph = graph.node(&name.clone(), move |_, _| std::future::ready(Ok(line(&name))));
            }
        }
        graph = graph.edge(real(from), real(to));
    }
    graph
}

pub(crate) fn runner(graph: GraphBuilder<Log>) -> Runner<Graph<Log>> {
    on(graph, &MemoryStore::default())
}

pub(crate) fn on(graph: GraphBuilder<Log>, store: &MemoryStore) -> Runner<Graph<Log>> {
    Runner::new(graph.build().unwrap()).store(store.clone()).thread("t")
}

/// A graph of the one node `n`.
pub(crate) fn single<F>(run: impl Fn(Context) -> F + Send + Sync + 'static) -> GraphBuilder<Log>
where
    F: Future<Output = Result<LogUpdate>> + Send + 'static,
{
    wired(Graph::builder().node("n", move |_, cx| run(cx)), "START>n n>END")
}

pub(crate) async fn start(runner: &Runner<Graph<Log>>) -> Outcome<Log> {
    runner.run(Log::update()).await.unwrap()
}

pub(crate) fn lines(outcome: Outcome<Log>) -> String {
    outcome.done().unwrap().lines.join(" ")
}

pub(crate) fn failure(outcome: Outcome<Log>) -> Reason {
    assert!(matches!(outcome, Outcome::Failed(_)), "{outcome:?}");
    outcome.reason()
}

pub(crate) async fn ask(cx: &mut Context, prompt: &str) -> Result<String> {
    cx.ask(Question::new::<String>("text", prompt)).await
}

pub(crate) async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Counts how often something has run. It is `Copy`, so that closures can share it freely.
#[derive(Clone, Copy)]
pub(crate) struct Calls(&'static AtomicUsize);

impl Calls {
    pub(crate) fn new() -> Self {
        Self(Box::leak(Box::default()))
    }

    /// The number of this call, from 1.
    pub(crate) fn next(self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(crate) fn count(self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    pub(crate) async fn effect(self, cx: &mut Context) -> Result<usize> {
        cx.effect("count", &(), async || Ok(self.next())).await
    }

    pub(crate) fn fail_first(self, times: usize) -> Result<()> {
        if self.next() <= times { Err(Error::msg("not yet")) } else { Ok(()) }
    }
}

/// A node that holds a clone of `alive` for an hour.
pub(crate) fn lingering(graph: GraphBuilder<Log>, name: &str, alive: &Arc<()>) -> GraphBuilder<Log> {
    let alive = Arc::downgrade(alive);
    graph.node(name, move |_, _| {
        let held = alive.upgrade();
        async move {
            sleep(3600).await;
            drop(held);
            Ok(())
        }
    })
}
