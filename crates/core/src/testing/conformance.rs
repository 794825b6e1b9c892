//! What every [`Checkpointer`] must do.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! use consort_core::{store::MemoryStore, testing::conformance};
//!
//! let store = MemoryStore::default();
//! conformance::check(async || store.clone()).await;
//! # }
//! ```

#![expect(clippy::unwrap_used, reason = "a failed check is a panic, as in any test")]

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::Status;
use crate::store::{ALL, Bytes, Checkpointer, Claim, Filter, Lease, StoreError};

/// Runs every case, and panics at the first that fails. Each call of `open` must give a new
/// connection to the same storage, which starts empty.
pub async fn check<S: Checkpointer>(open: impl AsyncFn() -> S) {
    records_outlive_their_connection(&open).await;
    let (one, other) = (open().await, open().await);
    threads_are_separate(&one).await;
    an_owner_keeps_others_out(&one, &other).await;
    one_of_many_racing_owners_wins(&one, &other).await;
    a_stale_owner_cannot_write(&one, &other).await;
    a_dropped_claim_frees_its_thread(&one, &other).await;
    the_list_shows_the_latest_status_first(&one, &other).await;
    a_removed_thread_starts_afresh(&one, &other).await;
    super::query_conformance::check_queries(&one, &other).await;
    if one.get_inbox().is_some() {
        super::inbox_conformance::check_inbox(&one, &other).await;
    }
}

async fn records_outlive_their_connection<S: Checkpointer>(open: &impl AsyncFn() -> S) {
    let written = [records(&["a", "b"]), vec![vec![0; 300_000].into(), (0..=255).collect()], records(&["c"])];
    for (count, batch) in written.iter().enumerate() {
        let store = open().await;
        let (mut lease, found) = store.claim("reopened", Claim::IfFree).await.unwrap();
        assert!(found == written[..count].concat(), "a claim returns all earlier records, in order");
        lease.append(batch.clone(), Some(Status::Running)).await.unwrap();
        lease.release().await.unwrap();
    }
    assert!(open().await.read("reopened", ALL).await.unwrap() == written.concat());
}

async fn threads_are_separate(store: &impl Checkpointer) {
    let ids = ["t", "T", "t ", "t%", "t_", "../t", "'; DROP TABLE threads; --", "Zoë ✓"];
    let writers = ids.map(async |id| {
        let mut lease = claim(store, id).await;
        for round in ["1", "2", "3"] {
            lease.append(records(&[id, round]), Some(Status::Running)).await.unwrap();
        }
    });
    join_all(writers).await;
    for id in ids {
        assert_eq!(store.read(id, ALL).await.unwrap(), records(&[id, "1", id, "2", id, "3"]));
    }
    assert_eq!(store.read("t", 1..3).await.unwrap(), records(&["1", "t"]));
    assert_eq!(store.read("t", 5..9).await.unwrap(), records(&["3"]));
    assert_eq!(store.read("t", 6..usize::MAX).await.unwrap(), records(&[]));
    assert_eq!(store.read("unknown", ALL).await.unwrap(), records(&[]));
}

async fn an_owner_keeps_others_out(one: &impl Checkpointer, other: &impl Checkpointer) {
    let mut lease = claim(one, "owned").await;
    assert_busy(one, "owned").await;
    assert_busy(other, "owned").await;
    lease.append(records(&["a"]), Some(Status::Running)).await.unwrap();
    assert_eq!(other.read("owned", ALL).await.unwrap(), records(&["a"]), "reading needs no claim");
    lease.release().await.unwrap();
    claim(other, "owned").await;
}

async fn one_of_many_racing_owners_wins(one: &dyn Checkpointer, other: &dyn Checkpointer) {
    for round in 0..10 {
        let id = format!("race-{round}");
        let claims =
            join_all([one, other].repeat(4).into_iter().map(|store| store.claim(&id, Claim::IfFree))).await;
        let refusals: Vec<_> = claims.iter().filter_map(|claim| claim.as_ref().err().cloned()).collect();
        assert_eq!(refusals, vec![StoreError::Busy(id); 7]);
    }
}

