//! The cost of a step, of a task and of a load, at two sizes each.

#![expect(clippy::unwrap_used, reason = "a benchmark that cannot run should stop")]

use consort_bench::graphs::{self, Chat};
use consort_checkpoint::Sqlite;
use consort_core::{BuildError, Graph, Runner, State, threads};
use criterion::{BenchmarkId, Criterion, Throughput};
use tokio::runtime::Runtime;

fn main() {
    let (mut criterion, runtime) =
        (Criterion::default().sample_size(20).configure_from_args(), Runtime::new().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let store = runtime.block_on(Sqlite::open(folder.path().join("bench.db"))).unwrap();

    runs(&mut criterion, &runtime, "loop", None, graphs::counter);
    runs(&mut criterion, &runtime, "chat", None, |steps| graphs::chat(steps, None));
    runs(&mut criterion, &runtime, "fanout", None, graphs::fan_out);
    runs(&mut criterion, &runtime, "durable", Some(&store), |steps| graphs::chat(steps, None));
    for steps in SIZES {
        let runner = Runner::new(graphs::chat(steps, None).unwrap()).store(store.clone());
        runtime.block_on(runner.run(Chat::update())).unwrap().done().unwrap();
        criterion.bench_function(&format!("load/{steps}"), |bencher| {
            bencher.to_async(&runtime).iter(async || runner.state().await.unwrap());
        });
    }
    criterion.final_summary();
}

const SIZES: [usize; 2] = [100, 1000];

fn runs<S: State>(
    criterion: &mut Criterion,
    runtime: &Runtime,
    name: &str,
    store: Option<&Sqlite>,
    graph: impl Fn(usize) -> Result<Graph<S>, BuildError>,
) {
    let mut group = criterion.benchmark_group(name);
    for size in SIZES {
        let runner = store.cloned().into_iter().fold(Runner::new(graph(size).unwrap()), Runner::store);
        group.throughput(Throughput::Elements(size as u64)).bench_function(
            BenchmarkId::from_parameter(size),
            |bencher| {
                bencher.to_async(runtime).iter(async || {
                    runner.clone().thread(threads::new_id()).run(S::update()).await.unwrap().done().unwrap()
                });
            },
        );
    }
}
