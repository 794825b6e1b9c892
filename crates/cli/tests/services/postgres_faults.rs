//! PostgreSQL's outages, failovers and locks.

use std::time::Duration;

use consort_core::Status;
use consort_core::store::{ALL, Checkpointer, Claim, Inbox, StoreError};
use consort_core::threads;
use consort_postgres::Postgres;

use crate::postgres::Database;
use crate::proxy::Proxy;

async fn connect_through_proxy(database: &Database) -> (Postgres, Proxy) {
    let proxy = Proxy::start(database.port).await;
    (
        Postgres::connect(
            &database.url().replace(&format!(":{}/", database.port), &format!(":{}/", proxy.port)),
        )
        .await
        .unwrap(),
        proxy,
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_outlasts_eight_seconds_of_silence_and_then_expires() {
    let database = Database::start();
    let ((owner, proxy), other) =
        (connect_through_proxy(&database).await, Postgres::connect(&database.url()).await.unwrap());
    let (mut lease, _) = owner.claim("t", Claim::IfFree).await.unwrap();
    lease.append(vec!["a".into()], Some(Status::Running)).await.unwrap();
    proxy.set_silent(true);
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert_eq!(other.list_pending_threads().await.unwrap(), []);
    proxy.set_silent(false);
    lease.append(vec!["b".into()], None).await.unwrap();

    let _owner = owner.with_lease_timeout(Duration::from_secs(1));
    while database
        .execute_sql("SELECT count(*) FROM consort_owners WHERE expires BETWEEN now() AND now() + '1s'")
        == "0"
    {}
    proxy.set_silent(true);
    threads::wait_until_free(&other, "t", Duration::from_secs(30)).await.unwrap();
    let _new_lease = other.claim("t", Claim::IfFree).await.unwrap();
    proxy.set_silent(false);
    assert_eq!(lease.append(vec!["late".into()], None).await, Err(StoreError::Stale("t".into())));
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_that_a_failover_lost_are_sent_again_or_the_append_fails() {
    let database = Database::start();
    let store = Postgres::connect(&database.url()).await.unwrap();
    let (mut lease, _) = store.claim("t", Claim::IfFree).await.unwrap();
    for records in [vec!["a".into(), "b".into()], vec!["c".into()]] {
        lease.append(records, None).await.unwrap();
    }
    database.execute_sql("DELETE FROM consort_records WHERE index > 0");
    lease.append(vec!["d".into()], None).await.unwrap();
    assert_eq!(store.read("t", ALL).await.unwrap(), ["a", "b", "c", "d"]);
    lease.release().await.unwrap();

    for (sql, expected) in [
        (
            "INSERT INTO consort_records SELECT key, 4, 'x' FROM consort_threads",
            &["a", "b", "c", "d", "x"][..],
        ),
        ("DELETE FROM consort_records WHERE index > 1", &["a", "b"]),
    ] {
        let (mut lease, _) = store.claim("t", Claim::IfFree).await.unwrap();
        database.execute_sql(sql);
        assert!(lease.append(vec!["e".into()], None).await.unwrap_err().to_string().contains("failover"));
        assert_eq!(store.read("t", ALL).await.unwrap(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_outlasts_a_table_lock_and_short_timeouts() {
    let database = Database::start();
    database.execute_sql("ALTER DATABASE postgres SET statement_timeout = '1s'; ALTER DATABASE postgres SET lock_timeout = '500ms'");
    let (mut lease, _) =
        Postgres::connect(&database.url()).await.unwrap().claim("t", Claim::IfFree).await.unwrap();
    let write = tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(500)).await;
        lease.append(vec!["a".into()], None).await
    });
    database.execute_sql(
        "SET statement_timeout = 0; LOCK TABLE consort_records IN SHARE MODE; SELECT pg_sleep(3)",
    );
    write.await.unwrap().unwrap();
    assert_eq!(database.execute_sql("SELECT count(*) FROM consort_records"), "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn vacuum_erases_removed_text_from_the_table_files() {
    let database = Database::start();
    let store = Postgres::connect(&database.url()).await.unwrap();
    for thread in ["kept", "removed"] {
        let (mut lease, _) = store.claim(thread, Claim::IfFree).await.unwrap();
        lease.append(vec![format!("{thread}-secret").into()], None).await.unwrap();
        lease.release().await.unwrap();
    }
    threads::remove(&store, &["removed"]).await.unwrap();
    store.vacuum().await.unwrap();
    database.execute_sql("CHECKPOINT");
    let path = database
        .folder
        .path()
        .join("data")
        .join(database.execute_sql("SELECT pg_relation_filepath('consort_records')"));
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    assert!(text.contains("kept-secret") && !text.contains("removed-secret"));
}
