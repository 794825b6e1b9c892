//! The SQLite store, on real files.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use consort_checkpoint::Sqlite;
use consort_core::store::{Checkpointer, Claim, StoreError};
use consort_core::testing::conformance;
use consort_core::{
    Answer, Command, Context, END, Error, Graph, Lifetime, Question, RunError, Runner, State, threads,
};
use rusqlite::Connection;
use tempfile::TempDir;

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Notes {
    #[state(append)]
    lines: Vec<String>,
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new").join("threads.db");
    (folder, path)
}

fn notes(store: &Sqlite, thread: &str) -> Runner<Graph<Notes>> {
    let graph = Graph::builder().node("n", async |_, _| Ok(Notes::update().lines(vec!["seen".into()])));
    Runner::new(graph.start_at("n").edge("n", END).build().unwrap()).store(store.clone()).thread(thread)
}

async fn write(store: &Sqlite, thread: &str, line: &str) -> Result<usize, RunError> {
    Ok(notes(store, thread).run(Notes::update().lines(vec![line.into()])).await?.done().unwrap().lines.len())
}

fn all_bytes(path: &Path) -> Vec<u8> {
    ["", "-wal"]
        .iter()
        .flat_map(|suffix| fs::read(format!("{}{suffix}", path.display())).unwrap_or_default())
        .collect()
}

