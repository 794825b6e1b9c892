//! The SQLite file as people really keep it: linked, moved, copied, locked, and shared with a busy process.

#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use consort_checkpoint::Sqlite;
use consort_core::store::{ALL, Checkpointer, Claim, StoreError};
use consort_core::threads;
use rusqlite::Connection;

async fn create_store() -> (tempfile::TempDir, PathBuf, Sqlite) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("threads.db");
    let store = Sqlite::open(&path).await.unwrap();
    append_record(&store, "t", 10).await.unwrap();
    (directory, path, store)
}

async fn append_record(store: &Sqlite, thread: &str, byte_count: usize) -> Result<(), StoreError> {
    let (mut lease, _) = store.claim(thread, Claim::IfFree).await?;
    lease.append(vec![vec![b'x'; byte_count].into()], None).await?;
    lease.release().await
}

#[tokio::test]
async fn a_hard_link_is_refused() {
    let (directory, path, _store) = create_store().await;
    fs::hard_link(&path, directory.path().join("link.db")).unwrap();
    assert!(
        Sqlite::open(directory.path().join("link.db")).await.unwrap_err().to_string().contains("hard link")
    );
}

#[tokio::test]
async fn a_file_that_is_moved_takes_no_writes_until_it_is_back() {
    let (directory, path, store) = create_store().await;
    fs::rename(&path, directory.path().join("moved.db")).unwrap();
    assert!(append_record(&store, "t", 10).await.unwrap_err().to_string().contains("move it back"));
    fs::rename(directory.path().join("moved.db"), &path).unwrap();
    append_record(&store, "t", 10).await.unwrap();
    assert_eq!(store.read("t", ALL).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_copy_is_made_private() {
    let (_directory, path, store) = create_store().await;
    drop(store);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    drop(Sqlite::open(&path).await.unwrap());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn reads_continue_while_a_write_waits_for_another_process() {
    let (_directory, path, store) = create_store().await;
    let stopped_process = Connection::open(&path).unwrap();
    stopped_process.execute_batch("BEGIN IMMEDIATE").unwrap();
    let read_and_unlock = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(store.read("t", ALL).await.unwrap().len(), 1);
        stopped_process.execute_batch("COMMIT").unwrap();
    };
    tokio::join!(append_record(&store, "t", 10), read_and_unlock).0.unwrap();
}

#[tokio::test]
async fn the_log_shrinks_after_a_long_read() {
    let (directory, path, store) = create_store().await;
    let reader = Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM records").unwrap();
    append_record(&store, "large", 12 << 20).await.unwrap();
    reader.execute_batch("COMMIT").unwrap();
    append_record(&store, "t", 10).await.unwrap();
    assert!(fs::metadata(directory.path().join("threads.db-wal")).unwrap().len() <= 4 << 20);
}

#[tokio::test]
async fn removal_succeeds_beside_a_busy_writer() {
    let (_directory, path, store) = create_store().await;
    append_record(&store, "large", 8 << 20).await.unwrap();
    let other_process = Sqlite::open(&path).await.unwrap();
    let write_forever = async {
        for index in 0.. {
            append_record(&other_process, &format!("busy{index}"), 100).await.unwrap();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let remove_threads = async {
        for _ in 0..10 {
            append_record(&store, "t", 10).await.unwrap();
            threads::remove(&store, &["t"]).await.unwrap();
        }
    };
    tokio::select! { () = write_forever => unreachable!(), () = remove_threads => {} }
    assert_eq!(store.read("t", ALL).await.unwrap().len(), 0);
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_owner_runs_and_expires_when_that_stops() {
    let (directory, path, other_process) = create_store().await;
    let owner = Sqlite::open(&path).await.unwrap().with_lease_timeout(Duration::from_secs(3600));
    let (mut lease, _) = owner.claim("t", Claim::IfFree).await.unwrap();
    assert!(matches!(other_process.claim("t", Claim::IfFree).await, Err(StoreError::Busy(_))));
    // What an hour without a heartbeat leaves.
    for entry in fs::read_dir(directory.path().join("threads.db-owners")).unwrap() {
        fs::File::open(entry.unwrap().path())
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(1))
            .unwrap();
    }
    let _new_lease = other_process.claim("t", Claim::IfFree).await.unwrap();
    assert_eq!(lease.append(vec!["late".into()], None).await, Err(StoreError::Stale("t".into())));
    while !threads::info(&owner, "t").await.unwrap().busy {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