async fn a_stale_owner_cannot_write(one: &impl Checkpointer, other: &impl Checkpointer) {
    let stale = Err(StoreError::Stale("taken".into()));
    let mut first = claim(one, "taken").await;
    first.append(records(&["first"]), Some(Status::Running)).await.unwrap();
    let (second, _) = one.claim("taken", Claim::TakeOver).await.unwrap();
    let (mut third, found) = other.claim("taken", Claim::TakeOver).await.unwrap();
    assert_eq!(found, records(&["first"]));

    assert_eq!(first.append(records(&["late"]), Some(Status::Done)).await, stale);
    assert_eq!(second.remove().await, stale);
    first.release().await.unwrap();
    assert_busy(one, "taken").await;
    third.append(records(&["third"]), None).await.unwrap();
    assert_eq!(one.read("taken", ALL).await.unwrap(), records(&["first", "third"]));
}

async fn a_dropped_claim_frees_its_thread(one: &impl Checkpointer, other: &impl Checkpointer) {
    drop(claim(one, "dropped-lease").await);
    drop(one.claim("dropped-future", Claim::IfFree).now_or_never());
    for id in ["dropped-lease", "dropped-future"] {
        let freed = async {
            while other.claim(id, Claim::IfFree).await.is_err() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        assert!(tokio::time::timeout(Duration::from_secs(10), freed).await.is_ok(), "{id} stays busy");
    }
}

async fn the_list_shows_the_latest_status_first(one: &impl Checkpointer, other: &impl Checkpointer) {
    let (mut older, mut newer, _empty) =
        (claim(one, "older").await, claim(one, "newer").await, claim(one, "empty").await);
    for (lease, status) in [(&mut older, Status::Waiting), (&mut newer, Status::Done)] {
        tokio::time::sleep(Duration::from_millis(5)).await;
        lease.append(records(&["a"]), Some(status)).await.unwrap();
    }
    older.append(records(&["b"]), None).await.unwrap();
    newer.release().await.unwrap();

    let list = other.list(Filter::ALL).await.unwrap();
    let list: Vec<_> = list.iter().map(|thread| (&*thread.id, thread.status, thread.busy)).collect();
    assert_eq!(list[..2], [("newer", Status::Done, false), ("older", Status::Waiting, true)]);
    assert!(list.iter().all(|(id, ..)| *id != "empty"), "a thread with no records is not listed");

    let waiting = Filter { status: Some(Status::Waiting), ..Filter::ALL };
    for (filter, expected) in [
        (Filter { limit: 2, ..Filter::ALL }, &["newer", "older"][..]),
        (Filter { limit: 0, ..Filter::ALL }, &[]),
        (Filter { limit: 1, ..waiting }, &["older"]),
        (Filter { id: Some("older"), ..Filter::ALL }, &["older"]),
        (Filter { id: Some("newer"), ..waiting }, &[]),
        (Filter { id: Some("empty"), ..Filter::ALL }, &[]),
        (Filter { id: Some("unknown\0"), ..Filter::ALL }, &[]),
    ] {
        let listed: Vec<_> = other.list(filter).await.unwrap().into_iter().map(|thread| thread.id).collect();
        assert_eq!(listed, expected, "{filter:?}");
    }
}

async fn a_removed_thread_starts_afresh(one: &impl Checkpointer, other: &impl Checkpointer) {
    let (mut kept, mut removed) = (claim(one, "kept").await, claim(one, "removed").await);
    kept.append(records(&["a"]), Some(Status::Running)).await.unwrap();
    removed.append(records(&["secret"]), Some(Status::Done)).await.unwrap();
    removed.remove().await.unwrap();
    other.compact().await.unwrap();

    assert!(other.list(Filter::ALL).await.unwrap().iter().all(|thread| thread.id != "removed"));
    assert_eq!(other.claim("removed", Claim::IfFree).await.unwrap().1, records(&[]));
    kept.append(records(&["b"]), None).await.unwrap();
    assert_eq!(other.read("kept", ALL).await.unwrap(), records(&["a", "b"]));
}

async fn claim(store: &impl Checkpointer, id: &str) -> Box<dyn Lease> {
    store.claim(id, Claim::IfFree).await.unwrap().0
}

async fn assert_busy(store: &impl Checkpointer, id: &str) {
    assert_eq!(store.claim(id, Claim::IfFree).await.err(), Some(StoreError::Busy(id.to_owned())));
}

fn records(texts: &[&str]) -> Vec<Bytes> {
    texts.iter().map(|text| Bytes::copy_from_slice(text.as_bytes())).collect()
}