#[tokio::test]
async fn it_conforms() {
    let (_folder, path) = scratch();
    conformance::check(async || Sqlite::open(&path).await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn many_connections_can_create_and_fill_one_store_at_once() {
    let (_folder, path) = scratch();
    let writers = (0..8).map(|writer| {
        let path = path.clone();
        async move {
            let store = Sqlite::open(path).await.unwrap();
            for run in 1..=10 {
                assert_eq!(write(&store, &format!("t{writer}"), "line").await, Ok(2 * run));
            }
        }
    });
    writers.collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(
        Sqlite::open(&path).await.unwrap().list(consort_core::store::Filter::ALL).await.unwrap().len(),
        8
    );
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, path) = scratch();
    let touched = folder.path().join("touched.db");
    fs::write(&touched, "").unwrap();
    for path in [path, touched] {
        let store = Sqlite::open(&path).await.unwrap();
        write(&store, "t", "private").await.unwrap();
        for suffix in ["", "-wal", "-shm", "-owners"] {
            assert_eq!(
                fs::metadata(format!("{}{suffix}", path.display())).unwrap().permissions().mode() & 0o077,
                0,
                "{suffix}"
            );
        }
    }
}

#[tokio::test]
async fn a_file_that_is_not_ours_to_read_is_refused_untouched() {
    let (folder, newer) = scratch();
    drop(Sqlite::open(&newer).await.unwrap());
    Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 3").unwrap();
    let [text, byte, foreign] = ["notes.txt", "byte", "foreign.db"].map(|name| folder.path().join(name));
    fs::write(&text, "my notes\n".repeat(100)).unwrap();
    fs::write(&byte, "x").unwrap();
    Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE threads (mine)").unwrap();

    let not_ours = "is not a Consort store";
    for (path, expected) in
        [(newer, "is in format 3, but"), (text, not_ours), (byte, not_ours), (foreign, not_ours)]
    {
        let before = all_bytes(&path);
        let message = Sqlite::open(&path).await.unwrap_err().to_string();
        assert!(
            message.contains(expected) && message.contains(path.file_name().unwrap().to_str().unwrap()),
            "{message}"
        );
        assert_eq!(all_bytes(&path), before);
    }
}

#[tokio::test]
async fn a_damaged_or_missing_record_harms_only_its_thread() {
    for damage in
        ["UPDATE records SET body = CAST(replace(body, 'hello', 'jello') AS BLOB)", "DELETE FROM records"]
    {
        let (_folder, path) = scratch();
        let store = Sqlite::open(&path).await.unwrap();
        for thread in ["hurt", "well"] {
            write(&store, thread, "hello").await.unwrap();
        }
        Connection::open(&path)
            .unwrap()
            .execute(&format!("{damage} WHERE position = (1 << 32) + 1"), [])
            .unwrap();

        for error in [
            write(&store, "hurt", "more").await.unwrap_err(),
            notes(&store, "hurt").state().await.unwrap_err(),
        ] {
            assert!(matches!(error, RunError::Store(StoreError::Corrupt { index: 1, .. })), "{error}");
        }
        assert_eq!(write(&store, "well", "more").await, Ok(4));
        threads::remove(&store, &["hurt"]).await.unwrap();
        assert_eq!(write(&store, "hurt", "afresh").await, Ok(2));
    }
}

#[tokio::test]
async fn one_threads_failed_write_does_not_fail_those_that_share_its_commit() {
    let (_folder, path) = scratch();
    let store = Sqlite::open(&path).await.unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON records WHEN length(NEW.body) > 9 BEGIN SELECT RAISE(ROLLBACK, 'no room'); END";
    let other = Connection::open(&path).unwrap();
    other.execute_batch(refuse).unwrap();
    let mut leases = Vec::new();
    for thread in ["first", "small", "large", "last"] {
        leases.push(store.claim(thread, Claim::IfFree).await.unwrap().0);
    }
    let [first, small, large, last] = &mut leases[..] else { unreachable!() };

    // Held until all four writes are queued.
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let record = |size| vec![vec![0; size].into()];
    let (first, small, large, last, ()) = tokio::join!(
        first.append(record(1), None),
        small.append(record(1), None),
        large.append(record(99), None),
        last.append(record(1), None),
        async { other.execute_batch("COMMIT").unwrap() },
    );
    assert_eq!([first, small, large, last].map(|result| result.is_ok()), [true, true, false, true]);
}

#[tokio::test]
async fn pruning_erases_the_text_and_gives_the_space_back() {
    let (_folder, path) = scratch();
    let (store, bystander) = (Sqlite::open(&path).await.unwrap(), Sqlite::open(&path).await.unwrap());
    for thread in 0..50 {
        write(&store, &format!("t{thread}"), &"a-secret ".repeat(2000)).await.unwrap();
    }
    assert!(all_bytes(&path).len() > 900_000);
    assert_eq!(threads::prune(&store, Duration::ZERO).await.unwrap().len(), 50);
    let left = all_bytes(&path);
    assert!(left.len() < 80_000 && !String::from_utf8_lossy(&left).contains("a-secret"));
    assert_eq!(write(&bystander, "t0", "new").await, Ok(2));
}

/// Writes every kind of record that a graph can.
fn reviewing(live: bool) -> Graph<Notes> {
    let review = move |item: (String, bool), _, mut cx: Context| async move {
        let fetch = async || {
            if live { Ok(item.0.repeat(40)) } else { Err(Error::msg("a recorded effect ran again")) }
        };
        let text = cx.effect("fetch", &item, fetch).await?;
        let missed = cx
            .effect("optional", &(), async || if live { Err(Error::msg("down")) } else { Ok(()) })
            .await
            .is_err();
        let sent = cx.action("send", &item, async || Ok(live)).await?;
        let seen = cx.update(Lifetime::Thread, "seen", |seen| seen.unwrap_or(0u8) + 1)?;
        let verdict: String =
            if item.1 { cx.ask(Question::new::<String>("text", "verdict?")).await? } else { "auto".into() };
        Ok(Notes::update().lines(vec![text, format!("{missed} {sent:?} {seen} {verdict}")]))
    };
    Graph::builder()
        .node("plan", async |_, _| {
            Ok(Command::send("review", [("left ".to_owned(), false), ("right ".to_owned(), true)]))
        })
        .routes("plan", ["review"])
        .worker("review", review)
        .node("count", async |notes: Arc<Notes>, _| {
            Ok(Notes::update().lines(vec![notes.lines.len().to_string()]))
        })
        .start_at("plan")
        .edge("review", "count")
        .edge("count", END)
        .concurrency(1)
        .build()
        .unwrap()
}

#[tokio::test]
async fn a_store_in_format_1_opens_and_resumes_as_a_new_one_does() {
    let (folder, new) = scratch();
    let runner = Runner::new(reviewing(true)).store(Sqlite::open(&new).await.unwrap()).thread("t");
    assert_eq!(runner.run(Notes::update()).await.unwrap().questions().len(), 1);
    runner.edit(Notes::update().lines(vec!["edited".into()])).await.unwrap();
    drop(runner);
    let old = folder.path().join("old.db");
    fs::write(&old, include_bytes!("fixtures/format-1.db")).unwrap();

    for path in [old, new] {
        let runner = Runner::new(reviewing(false)).store(Sqlite::open(&path).await.unwrap()).thread("t");
        let lines = runner.answer([Answer::new("fine")]).await.unwrap().done().unwrap().lines;
        let (left, right) = ("left ".repeat(40), "right ".repeat(40));
        assert_eq!(
            lines,
            ["edited", &left, "true Finished(true) 1 auto", &right, "true Finished(true) 2 fine", "5"]
        );
    }
}

/// The statements are those of release 0.1.0, on a connection that it opened before the migration.
#[tokio::test]
async fn a_format_1_process_cannot_write_to_a_migrated_store() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("threads.db");
    fs::write(&path, include_bytes!("fixtures/format-1.db")).unwrap();
    let old_process = Connection::open(&path).unwrap();
    let claim = "INSERT INTO threads (id, owner, token) VALUES ('t', 'old', 7) ON CONFLICT (id) DO UPDATE SET owner = 'old', token = 7";
    old_process.execute(claim, []).unwrap();

    drop(Sqlite::open(&path).await.unwrap());
    for statement in
        [claim, "INSERT INTO records SELECT max(position) + 1, 0, x'00' FROM records", "DELETE FROM threads"]
    {
        let error = old_process.execute(statement, []).unwrap_err().to_string();
        assert!(error.contains("upgrade Consort"), "{statement}: {error}");
    }
}
